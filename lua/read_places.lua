-- Reads where members stand on a board, or would stand if they were on this shard of it.
--
-- KEYS[1]    the sorted set
-- ARGV[1]    order: asc or desc
-- ARGV[2]    reach: how many entries to read on each side of the first member; 0 for none
-- ARGV[3..]  pairs of a member and the score to place it by; an empty score means its own here
--
-- Reply: {size of the set, {place, ...}, run, next score}
--   place       {its score here or '', how many members are ahead, how many have better points}
--   run         the first member's surroundings as read_range.lua replies, or {}
--   next score  the nearest score with better points than the first member's, or ''
local reach = tonumber(ARGV[2])
local byte = string.byte
local total = redis.call('ZCARD', key)

-- Sorted sets order members by their bytes, while Lua's < follows the server's locale.
local function sorts_before(a, b)
  for i = 1, math.min(#a, #b), 4 do
    local a1, a2, a3, a4 = byte(a, i, i + 3)
    local b1, b2, b3, b4 = byte(b, i, i + 3)
    if a1 ~= b1 then return a1 < b1 end
    if a2 ~= b2 then return (a2 or -1) < (b2 or -1) end
    if a3 ~= b3 then return (a3 or -1) < (b3 or -1) end
    if a4 ~= b4 then return (a4 or -1) < (b4 or -1) end
  end
  return #a < #b
end

-- Bisections of one run of equal scores begin with the same probes.
local probed = {}
local function member_at(position)
  if not probed[position] then
    local index = digits(position)
    probed[position] = redis.call('ZRANGE', key, index, index)[1]
  end
  return probed[position]
end

-- No command ranks an absent member, so this bisects the members with an equal score.
local function count_ahead(member, score)
  local low = redis.call('ZCOUNT', key, '-inf', '(' .. score)
  local high = redis.call('ZCOUNT', key, '-inf', score)
  while low < high do
    local middle = math.floor((low + high) / 2)
    if sorts_before(member_at(middle), member) then
      low = middle + 1
    else
      high = middle
    end
  end
  return descending and total - low or low
end

local places, run, next_score = {}, {}, ''
for i = 3, #ARGV, 2 do
  local member, score = ARGV[i], ARGV[i + 1]
  local own = redis.call('ZSCORE', key, member) or ''
  local ahead, better = 0, 0
  if own ~= '' and (score == '' or score + 0 == own + 0) then
    score = own
    ahead = redis.call(descending and 'ZREVRANK' or 'ZRANK', key, member)
  elseif score ~= '' then
    ahead = count_ahead(member, score)
  end
  if score ~= '' then better = count_better(score) end
  places[#places + 1] = {own, ahead, better}

  if i == 3 and reach > 0 and score ~= '' then
    run = excerpt(total, math.max(0, ahead - reach), ahead + reach)
    if better > 0 then next_score = range(better - 1, better - 1)[2] end
  end
end
return {total, places, run, next_score}
