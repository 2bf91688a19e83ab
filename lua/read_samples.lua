-- Reads the last entry of each of several equal strides through a board.
--
-- KEYS[1]  the sorted set
-- ARGV[1]  order: asc or desc
-- ARGV[2]  position at which the first stride starts, from 0
-- ARGV[3]  length of a stride
-- ARGV[4]  how many strides; fewer are read where the set ends
--
-- Reply: {member, score, ...}
local start, stride, count = tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])

local samples = {}
for i = 1, count do
  local position = start + i * stride - 1
  local entry = range(position, position)
  if #entry == 0 then break end
  samples[2 * i - 1], samples[2 * i] = entry[1], entry[2]
end
return samples
