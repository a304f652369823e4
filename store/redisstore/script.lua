-- Every change to a key, for a batch of operations. record.go describes the
-- stored format, and docs/redis.md the keys.
--
-- KEYS: the receipt, each operation's entry and lease, then any extra keys.
-- ARGV: a header, then each operation's body. Each argument costs about as much as
-- a sixth of a command, so the header packs all the rest, as header.go describes.
--
-- In a slot that is being moved a call has one operation and no receipt. KEYS is
-- the key that it changes, and ARGV ends with its entry and its lease. Any other
-- key may be on another node, so it is read with pcall and is never created.
--
-- The reply has a line with the time and, unless the call was late, a line for
-- each operation.
--
-- An operation takes four steps: decide, claim the receipt, write, and tell others.
-- They are parts of one loop, and the few functions use no outer variable, because
-- Redis runs a script's definitions at every call. With a function for each verb,
-- a lone write keeps the server a quarter longer, and a batch a tenth.

local KEYS, ARGV = KEYS, ARGV
local call, try, format = redis.call, redis.pcall, string.format
local header, hasReceipt = ARGV[1], #KEYS > 1
local deadline, receiptTTL, channel, evictsByTTL, inCluster, isCopy, at = struct.unpack('<dssBBB', header)
evictsByTTL, inCluster, isCopy = evictsByTTL == 1, inCluster == 1, isCopy == 1

local YES, NO, FULL, CONFLICT, NOT_AN_INTEGER, NO_UPLOAD = '1', '', 'full', 'conflict', 'not an integer', 'no upload'
local NO_VERSION, NEVER = '0000000000000000000', 0
local TIME_DIGITS, VERSION_DIGITS = '%05d%09d', '%010d%09d'
local PINNED, JSON, MINUS = 112, 106, 45 -- the characters p, j and -
local PLAIN_META = 2 -- store.PlainMeta, in hex digits
local UNUSED = 5e13 -- a Forever tag that no entry seemed to need expires this long after that was seen

local time = call('TIME')
local seconds, fraction = time[1] + 0, time[2] + 0
local micros = seconds * 1e6 + fraction
local now = (micros - micros % 1e3) / 1e3

if micros > deadline then
  local earlier = hasReceipt and call('GET', KEYS[1])
  return time[1] .. ' ' .. time[2] .. (earlier and '\n' .. earlier or '')
end

-- Returns high * 1e9 + low as such a pair with 0 <= low < 1e9. Numbers are kept in
-- pairs because Lua's lose digits past 2^53, and because %d may have only 32 bits.
local function carry(high, low)
  local rest = low % 1e9
  return high + (low - rest) / 1e9, rest
end

-- Writes an integer. %d is much the quicker.
local function decimal(n)
  return string.format(n > -2e9 and n < 2e9 and '%d' or '%.0f', n)
end

-- The body is what follows the expiry: the sizes, the meta and the value.
local function recordText(flags, version, written, expires, body)
  return 'larder1 ' .. flags .. ' ' .. version .. ' ' .. written .. ' ' .. expires .. ' ' .. body
end

-- Returns nil for what is absent, damaged or of another type, and nil and true for a
-- record that has expired. A record's text reaches at least 64 bytes into its value.
local function find(key, now)
  local HEADER, PEEK = 77, 256
  local text = redis.pcall('GETRANGE', key, '0', '255')
  if text == '' or text.err then return nil end
  local length = #text
  if length == PEEK then
    length = redis.call('STRLEN', key)
    local needed = HEADER + 2 * (text:match('^%d%d%d%d%d', HEADER - 5) or 0) + 65
    if needed > PEEK then text = redis.call('GETRANGE', key, '0', needed - 1) end
  end
  local flags, version, expiresAt, expiresText, size, metaSize, meta =
    text:match('^larder1 ([bnsj][p-]) (%d+) %d+ ()(%d+) (%d+) (%d+) ([0-9a-f]*) ')
  if expiresAt ~= 47 or #version ~= 19 or #expiresText ~= 14 or #size ~= 9 or #metaSize ~= 5 then return nil end
  local valueAt, expires = HEADER + #meta + 2, expiresText + 0
  if version == '0000000000000000000' or #meta ~= 2 * metaSize or length + 1 ~= valueAt + size then return nil end
  if expires ~= 0 and expires <= now then return nil, true end
  return {flags = flags, version = version, expires = expires, expiresText = expiresText, meta = meta, text = text, valueAt = valueAt}
end

