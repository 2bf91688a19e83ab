-- One call of the job that takes forgotten generations out of a ledger.
--
-- KEYS[2..] the page of the bucket to start at, and its overflow
-- ARGV[5]   the ledger, in JSON
-- ARGV[6]   the bucket to start at
-- ARGV[7]   the oldest generation to keep
-- ARGV[8]   the present generation
--
-- The place reached is the next bucket, or 'done'. Growing moves entries to the
-- last buckets, and the ledger does not shrink meanwhile, so none gets behind the job.

local ledger, start, oldest = cjson.decode(ARGV[5]), tonumber(ARGV[6]), tonumber(ARGV[7])
local newestAge = tonumber(ARGV[8]) - oldest
local BUCKETS_PER_CALL = 1024

openLedger(ledger)
local first, pageEnd = math.max(start, ledger.buckets), start - start % pageBuckets(start) + pageBuckets(start)
local count = math.max(0, math.min(first + BUCKETS_PER_CALL, pageEnd, 2 * ledger.buckets) - first)
if count > 0 then
  needRights('GETRANGE', 'SETRANGE', 'HGET', 'HSET', 'HDEL')
  local buckets = takeBuckets(ledger, first, count)
  for i, entries in ipairs(buckets) do
    for last = #entries, ENTRY_BYTES, -ENTRY_BYTES do
      if (byte(entries, last - 1) - oldest) % 256 > newestAge then
        entries, ledger.ids = sub(entries, 1, last - ENTRY_BYTES) .. sub(entries, last + 1), ledger.ids - 1
      end
    end
    buckets[i] = entries
  end
  putBuckets(ledger, first, buckets)
  saveSize(ledger)
end
return reach(first + count < 2 * ledger.buckets and string.format('%.0f', first + count) or 'done')
