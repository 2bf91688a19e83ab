-- How amounts become scores. A value is whole points and, on a timed board,
-- the time in microseconds at which the member reached them. A sum's time is
-- negative while all of its amounts have been 0.
--
-- A board is {index, op, timed, ascending}, where KEYS[index] lists its sets.
-- A set is {key, bucket, entry, start, span}. KEYS[key] is a sorted set or, for a
-- bucket, which nobody ranks, a hash. On a timed board the next key is its hash of
-- times. entry lists it in the index. Only a window with ties: first has a span.

local MAX_SCORE = 9007199254740991
local floor, frexp = math.floor, math.frexp
local saturations = 0

-- These are the folds of ranking/fold.go.
local folds = {
  sum = function(points, time, more, moreTime)
    points = points + more
    if points > MAX_SCORE or points < -MAX_SCORE then
      points = points > 0 and MAX_SCORE or -MAX_SCORE
      saturations = saturations + 1
    end
    return points, time and (moreTime > time and moreTime or time)
  end,
  max = function(points, time, other, otherTime)
    if other > points or (time and other == points and otherTime < time) then
      return other, otherTime
    end
    return points, time
  end,
  min = function(points, time, other, otherTime)
    if other < points or (time and other == points and otherTime < time) then
      return other, otherTime
    end
    return points, time
  end,
  latest = function(points, time, other, otherTime)
    if otherTime > time or (otherTime == time and other > points) then
      return other, otherTime
    end
    return points, time
  end,
}

-- read names the key if Redis turns it down, which Redis's own error does not.
local function read(command, key, members)
  local values = redis.pcall(command, KEYS[key], unpack(members))
  if values.err then
    error(values.err .. ': ' .. KEYS[key], 0)
  end
  return values
end

-- foldStored folds what members hold in a set into points and times, which are
-- false where there is nothing yet.
local function foldStored(board, set, members, points, times)
  local fold, newPoints, newTimes = folds[board.op], {}, {}
  local scores = read(set.bucket and 'HMGET' or 'ZMSCORE', set.key, members)
  if not board.timed then
    for i = 1, #members do
      local score, more = scores[i], points[i]
      newPoints[i] = score and (more and fold(score + 0, nil, more) or score + 0) or more
    end
    return newPoints, newTimes
  end
  local storedTimes = read('HMGET', set.key + 1, members)
  for i = 1, #members do
    if not scores[i] then
      newPoints[i], newTimes[i] = points[i], times[i]
    else
      local held, heldTime = floor(scores[i] + 0), (storedTimes[i] or 0) + 0
      if points[i] then
        held, heldTime = fold(held, heldTime, points[i], times[i])
      end
      newPoints[i], newTimes[i] = held, heldTime
    end
  end
  return newPoints, newTimes
end

-- tieBroken spends the bits that points leave free in a double on a fraction
-- that puts the earlier time nearer to rank 1.
local function tieBroken(board, set, points, time)
  local elapsed = math.max(0, math.min(math.abs(time) - (set.start or 0), set.span - 1))
  if not board.ascending then
    elapsed = set.span - 1 - elapsed
  end
  local _, bits = frexp(points)
  local steps = 2 ^ (53 - bits)
  return points + floor(elapsed / set.span * steps) / steps
end

local writes = {}

local function queueWrite(command, key, arguments)
  if #arguments > 0 then
    writes[#writes + 1] = {command, key, arguments}
  end
end

-- queueScores sets each member that has points, and reports whether any has.
local function queueScores(board, set, members, points, times)
  local scores, scoreTimes, n = {}, {}, 0
  local timed, span = board.timed, set.span
  -- HSET takes the name first, and ZADD the score.
  local nameAt, scoreAt = set.bucket and -1 or 0, set.bucket and 0 or -1
  for i = 1, #members do
    if points[i] then
      n = n + 2
      scores[n + scoreAt] = span and tieBroken(board, set, points[i], times[i]) or points[i]
      scores[n + nameAt] = members[i]
      if timed then
        scoreTimes[n - 1], scoreTimes[n] = members[i], times[i]
      end
    end
  end
  queueWrite(set.bucket and 'HSET' or 'ZADD', KEYS[set.key], scores)
  queueWrite('HSET', KEYS[set.key + 1], scoreTimes)
  return n > 0
end

-- queueListing adds to the board's index those of sets that it lacks. A key
-- that exists without being listed is somebody else's: counting on top of it
-- could double its scores. So a set that is not listed is new, and is marked so.
local function queueListing(board, sets)
  if #sets == 0 then
    return
  end
  local entries, additions = {}, {}
  for i, set in ipairs(sets) do
    entries[i] = set.entry
  end
  local listed = read('ZMSCORE', board.index, entries)
  for i, set in ipairs(sets) do
    if not listed[i] then
      for key = set.key, board.timed and set.key + 1 or set.key do
        if redis.call('EXISTS', KEYS[key]) == 1 then
          error('key ' .. KEYS[key] .. ' was not written by rollrank: delete or rename it', 0)
        end
      end
      set.new = true
      additions[#additions + 1] = '0'
      additions[#additions + 1] = set.entry
    end
  end
  queueWrite('ZADD', KEYS[board.index], additions)
end

-- Every queued key has been read or is new, so none has the wrong type.
local function flushWrites()
  for _, write in ipairs(writes) do
    redis.call(write[1], write[2], unpack(write[3]))
  end
end