local count = hasReceipt and #ARGV - 1 or 1 -- of operations
local lastExtraKey = 1 + 2 * count
local receipt, full -- what this run's receipt holds so far, and whether memory is full
local nowText, lastExpires, expiresText, removalText -- kept from one operation to the next

-- A batch deletes its leases together, and holds back all notices but the first.
local answer, answers, endedLeases, isEnded, notices, listeners
local ended = 0 -- the length of endedLeases
if count > 1 then answers, endedLeases, isEnded, notices = {}, {}, {}, not inCluster and {} end

local verb, givenID, ttl, term, givenFlags
for i = 1, count do
  if at <= #header then verb, givenID, ttl, term, givenFlags, at = struct.unpack('<ssdss', header, at) end
  local id, flags, body, expires = givenID, givenFlags, ARGV[1 + i], ttl == 0 and NEVER or now + ttl
  local entryKey, leaseKey = KEYS[2 * i] or ARGV[3], KEYS[2 * i + 1] or ARGV[4]
  if ended > 0 and isEnded[leaseKey] then
    try('DEL', unpack(endedLeases, 1, ended))
    ended, isEnded = 0, {}
  end

  -- Step 1 only reads. It sets the answer, and what step 3 is to do to which key.
  -- For a record that it puts, it leaves the flags, id, expiry and body, or a value.
  local action, key, value, upload, fenceEnds
  local meta = ''
  local notice, endsLease -- the version to announce, and whether the lease ends too
  answer = NO

  if verb == 'set' or verb == 'delete' or verb == 'flush' then
    local holds = term == ''
    if not holds then
      local kind, match = term:match('(.)(.*)')
      local record = find(kind == 'l' and leaseKey or entryKey, now) or kind == 'b' and find(leaseKey, now)
      if kind == 'b' then
        holds = record and record.text:sub(32, 45) + 0 < match + 0
      elseif kind == 'o' then
        -- The id is a writer's prefix, and only another writer's Set or Add, made
        -- since the call was asked for, is spared. A load's result is not: it may
        -- have been read from the origin before that.
        local isLater = record and record.text:sub(32, 45) + match > now + 1
        holds = not isLater or record.version:sub(1, 3) ~= '999' or record.version:sub(1, 8) == id
      elseif record then
        holds = record.version == match
        if verb == 'set' and kind == 'a' and #record.meta > PLAIN_META then answer = CONFLICT end
      else
        holds = kind == 'a' or kind == 'v' and match == NO_VERSION
      end
    end
    if verb == 'set' and body == '' then -- all but the record's first fields are in an extra key
      lastExtraKey = lastExtraKey + 1
      upload, action = KEYS[lastExtraKey], 'refuse'
      if holds and call('STRLEN', upload) == 0 then holds, answer = false, NO_UPLOAD end
    end
    if holds and verb == 'set' then
      answer, action, key, notice, endsLease = YES, 'put', entryKey, id, true
    elseif holds then
      answer, action, key, notice, endsLease = YES, 'remove', entryKey, NO_VERSION, true
      if verb == 'flush' then -- which spares what Larder did not write
        local entry, hasExpired = find(entryKey, now)
        if not entry and not hasExpired then action = 'spare' end
      end
    end

  elseif verb == 'increment' then -- the term is the amount, and the body is the meta to expect
    local entry = find(entryKey, now)
    local old = entry and entry.text:sub(entry.valueAt)
    if not entry then
      value = term
    elseif entry.meta ~= body then
      answer = CONFLICT
    elseif entry.flags:byte() ~= JSON or #old > 20 or old ~= '0' and not old:find('^%-?[1-9]%d*$') then
      answer = NOT_AN_INTEGER
    elseif #old < 15 and #term < 15 then
      value = decimal(old + term)
    else
      local function split(text)
        local low = math.abs(text:sub(-9))
        return carry(tonumber(text:sub(1, -10)) or 0, text:byte() == MINUS and -low or low)
      end
      local function fits64Bits(high, low)
        return (high + 9223372037) * 1e9 + low >= 145224192 and (high - 9223372036) * 1e9 + low <= 854775807
      end
      local oldHigh, oldLow = split(old)
      local byHigh, byLow = split(term)
      local high, low = carry(oldHigh + byHigh, oldLow + byLow)
      if not fits64Bits(oldHigh, oldLow) then
        answer = NOT_AN_INTEGER
      elseif not fits64Bits(high, low) then
        answer = 'overflow'
      else
        local sign = ''
        if high < 0 then sign, high, low = '-', carry(-high, -low) end
        value = sign .. (high > 0 and format('%.0f%09d', high, low) or decimal(low))
      end
    end
    if value then answer, action, key, flags, notice, endsLease = value, 'put', entryKey, 'jp', id, true end
    if value and entry then
      meta, expires = entry.meta, entry.expires
      lastExpires, expiresText, removalText = expires, entry.expiresText, nil
    end

  elseif verb == 'lease' or verb == 'lock' then -- the term is the version of an entry that is of no use
    local entry = verb == 'lease' and find(entryKey, now)
    local isPresent = entry and entry.version ~= term
    local lease = not isPresent and find(leaseKey, now)
    if isPresent then
      answer = 'present'
    elseif lease and lease.text:sub(lease.valueAt) ~= id then
      answer = 'held ' .. lease.version .. ' ' .. lease.meta
    elseif lease then
      answer = verb == 'lock' and 'fence ' .. lease.version or YES
    elseif verb == 'lease' then
      answer, action, key, flags = YES, 'put', leaseKey, 's-'
    else
      -- A lock has no entry. That key keeps the last fence until the clock is well
      -- past it, so that fences grow even if the clock is set back.
      local last = find(entryKey, now)
      local fence = math.max(last and last.version + 1 or 0, micros)
      id, fenceEnds = format(VERSION_DIGITS, carry(0, fence)), (fence - fence % 1e3) / 1e3 + 1 + receiptTTL
      answer, action, key, flags = 'fence ' .. id, 'put', leaseKey, 'sp'
    end

  elseif verb == 'release' or verb == 'withdraw' or verb == 'renew' then
    -- A withdrawal names the claim's id, and the others a token, or none for any.
    local lease = find(leaseKey, now)
    if lease and (term == '' or term == (verb == 'withdraw' and lease.text:sub(lease.valueAt) or lease.version)) then
      answer, action, key, flags = YES, verb == 'renew' and 'expire' or 'remove', leaseKey, lease.flags
    end

  elseif verb == 'extend' then -- the term is the version that it must have, if any
    local entry = find(entryKey, now)
    if entry and #entry.meta > PLAIN_META and flags:find('o') then
      answer = CONFLICT
    elseif entry and (term == '' or term == entry.version) then
      local exact, pins = flags:find('x'), flags:find('p') and entry.flags:byte(2) ~= PINNED
      if not exact and (entry.expires == NEVER or entry.expires >= UNUSED) then
        expires = NEVER
      elseif not exact and expires ~= NEVER then
        expires = math.max(expires, entry.expires)
      end
      answer, key, flags = entry.version, entryKey, pins and '-p' or entry.flags
      if pins or expires ~= entry.expires then action, notice = pins and 'pin' or 'expire', exact and NO_VERSION end
    end

  elseif verb == 'throttle' then
    -- The record holds the moment at which the backlog has drained. That, the step
    -- and the window are pairs of seconds and nanoseconds.
    local stepS, stepN, windowS, windowN = ttl, term, flags + 0, body + 0
    local entry, s, n = find(entryKey, now), 0, 0
    if entry then
      s, n = entry.text:match('^(%d+) (%d+)$', entry.valueAt)
      s, n = carry((s or 0) - seconds, (n or 0) - fraction * 1e3)
    end
    local clamped = (s - windowS) * 1e9 + (n - windowN) > 0
    if s < 0 then s, n = 0, 0 elseif clamped then s, n = windowS, windowN end
    local moreS, moreN = carry(s + stepS, n + stepN)
    local fits = (moreS - windowS) * 1e9 + (moreN - windowN) <= 0
    if fits then s, n = moreS, moreN end
    answer = format(fits and '+%s%09d' or '%s%09d', decimal(s), n)
    if fits or clamped then
      s, n = carry(s + seconds, n + fraction * 1e3)
      action, key, flags, value = 'put', entryKey, 's-', format('%s %d', decimal(s), n)
      expires = s * 1e3 + (n - n % 1e6) / 1e6 + 1
    end

  elseif verb == 'reap' or verb == 'reapLease' then
    key = verb == 'reap' and entryKey or leaseKey
    if select(2, find(key, now)) then answer, action = YES, 'remove' end

  elseif verb == 'retire' then
    -- It marks a Forever tag as unused, or gives it the ttl if it was marked more
    -- than term milliseconds ago. Any extension takes the mark off.
    local tag = find(entryKey, now)
    if tag and tag.expires == NEVER then
      answer, action, key, expires = YES, 'mark', entryKey, UNUSED + now
    elseif tag and tag.expires >= UNUSED and tag.expires - UNUSED < now - term then
      answer, action, key, flags = YES, 'expire', entryKey, tag.flags
    end

  elseif verb == 'cancel' and hasReceipt then
    lastExtraKey = lastExtraKey + 1
    answer, action, key = YES, 'cancel', KEYS[lastExtraKey]
  end

  -- Step 2 comes before the call's first write. If there is a receipt already, the
  -- call was cancelled or another copy of it has run. The receipt starts as this
  -- operation's answer, which is all that a call of one operation needs.
  --
  -- Only a copy leaves a receipt without writing. Otherwise: Add is held up on its
  -- way, its copy is refused, the key is deleted, and the original arrives and adds.
  --
  -- This is also how the script learns that memory is full: Redis checks that only
  -- until a script's first write.
  if (action or isCopy) and hasReceipt and not receipt then
    receipt = answer
    local claimed = try('SET', KEYS[1], receipt, 'PX', receiptTTL, 'NX')
    if claimed and claimed.err then
      if not claimed.err:find('OOM command') then return claimed end
      full = true
    end
    local earlier = (full or not claimed) and call('GET', KEYS[1])
    if earlier then return time[1] .. ' ' .. time[2] .. '\n' .. earlier end
  end
  if full and (action == 'put' or action == 'mark' or answer == NO_UPLOAD) then
    answer, action, notice, endsLease = FULL, upload and 'refuse', nil, nil
  end

  -- Step 3 writes.
  if action == 'remove' or action == 'refuse' then
    call('UNLINK', upload or key)
  elseif action == 'cancel' then
    -- It gives an unanswered call a receipt. The DEL lets that through when memory is full.
    call('DEL', key)
    call('SET', key, 'cancelled', 'PX', receiptTTL + 60000)
  elseif action and action ~= 'spare' then
    if expires ~= lastExpires then
      lastExpires, expiresText, removalText = expires, format(TIME_DIGITS, carry(0, expires)), nil
    end
    local removal -- when Redis is to remove the record, if ever; it takes no leading zero
    if expires ~= NEVER and action ~= 'mark' and not (evictsByTTL and flags:byte(2) == PINNED) then
      removalText = removalText or expiresText:match('[1-9].*')
      removal = removalText
    end
    local text
    if action == 'put' then
      nowText = nowText or format(TIME_DIGITS, carry(0, now))
      if value then
        body = (meta == '' and format('%09d 00000  ', #value) or format('%09d %05d %s ', #value, #meta / 2, meta)) .. value
      end
      text = recordText(flags, id, nowText, expiresText, body)
    end
    if text and not upload then
      if removal then call('SET', key, text, 'PXAT', removal) else call('SET', key, text) end
    else
      if upload then call('RENAME', upload, key) end
      -- PERSIST is allowed when memory is full, and then so is what follows it.
      if full or not hasReceipt or not removal then call('PERSIST', key) end
      call('SETRANGE', key, text and '0' or '46', text or expiresText)
      if action == 'pin' then call('SETRANGE', key, '9', 'p') end
      if removal then call('PEXPIREAT', key, removal) end
    end
    if fenceEnds and hasReceipt then
      local ends = format(TIME_DIGITS, carry(0, fenceEnds))
      call('SET', entryKey, recordText('s-', id, nowText, ends, '000000000 00000  '), 'PXAT', ends:match('[1-9].*'))
    end
  end

  -- Step 4 ends the lease and tells the hosts. A user who may not publish can still
  -- write. Nobody can subscribe during a script, so after a notice that found no
  -- listener the rest are left out. A cluster's node counts only its own listeners.
  if endsLease and endedLeases then
    ended = ended + 1
    endedLeases[ended] = leaseKey
    if term ~= '' or at <= #header then isEnded[leaseKey] = true end -- or else none that is left reads a lease
  elseif endsLease then
    try('DEL', leaseKey)
  end
  if notice and not (listeners and notices) then
    listeners = try('PUBLISH', channel, notice .. ' ' .. entryKey)
  elseif notice and listeners ~= 0 then
    notices[#notices + 1] = notice .. ' ' .. entryKey
  end
  if answers then answers[i] = answer end
end

if answers then
  answer = table.concat(answers, '\n')
  if ended > 0 then try('DEL', unpack(endedLeases, 1, ended)) end
  -- watch.go says who listens to the second channel. If some do not, each notice
  -- also goes to the first.
  if notices and notices[1] and try('PUBLISH', channel .. ':many', table.concat(notices, '}')) ~= listeners then
    for _, notice in ipairs(notices) do try('PUBLISH', channel, notice) end
  end
end
if receipt and (full or answer ~= receipt) then try('SET', KEYS[1], answer, 'PX', receiptTTL) end
return time[1] .. ' ' .. time[2] .. '\n' .. answer
