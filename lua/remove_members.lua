-- One call of the job that takes banned members off a board.
--
-- KEYS[2..] sets; on a timed board each is followed by its hash of times
-- ARGV[5]   the number of keys to a set
-- ARGV[6]   {place, bucket} for each set, in JSON
-- ARGV[7..] the members
--
-- With no sets, the place reached is the only one in ARGV[6].

local stride, sets = tonumber(ARGV[5]), cjson.decode(ARGV[6])
local members, banned = {}, {}
for i = 7, #ARGV do
  members[i - 6], banned[ARGV[i]] = ARGV[i], true
end
local LOOKUPS_PER_CALL = 3000

local lookups, reached = 0, 1
for key = 2, #KEYS, stride do
  reached = (key - 2) / stride + 1
  local present, bucket = members, sets[reached].bucket
  local size = redis.call(bucket and 'HLEN' or 'ZCARD', KEYS[key])
  -- Many small scoped sets and a long list would otherwise cost their product.
  if size < #members then
    present = {}
    for _, member in ipairs(bucket and redis.call('HKEYS', KEYS[key]) or redis.call('ZRANGE', KEYS[key], 0, -1)) do
      if banned[member] then
        present[#present + 1] = member
      end
    end
  end
  if #present > 0 then
    redis.call(bucket and 'HDEL' or 'ZREM', KEYS[key], unpack(present))
    if stride == 2 then
      redis.call('HDEL', KEYS[key + 1], unpack(present))
    end
  end
  lookups = lookups + math.min(size, #members)
  if lookups >= LOOKUPS_PER_CALL then
    break
  end
end
return reach(sets[reached].place)
