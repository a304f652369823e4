-- Every change to a key. record.go describes the stored format.
--
-- Redis refuses a script for lack of memory only at its first write, so each
-- operation begins with the write that decides whether it may run.

local entryKey, leaseKey, receiptKey = KEYS[1], KEYS[2], KEYS[3]
local operation, id, receiptTTL, channel = ARGV[1], ARGV[2], ARGV[3], ARGV[4]

local time = redis.call('TIME')
local micros = time[1] * 1e6 + time[2]
local now = math.floor(micros / 1e3)

local HEADER, PIN_AT, EXPIRES_AT = 77, 9, 46
local NONE = '0000000000000000000'

local function digits(width, n)
  return string.format('%0' .. width .. '.0f', n)
end

local function expiry(ttl)
  return ttl == '0' and 0 or now + ttl
end

-- Returns nil for what is absent, expired, damaged or of another type.
local function find(key)
  local head = redis.pcall('GETRANGE', key, 0, HEADER - 1)
  if type(head) ~= 'string' then return nil end
  local format, version, written, expires, size, metaSize =
    head:match('^larder1 ([bnsjm])[p-] (%d+) (%d+) (%d+) (%d+) (%d+) $')
  if not format or #version ~= 19 or #written ~= 14 or #expires ~= 14 or #size ~= 9 or #metaSize ~= 5 then return nil end
  expires = tonumber(expires)
  local valueAt = HEADER + 2 * metaSize + 1
  if version == NONE or expires ~= 0 and expires <= now or redis.call('STRLEN', key) ~= valueAt + size then return nil end
  local meta = redis.call('GETRANGE', key, HEADER, valueAt - 1):match('^([0-9a-f]*) $')
  return meta and {head = head, format = format, version = version, expires = expires, meta = meta, valueAt = valueAt}
end

local function valueOf(key, record)
  return redis.call('GETRANGE', key, record.valueAt, -1)
end

