-- Unlinks sets that the state already tells every writer to leave alone.
--
-- KEYS[1]   the state
-- KEYS[2]   the board's index
-- KEYS[3..] the sets, and their hashes of times
-- ARGV[1]   the version of the state that the call was planned from
-- ARGV[2..] the sets' index entries
--
-- Reply: 1, or nil if the version is another.

local stateKey, indexKey, version = KEYS[1], KEYS[2], ARGV[1]

if redis.call('HMGET', stateKey, 'stamp')[1] ~= version then
  return false
end
redis.call('UNLINK', unpack(KEYS, 3))
redis.call('ZREM', indexKey, unpack(ARGV, 2))
return 1
