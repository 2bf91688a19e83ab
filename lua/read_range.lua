-- Reads a run of a board by position.
--
-- KEYS[1]  the sorted set
-- ARGV[1]  order: asc or desc
-- ARGV[2]  position of the first entry, from 0; past the end it means the last entry
-- ARGV[3]  how many entries, at least 1
--
-- Reply: {size of the set, position of the first entry,
--         how many members have better points than it, {member, score, ...}}
local start, count = tonumber(ARGV[2]), tonumber(ARGV[3])

local total = redis.call('ZCARD', key)
start = math.max(0, math.min(start, total - 1))
return excerpt(total, start, start + count - 1)
