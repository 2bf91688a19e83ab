-- Creates a ledger, or grows or shrinks it by some buckets. Growing splits bucket
-- b into 2b and 2b + 1 by the next bit of the address, and shrinking joins them.
--
-- KEYS[1]   the state
-- KEYS[2..] the page of the buckets b and the page of the buckets 2b, each with its overflow
-- ARGV[1]   the version of the state that the call was planned from
-- ARGV[2]   the ledger, in JSON
-- ARGV[3]   the number of buckets before, which is 0 to create it
-- ARGV[4]   the number after
--
-- Reply: {IDs, buckets}, unchanged if the number before is another; nil if the version is.

local version, ledger, from, to = ARGV[1], cjson.decode(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])

if call('HGET', KEYS[1], 'stamp') ~= version then
  return false
end
openLedger(ledger)
if ledger.buckets ~= from then
  return {ledger.ids, ledger.buckets}
end
needRights('GETRANGE', 'SETRANGE', 'HGET', 'HSET', 'HDEL', 'UNLINK')

local function split(buckets)
  local halves, low, high = {}, {}, {}
  for i, entries in ipairs(buckets) do
    -- An entry starts at bit 8 of the address, counted from the highest.
    local _, bits = math.frexp(from + i - 1)
    local skip, bit = math.floor((bits - 9) / 8), 2 ^ (7 - (bits - 9) % 8)
    local lows, highs, wrap = 0, 0, 2 * bit
    for at = 1, #entries, ENTRY_BYTES do
      if byte(entries, at + skip) % wrap < bit then
        lows = lows + 1
        low[lows] = sub(entries, at, at + ENTRY_BYTES - 1)
      else
        highs = highs + 1
        high[highs] = sub(entries, at, at + ENTRY_BYTES - 1)
      end
    end
    halves[2 * i - 1], halves[2 * i] = table.concat(low, '', 1, lows), table.concat(high, '', 1, highs)
  end
  return halves
end

local function join(halves)
  local buckets = {}
  for i = 1, #halves / 2 do
    buckets[i] = halves[2 * i - 1] .. halves[2 * i]
  end
  return buckets
end

local first, buckets
if from > to then
  first, buckets = to, join(takeBuckets(ledger, 2 * to, 2 * (from - to)))
elseif from > 0 then
  first, buckets = 2 * from, split(takeBuckets(ledger, from, to - from))
end
for page, key in pairs(ledger.keyOf) do
  if inUse(page, from) ~= inUse(page, to) then
    call('UNLINK', KEYS[key], KEYS[key + 1])
    if inUse(page, to) then
      call('SETRANGE', KEYS[key], pageBuckets(page) * BUCKET_BYTES - 1, '\0')
    end
  end
end
if buckets then
  putBuckets(ledger, first, buckets)
end
ledger.buckets = to
saveSize(ledger)
return {ledger.ids, ledger.buckets}
