-- Every change to a key, for a batch of operations. record.go describes the
-- stored format, and docs/redis.md the keys.
--
-- KEYS: the receipt, each operation's entry and lease, then any extra keys.
-- ARGV: the four below, then six for each operation: its verb, id, ttl, term,
-- flags and body. The mode is 's' for a call that is one simple set. Otherwise it
-- has 'e' if the server evicts by TTL, and 'c' if it is part of a cluster.
--
-- In a slot that is being moved a call has one operation and no receipt. KEYS is
-- the key that it changes, and ARGV ends with its entry and its lease. Any other
-- key may be on another node, so it is read with pcall and is never created.
--
-- The reply has a line with the time and, unless the call was late, a line for
-- each operation.
--
-- Redis runs all of this at every call, definitions included. The costly things
-- are its commands, making functions and tables, and formatting with %f.

local KEYS, ARGV = KEYS, ARGV
local deadline, receiptTTL, channel, mode = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local alone = #KEYS == 1

local call, try, format = redis.call, redis.pcall, string.format
local NEVER, YES, FULL = '00000000000000', '1', 'full'

local time = call('TIME')
local seconds, fraction = time[1] + 0, time[2] + 0
local micros = seconds * 1e6 + fraction
local now = (micros - micros % 1e3) / 1e3

-- A call whose reply was lost is sent again, and others may have written since.
-- Claiming the receipt is also how the script learns that memory is full: Redis
-- checks that only until a script's first write. The receipt starts as the usual
-- answer to one operation, which saves writing it twice.
local full = false
local late = deadline ~= '' and micros > deadline + 0
if not alone then
  local claimed = not late and try('SET', KEYS[1], YES, 'PX', receiptTTL, 'NX')
  if claimed and claimed.err then
    if not claimed.err:find('OOM command') then return claimed end
    full = true
  end
  local earlier = (full or not claimed) and call('GET', KEYS[1])
  if earlier then return time[1] .. ' ' .. time[2] .. '\n' .. earlier end
end
if late then return time[1] .. ' ' .. time[2] end

-- Writes a time in the 14 digits of a record. %d may have only 32 bits.
local function timeText(millis)
  local low = millis % 1e9
  return format('%05d%09d', (millis - low) / 1e9, low)
end

-- A lone caller waits for all of the set-up below, which would add a tenth to the
-- commonest write. This is what put and changed come to for that write.
if mode == 's' and not full then
  local id, ttl, flags, body = ARGV[6], ARGV[7], ARGV[9], ARGV[10]
  call('SET', KEYS[2], 'larder1 ' .. flags .. ' ' .. id .. ' ' .. timeText(now) .. ' ' .. timeText(now + ttl) .. ' ' .. body, 'PX', ttl)
  call('DEL', KEYS[3])
  try('PUBLISH', channel, id .. ' ' .. KEYS[2])
  return time[1] .. ' ' .. time[2] .. '\n1'
end

local evictsByTTL = mode:find('e') -- then a pinned record gets no Redis TTL, and is swept
local nowText, lastTTL, lastExpiry = timeText(now), '0', NEVER
local function expiry(ttl)
  if ttl ~= lastTTL then lastTTL, lastExpiry = ttl, ttl == '0' and NEVER or timeText(now + ttl) end
  return lastExpiry
end

-- Returns when Redis is to remove a record, if ever. It takes no leading zero.
local function removalTime(flags, expires)
  if expires == NEVER or evictsByTTL and flags:byte(2) == 112 then return nil end
  return expires:byte() == 48 and expires:sub(2) or expires
end

-- The body is what follows the expiry: the sizes, the meta and the value.
local function put(key, flags, version, expires, body)
  local text = 'larder1 ' .. flags .. ' ' .. version .. ' ' .. nowText .. ' ' .. expires .. ' ' .. body
  local removal = removalTime(flags, expires)
  if removal then call('SET', key, text, 'PXAT', removal) else call('SET', key, text) end
end

