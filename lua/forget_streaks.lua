-- One call of the job that removes the streak marks of forgotten generations.
-- A mark that the scan misses, as after a failover, goes with the next generation.
--
-- KEYS[2]  the streak marks
-- ARGV[5]  the scan cursor
-- ARGV[6]  the oldest generation to keep
--
-- The place reached is the next cursor, or 'done'.

local key, cursor, oldest = KEYS[2], ARGV[5], tonumber(ARGV[6])

local page = redis.call('HSCAN', key, cursor, 'COUNT', 1000)
local marks, forgotten = page[2], {}
for i = 1, #marks, 2 do
  if tonumber(string.match(marks[i + 1], '%d+$')) < oldest then
    forgotten[#forgotten + 1] = marks[i]
  end
end
redis.call('HDEL', key, '', unpack(forgotten))
return reach(page[1] == '0' and 'done' or page[1])
