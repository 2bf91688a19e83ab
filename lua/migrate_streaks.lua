-- Moves some streaks from the one hash of format 1 to the hashes of format 2.
--
-- KEYS[1]   the state
-- KEYS[2]   the format 1 hash
-- KEYS[3..] the format 2 hashes
-- ARGV[1]   the version of the state that the call was planned from
-- ARGV[2..] a key's number and a field, for each streak
--
-- Reply: 1, or nil if the version is another.

local oldKey, version = KEYS[2], ARGV[1]

if redis.call('HGET', KEYS[1], 'stamp') ~= version then
  return false
end
for key = 2, #KEYS do
  redis.call('HLEN', KEYS[key])
end
needRights('HSET', 'HDEL')

for i = 2, #ARGV, 2 do
  local field = ARGV[i + 1]
  local streak = redis.call('HGET', oldKey, field)
  if streak then
    redis.call('HDEL', oldKey, field)
    redis.call('HSET', KEYS[tonumber(ARGV[i])], field, streak)
  end
end
return 1