-- Ends the lease and tells the hosts. A user who may not publish can still write.
--
-- The leases are deleted together, at the end or before one of them is read. Nobody
-- can subscribe during a script, so once a notice has found no listener the rest
-- are left out. A cluster's node counts only its own listeners.
local endedLeases, hasListeners = {}, true
local function changed(entryKey, leaseKey, version)
  endedLeases[#endedLeases + 1], endedLeases[leaseKey] = leaseKey, true
  if hasListeners then
    hasListeners = try('PUBLISH', channel, version .. ' ' .. entryKey) ~= 0 or mode:find('c')
  end
end

local count = (#ARGV - (alone and 6 or 4)) / 6 -- of operations
local lastExtraKey = 1 + 2 * count

-- Returns a verb's function. Only those that a call needs are made.
local function define(verb)
  local HEADER, PEEK = 77, 256
  local NONE, NO, CONFLICT = '0000000000000000000', '', 'conflict'
  local PLAIN_META = 2 -- store.PlainMeta, in hex digits

  -- A Forever tag that no entry seemed to need expires this long after that was seen.
  local UNUSED = 5e13

  -- Returns nil for what is absent, damaged or of another type. The record's text
  -- reaches at least 64 bytes into the value.
  local function parse(key)
    if endedLeases[key] then
      try('DEL', unpack(endedLeases))
      endedLeases = {}
    end
    local text = try('GETRANGE', key, '0', '255')
    if text == '' or type(text) ~= 'string' then return nil end
    local length = #text
    if length == PEEK then
      length = call('STRLEN', key)
      local needed = HEADER + 2 * (text:match('^%d%d%d%d%d', HEADER - 5) or 0) + 65
      if needed > PEEK then text = call('GETRANGE', key, '0', needed - 1) end
    end
    local flags, version, expiresAt, expires, size, metaSize, meta =
      text:match('^larder1 ([bnsj][p-]) (%d+) %d+ ()(%d+) (%d+) (%d+) ([0-9a-f]*) ')
    if expiresAt ~= 47 or #version ~= 19 or #expires ~= 14 or #size ~= 9 or #metaSize ~= 5 then return nil end
    local valueAt = HEADER + #meta + 1
    if version == NONE or #meta ~= 2 * metaSize or length ~= valueAt + size then return nil end
    return {flags = flags, version = version, expires = expires, meta = meta, text = text, valueAt = valueAt}
  end

  local function hasExpired(record)
    return record.expires ~= NEVER and record.expires + 0 <= now
  end

  local function find(key)
    local record = parse(key)
    return record and not hasExpired(record) and record or nil
  end

  local function writtenAt(record)
    return record.text:sub(32, 45) + 0
  end

  local function valueOf(record)
    return record.text:sub(record.valueAt + 1)
  end

  local function bodyOf(meta, value)
    return format('%09d %05d ', #value, #meta / 2) .. meta .. ' ' .. value
  end

  -- PERSIST goes first, since it is allowed when memory is full.
  local function setExpiry(key, flags, expires)
    call('PERSIST', key)
    call('SETRANGE', key, '46', expires)
    local removal = removalTime(flags, expires)
    if removal then call('PEXPIREAT', key, removal) end
  end

  -- Reports whether a condition holds, and returns any record that it compared.
  --
  -- Under 'o' the id is a writer's prefix, and only another writer's Set or Add,
  -- made since the call was asked for, is spared. A load's result is not: it may
  -- have been read from the origin before that.
  local function holds(term, entryKey, leaseKey, id)
    if term == '' then return true end
    local kind, match = term:sub(1, 1), term:sub(2)
    local record = find(kind == 'l' and leaseKey or entryKey)
    if kind == 'b' then
      record = record or find(leaseKey)
      return record and writtenAt(record) < match + 0
    end
    if kind == 'o' then
      local isLater = record and writtenAt(record) + match > now + 1
      return not isLater or record.version:sub(1, 3) ~= '999' or record.version:sub(1, 8) == id
    end
    if record then return record.version == match, record end
    return kind == 'a' or kind == 'v' and match == NONE
  end

  local function nextExtraKey()
    lastExtraKey = lastExtraKey + 1
    return KEYS[lastExtraKey]
  end

  -- With no body, the record has been uploaded to an extra key.
  if verb == 'set' then return function(entryKey, leaseKey, id, ttl, term, flags, body)
    local upload, expires = body == '' and nextExtraKey(), expiry(ttl)
    local allowed, record = holds(term, entryKey, leaseKey)
    if not allowed or full or upload and call('STRLEN', upload) == 0 then
      if upload then call('UNLINK', upload) end
      if allowed then return FULL end
      return term:sub(1, 1) == 'a' and #record.meta > PLAIN_META and CONFLICT or NO
    end
    if upload then
      call('SETRANGE', upload, '0', 'larder1 ' .. flags .. ' ' .. id .. ' ' .. nowText .. ' ' .. expires .. ' ')
      call('RENAME', upload, entryKey)
      setExpiry(entryKey, flags, expires)
    else
      put(entryKey, flags, id, expires, body)
    end
    changed(entryKey, leaseKey, id)
    return YES
  end end

  -- A flush spares what Larder did not write.
  if verb == 'delete' or verb == 'flush' then return function(entryKey, leaseKey, id, _, term)
    if not holds(term, entryKey, leaseKey, id) then return NO end
    if verb == 'delete' or parse(entryKey) then call('UNLINK', entryKey) end
    changed(entryKey, leaseKey, NONE)
    return YES
  end end

  if verb == 'increment' then return function(entryKey, leaseKey, id, ttl, by, _, meta)
    local entry, sum = find(entryKey), by
    if not entry then
      meta = ''
    elseif entry.meta ~= meta then
      return CONFLICT
    else
      sum = valueOf(entry)
      if entry.flags:byte() ~= 106 or #sum > 20 or sum ~= '0' and not sum:find('^%-?[1-9]%d*$') then return 'not an integer' end
    end
    if full then return FULL end
    if entry and #sum < 15 and #by < 15 then
      sum = sum + by
      sum = format(sum > -2e9 and sum < 2e9 and '%d' or '%.0f', sum) -- %d is quicker, but may have 32 bits
    elseif entry then
      -- Lua's numbers lose digits past 2^53, so Redis adds.
      call('SET', entryKey, sum, 'KEEPTTL')
      local added = try('INCRBY', entryKey, by)
      if type(added) == 'table' then
        call('SET', entryKey, entry.text, 'KEEPTTL')
        return added.err:find('overflow') and 'overflow' or 'not an integer'
      end
      sum = call('GET', entryKey)
    end
    put(entryKey, 'jp', id, entry and entry.expires or expiry(ttl), bodyOf(meta, sum))
    changed(entryKey, leaseKey, id)
    return sum
  end end

  -- The record holds the nanosecond at which the backlog has drained. Times are
  -- pairs of seconds and nanoseconds, since Lua's numbers lose digits past 2^53.
  if verb == 'throttle' then return function(entryKey, _, id, stepSeconds, stepNanos, windowSeconds, windowNanos)
    if full then return FULL end
    local function carry(s, n) return s + (n - n % 1e9) / 1e9, n % 1e9 end
    local function exceeds(s, n) return (s - windowSeconds) * 1e9 + (n - windowNanos) > 0 end
    local entry, s, n, sign = find(entryKey), 0, 0, ''
    if entry then
      s, n = valueOf(entry):match('^(%d+) (%d+)$')
      s, n = carry((s or 0) - seconds, (n or 0) - fraction * 1e3)
    end
    local clamped = exceeds(s, n)
    if s < 0 then s, n = 0, 0 elseif clamped then s, n = windowSeconds + 0, windowNanos + 0 end
    local moreS, moreN = carry(s + stepSeconds, n + stepNanos)
    if not exceeds(moreS, moreN) then s, n, sign = moreS, moreN, '+' end
    if sign == '+' or clamped then
      local endS, endN = carry(s + seconds, n + fraction * 1e3)
      local expires = timeText(endS * 1e3 + math.floor(endN / 1e6) + 1)
      put(entryKey, 's-', id, expires, bodyOf('', format('%.0f %d', endS, endN)))
    end
    return format('%s%.0f%09d', sign, s, n)
  end end

  if verb == 'extend' then return function(entryKey, _, _, ttl, version, flags)
    local entry, expires = find(entryKey), expiry(ttl)
    if entry and flags:find('o') and #entry.meta > PLAIN_META then return CONFLICT end
    if not entry or version ~= '' and version ~= entry.version then return NO end
    local exact, pins = flags:find('x'), flags:find('p') and entry.flags:byte(2) ~= 112
    if not exact and (entry.expires == NEVER or entry.expires + 0 >= UNUSED) then
      expires = NEVER
    elseif not exact and expires ~= NEVER and expires + 0 < entry.expires + 0 then
      expires = entry.expires
    end
    if pins or expires ~= entry.expires then setExpiry(entryKey, pins and '-p' or entry.flags, expires) end
    if pins then call('SETRANGE', entryKey, '9', 'p') end
    if exact then try('PUBLISH', channel, NONE .. ' ' .. entryKey) end
    return entry.version
  end end

  if verb == 'lease' then return function(entryKey, leaseKey, id, ttl, seen, _, body)
    local entry = find(entryKey)
    if entry and entry.version ~= seen then return 'present' end
    local lease = find(leaseKey)
    if lease then return lease.version == id and YES or 'held ' .. lease.version .. ' ' .. lease.meta end
    if full then return FULL end
    put(leaseKey, 's-', id, expiry(ttl), body)
    return YES
  end end

  -- A lock has no entry. That key keeps the last fence until the clock is well
  -- past it, so that fences grow even if the clock is set back.
  if verb == 'lock' then return function(entryKey, leaseKey, id, ttl, _, _, body)
    local lease = find(leaseKey)
    if lease and valueOf(lease) == id then return 'fence ' .. lease.version end
    if lease then return 'held ' .. lease.version .. ' ' .. lease.meta end
    if full then return FULL end
    local last = find(entryKey)
    local fence = math.max(last and last.version + 1 or 0, micros)
    local token = format('%019.0f', fence)
    put(leaseKey, 'sp', token, expiry(ttl), body)
    if not alone then put(entryKey, 's-', token, timeText(math.ceil(fence / 1e3) + receiptTTL), bodyOf('', '')) end
    return 'fence ' .. token
  end end

  if verb == 'renew' then return function(_, leaseKey, _, ttl, token)
    local lease = find(leaseKey)
    if not lease or lease.version ~= token then return NO end
    setExpiry(leaseKey, lease.flags, expiry(ttl))
    return YES
  end end

  -- A release names a token, or none for any. A withdrawal names the claim's id.
  if verb == 'release' or verb == 'withdraw' then return function(_, leaseKey, _, _, term)
    local lease = find(leaseKey)
    if not lease or term ~= '' and term ~= (verb == 'release' and lease.version or valueOf(lease)) then return NO end
    call('DEL', leaseKey)
    return YES
  end end

  -- Gives an unanswered call a receipt, so that it does not run if it arrives.
  if verb == 'cancel' then return function()
    if alone then return NO end
    local receipt = nextExtraKey()
    call('DEL', receipt)
    call('SET', receipt, 'cancelled', 'PX', receiptTTL + 60000)
    return YES
  end end

  if verb == 'reap' or verb == 'reapLease' then return function(entryKey, leaseKey)
    local key = verb == 'reap' and entryKey or leaseKey
    local record = parse(key)
    if not record or not hasExpired(record) then return NO end
    call('UNLINK', key)
    return YES
  end end

  -- Marks a Forever tag as unused, or gives it the ttl if it was marked more than
  -- age milliseconds ago. Any extension takes the mark off.
  if verb == 'retire' then return function(tagKey, _, _, ttl, age)
    local tag = find(tagKey)
    if full or not tag then return NO end
    if tag.expires == NEVER then
      call('SETRANGE', tagKey, '46', timeText(UNUSED + now))
    elseif tag.expires + 0 >= UNUSED and tag.expires - UNUSED < now - age then
      setExpiry(tagKey, tag.flags, expiry(ttl))
    end
    return YES
  end end
end

local keys = alone and {'', ARGV[11], ARGV[12]} or KEYS
local verbs, replies = {}, {}
for i = 1, count do
  local at = 6 * i - 1
  local verb = ARGV[at]
  verbs[verb] = verbs[verb] or define(verb)
  replies[i] = verbs[verb](keys[2 * i], keys[2 * i + 1], unpack(ARGV, at + 1, at + 5))
end
if endedLeases[1] then try('DEL', unpack(endedLeases)) end

local lines = table.concat(replies, '\n')
if not alone and (full or lines ~= YES) then try('SET', KEYS[1], lines, 'PX', receiptTTL) end
return time[1] .. ' ' .. time[2] .. '\n' .. lines