local function put(key, flags, version, expires, meta, value)
  local text = 'larder1 ' .. flags .. ' ' .. version .. ' ' .. digits(14, now) .. ' ' .. digits(14, expires) .. ' ' ..
    digits(9, #value) .. ' ' .. digits(5, #meta / 2) .. ' ' .. meta .. ' ' .. value
  if expires == 0 then
    redis.call('SET', key, text)
  else
    redis.call('SET', key, text, 'PXAT', digits(1, expires))
  end
end

local function setExpiry(key, expires)
  redis.call('PERSIST', key)
  redis.call('SETRANGE', key, EXPIRES_AT, digits(14, expires))
  if expires ~= 0 then redis.call('PEXPIREAT', key, digits(1, expires)) end
end

local function leased(token)
  local lease = find(leaseKey)
  return lease and lease.version == token
end

-- Ends the lease and tells the hosts. A user who may not publish can still write.
local function changed(version)
  redis.call('DEL', leaseKey)
  redis.pcall('PUBLISH', channel, version .. ' ' .. entryKey)
end

-- The client resends a call whose reply was lost, and others may have written
-- since. So a call that changes something leaves its reply for the second run.
local function receipt(reply)
  redis.call('SET', receiptKey, reply, 'PX', receiptTTL)
  return reply
end

local operations = {}

function operations.read()
  local text = redis.pcall('GET', entryKey)
  return {micros, type(text) == 'string' and text or ''}
end

function operations.describe()
  local record = find(entryKey)
  return {micros, record and record.head .. record.meta .. ' ' or ''}
end

local function holds(condition, match)
  if condition == 'always' then return true end
  if condition == 'leased' then return leased(match) end
  local entry = find(entryKey)
  if not entry then return condition == 'absent' or match == NONE end
  return entry.version == match
end

function operations.set(condition, match, flags, ttl, meta, value)
  if not holds(condition, match) then return NONE end
  put(entryKey, flags, id, expiry(ttl), meta, value)
  changed(id)
  return receipt(id)
end

function operations.delete()
  local removed = redis.call('UNLINK', entryKey, leaseKey)
  changed(NONE)
  return removed > 0 and receipt('') or ''
end

function operations.deleteIf(condition, match)
  if not holds(condition, match) then return NONE end
  redis.call('UNLINK', entryKey, leaseKey)
  changed(NONE)
  return receipt(id)
end

-- Times are pairs of seconds and nanoseconds, since Lua's numbers lose digits
-- past 2^53. The record holds the time at which the backlog has drained.
function operations.throttle(stepS, stepN, windowS, windowN)
  local function carry(s, n) return s + math.floor(n / 1e9), n % 1e9 end
  local function exceeds(s, n) return s > windowS + 0 or s == windowS + 0 and n > windowN + 0 end
  local entry, s, n, added = find(entryKey), 0, 0, 0
  if entry then
    s, n = valueOf(entryKey, entry):match('^(%d+) (%d+)$')
    s, n = carry((s or 0) - time[1], (n or 0) - time[2] * 1e3)
    if s < 0 then s, n = 0, 0 end
    if exceeds(s, n) then s, n = windowS + 0, windowN + 0 end
  end
  local moreS, moreN = carry(s + stepS, n + stepN)
  if not exceeds(moreS, moreN) then s, n, added = moreS, moreN, 1 end
  local endS, endN = carry(s + time[1], n + time[2] * 1e3)
  put(entryKey, 's-', id, endS * 1e3 + math.floor(endN / 1e6) + 1, '', digits(1, endS) .. ' ' .. digits(1, endN))
  return receipt(added .. ' ' .. digits(1, s) .. ' ' .. digits(1, n))
end

-- A flush spares what Larder did not write. It may take any write made while
-- it runs, so it needs no receipt.
function operations.flush()
  if find(entryKey) then redis.call('UNLINK', entryKey) end
  changed(NONE)
  return ''
end

function operations.increment(by, ttl, meta)
  local entry, start = find(entryKey), '0'
  if not entry then
    entry = {expires = expiry(ttl), meta = ''}
  elseif entry.meta ~= meta then
    return 'conflict'
  else
    start = entry.format == 'j' and valueOf(entryKey, entry) or ''
  end
  -- Lua's numbers lose digits past 2^53, so Redis adds, in the receipt.
  receipt(start)
  local added = redis.pcall('INCRBY', receiptKey, by)
  if type(added) == 'table' then
    return receipt(added.err:find('overflow') and 'overflow' or 'not an integer')
  end
  local sum = redis.call('GET', receiptKey)
  put(entryKey, 'jp', id, entry.expires, entry.meta, sum)
  changed(id)
  return sum
end

function operations.extend(version, ttl, pin, exact)
  local entry, expires = find(entryKey), expiry(ttl)
  if not entry or version ~= NONE and version ~= entry.version then return NONE end
  local later = entry.expires ~= 0 and (expires == 0 or expires > entry.expires)
  if later or exact == '1' then setExpiry(entryKey, expires) end
  if exact == '1' then redis.pcall('PUBLISH', channel, NONE .. ' ' .. entryKey) end
  if pin == 'p' then redis.call('SETRANGE', entryKey, PIN_AT, pin) end
  return entry.version
end

local function grant(token, flags, ttl, meta)
  put(leaseKey, flags, token, expiry(ttl), meta, id)
  return receipt('granted ' .. token .. ' ' .. meta)
end

local function held()
  local lease = find(leaseKey)
  return lease and 'held ' .. lease.version .. ' ' .. lease.meta
end

function operations.lease(seen, ttl, meta)
  local entry = find(entryKey)
  if entry and entry.version ~= seen then return 'present' end
  return held() or grant(id, 's-', ttl, meta)
end

-- A lock has no entry. That key keeps the last fence until the clock is well
-- past it, so that fences grow even if the clock is set back.
function operations.lock(_, ttl, meta)
  local holder = held()
  if holder then return holder end
  local last = find(entryKey)
  local fence = math.max(last and last.version + 1 or 0, micros)
  put(entryKey, 'sp', digits(19, fence), math.floor(fence / 1e3) + receiptTTL, '', '')
  return grant(digits(19, fence), 'sp', ttl, meta)
end

function operations.renew(token, ttl)
  if not leased(token) then return NONE end
  setExpiry(leaseKey, expiry(ttl))
  return token
end

function operations.release(token)
  if not leased(token) then return NONE end
  redis.call('DEL', leaseKey)
  return receipt(token)
end

-- Undoes the claim that had this id, or stops it if it has yet to arrive.
function operations.withdraw()
  local lease = find(leaseKey)
  if lease and valueOf(leaseKey, lease) == id then redis.call('DEL', leaseKey) end
  return receipt('withdrawn')
end

local earlier = receiptKey and operation ~= 'withdraw' and redis.call('GET', receiptKey)
if earlier then return earlier end

-- A call can arrive after its caller gave up, from a frozen server's buffer or
-- across a healed partition. It must not undo a later write or take a lock for
-- nobody. Its last argument is when it is too late.
local perishable = {set = true, increment = true, lease = true, lock = true}
if perishable[operation] and micros > tonumber(ARGV[#ARGV]) then
  return redis.error_reply('LATE ' .. digits(1, micros))
end
return operations[operation](unpack(ARGV, 5))
