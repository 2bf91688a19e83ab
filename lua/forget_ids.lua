-- One call of the job that cuts forgotten generations out of a ledger.
--
-- KEYS[2]  the ledger
-- ARGV[5]  the bucket to start at
-- ARGV[6]  the oldest generation to keep
-- ARGV[7]  the present generation
--
-- The place reached is the next bucket, or 'done'. A split only moves entries to
-- the last bucket, so none gets behind the job.

local key, first, oldest = KEYS[2], tonumber(ARGV[5]), tonumber(ARGV[6])
local newestAge = tonumber(ARGV[7]) - oldest
local BUCKETS_PER_CALL = 512

local ids, buckets = ledgerSize(key)
if ids == 0 then
  return reach('done')
end
local last = math.min(first + BUCKETS_PER_CALL, buckets) - 1
local homes, shortened, emptied = {}, {}, {}
for home = first, last do
  homes[#homes + 1] = home
end
local forgotten = 0
for i, entries in ipairs(redis.call('HMGET', key, unpack(homes))) do
  if entries then
    local cut = 0
    while cut < #entries and (byte(entries, cut + ENTRY_BYTES) - oldest) % 256 > newestAge do
      cut = cut + ENTRY_BYTES
    end
    forgotten = forgotten + cut / ENTRY_BYTES
    if cut == #entries then
      emptied[#emptied + 1] = homes[i]
    elseif cut > 0 then
      shortened[#shortened + 1] = homes[i]
      shortened[#shortened + 1] = sub(entries, cut + 1)
    end
  end
end

-- A first write that cannot grow memory lets the job free some on a full Redis.
redis.call('HDEL', key, '', unpack(emptied))
if forgotten > 0 then
  redis.call('HSET', key, 'ids', string.format('%.0f', ids - forgotten), unpack(shortened))
end
return reach(last + 1 < buckets and string.format('%d', last + 1) or 'done')
