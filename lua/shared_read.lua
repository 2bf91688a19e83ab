-- Shared by the scripts that read KEYS[1] in the order ARGV[1].
local key, descending = KEYS[1], ARGV[1] == 'desc'

local function digits(number) return string.format('%.0f', number) end

-- The entries at positions first to last, counted from 0 at rank 1.
local function range(first, last)
  return redis.call(descending and 'ZREVRANGE' or 'ZRANGE', key, digits(first), digits(last), 'WITHSCORES')
end

-- How many members have better points. A score's fraction only breaks ties.
local function count_better(score)
  -- Arithmetic reads 2e+08 everywhere, while miniredis's tonumber does not.
  local points = math.floor(score + 0)
  if descending then return redis.call('ZCOUNT', key, digits(points + 1), '+inf') end
  return redis.call('ZCOUNT', key, '-inf', '(' .. digits(points))
end

-- {total, first, how many members have better points than the first entry, {member, score, ...}}
local function excerpt(total, first, last)
  local entries = range(first, last)
  return {total, first, first > 0 and count_better(entries[2]) or 0, entries}
end

