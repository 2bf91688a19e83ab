-- One call of the job that takes banned members off a board.
--
-- KEYS[2..] sets; on a timed board each is followed by its hash of times
-- ARGV[5]   the number of keys to a set
-- ARGV[6]   the place that each set stands for, in JSON
-- ARGV[7..] the members
--
-- With no sets, the place reached is the only one in ARGV[6].

local stride, places = tonumber(ARGV[5]), cjson.decode(ARGV[6])
local members, banned = {}, {}
for i = 7, #ARGV do
  members[i - 6], banned[ARGV[i]] = ARGV[i], true
end
local LOOKUPS_PER_CALL = 3000

local lookups, reached = 0, 1
for key = 2, #KEYS, stride do
  local present = members
  local size = redis.call('ZCARD', KEYS[key])
  -- Many small scoped sets and a long list would otherwise cost their product.
  if size < #members then
    present = {}
    for _, member in ipairs(redis.call('ZRANGE', KEYS[key], 0, -1)) do
      if banned[member] then
        present[#present + 1] = member
      end
    end
  end
  if #present > 0 then
    redis.call('ZREM', KEYS[key], unpack(present))
    if stride == 2 then
      redis.call('HDEL', KEYS[key + 1], unpack(present))
    end
  end
  reached, lookups = (key - 2) / stride + 1, lookups + math.min(size, #members)
  if lookups >= LOOKUPS_PER_CALL then
    break
  end
end
return reach(places[reached])
