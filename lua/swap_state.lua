-- Replaces the state, and any positions with it, by compare-and-set.
--
-- KEYS[1]  the state
-- KEYS[2]  the positions
-- KEYS[3..] keys that must not exist
-- ARGV[1]  the version that the change was planned from, empty to create the state
-- ARGV[2]  the new version
-- ARGV[3]  the format
-- ARGV[4]  the new document
-- ARGV[5]  {field, from, to} for each position to move, in JSON
-- ARGV[6]  {field, from} for each field of the state to use up, in JSON
-- ARGV[7]  {field, offset} for each position that must be at least that far, in JSON
--
-- Reply: 1, or nil if anything is not as it was.

local stateKey, positionsKey = KEYS[1], KEYS[2]
local version, newVersion, format, document = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local moves, spent, reached = cjson.decode(ARGV[5]), cjson.decode(ARGV[6]), cjson.decode(ARGV[7])

local function holds(key, expectations)
  for _, expected in ipairs(expectations) do
    if (redis.call('HMGET', key, expected.field)[1] or '') ~= expected.from then
      return false
    end
  end
  return true
end

local held = redis.call('HMGET', stateKey, 'stamp')[1] or ''
if held == newVersion then
  return 1
end
if held ~= version or not holds(stateKey, spent) or not holds(positionsKey, moves) then
  return false
end
if #KEYS > 2 and redis.call('EXISTS', unpack(KEYS, 3)) > 0 then
  return false
end
for _, least in ipairs(reached) do
  local position = redis.call('HMGET', positionsKey, least.field)[1] or '0'
  if tonumber(string.match(position, '^%d+')) < least.offset then
    return false
  end
end

-- A first write that cannot grow memory lets a sweep begin on a full Redis.
redis.call('HDEL', stateKey, '')
redis.call('HSET', stateKey, 'stamp', newVersion, 'format', format, 'document', document)
for _, used in ipairs(spent) do
  redis.call('HDEL', stateKey, used.field)
end
for _, move in ipairs(moves) do
  redis.call('HSET', positionsKey, move.field, move.to)
end
return 1
