-- The ledger of one source's event IDs is a hash that grows by linear hashing.
-- Fields 'ids' and 'buckets' hold its size; every other field is a bucket,
-- named by its number. A fingerprint's first four bytes, little-endian, choose
-- its bucket. The first two are the same for a whole bucket, so an entry is the
-- other ten and then its generation modulo 256. Entries run from old to new.

-- An empty bucket takes no room, and starting with many keeps a young ledger's short.
local FIRST_BUCKETS, MOST_BUCKETS, IDS_PER_BUCKET = 2 ^ 18, 2 ^ 26, 12
local FINGERPRINT_BYTES, ENTRY_BYTES = 12, 11
local byte, sub, find = string.byte, string.sub, string.find

local function ledgerSize(key)
  local size = redis.call('HMGET', key, 'ids', 'buckets')
  return tonumber(size[1]) or 0, tonumber(size[2]) or FIRST_BUCKETS
end

