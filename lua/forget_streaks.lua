-- One call of the job that removes the streaks of forgotten generations. One
-- that the scan misses, as after a failover, goes with the next generation.
--
-- KEYS[2..] the hashes of a source's streaks
-- ARGV[5]   the place to start at, which is empty at first
-- ARGV[6]   the oldest generation to keep
--
-- The place reached is '<key's number> <scan cursor>', or 'done'.

local oldest = tonumber(ARGV[6])
local key, cursor = string.match(ARGV[5], '^(%d+) (%d+)$')
key, cursor = tonumber(key or '2'), cursor or '0'
local STREAKS_PER_CALL = 1000

local scanned = 0
repeat
  local page = redis.call('HSCAN', KEYS[key], cursor, 'COUNT', STREAKS_PER_CALL)
  local streaks = page[2]
  for i = 1, #streaks, 2 do
    if tonumber(string.match(streaks[i + 1], ' (%d+)')) < oldest then
      redis.call('HDEL', KEYS[key], streaks[i])
    end
  end
  cursor, scanned = page[1], scanned + #streaks / 2
  key = cursor == '0' and key + 1 or key
until key > #KEYS or cursor ~= '0' or scanned >= STREAKS_PER_CALL
-- A write that cannot grow memory lets the job go on in a full Redis.
redis.call('HDEL', KEYS[1], '')
return reach(key > #KEYS and 'done' or key .. ' ' .. cursor)
