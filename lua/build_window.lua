-- One call of the job that builds a window of an incremental board. It walks
-- the window before and the newest bucket, and gives each member that it meets
-- its whole score. Writers update the buckets and the window together, so a
-- score set here is right whenever they come.
--
-- KEYS[2]   the board's index
-- KEYS[3..] for each walk: the window, the window before, then the buckets from
--           the one that has left to the newest; on a timed board each is
--           followed by its hash of times
-- ARGV[5]   the plan, in JSON:
--             board   {index, op, timed, ascending}
--             length  of the window, in periods
--             walks   {walked, set}: the set to walk, and the window to build
--             node, cursor  where the first walk had got to, if it was under way
--
-- The place reached is '<node> <cursor> <entry>'; cursor 0 means that the entry is done.

local plan = cjson.decode(ARGV[5])
local board = plan.board
local stride = board.timed and 2 or 1
-- In microseconds, roughly.
local BUDGET, SET_COST, LOOKUP_COST, CALL_COST = 2500, 5, 0.25, 2
local scanCount = math.max(10, math.min(200, floor(5000 / plan.length)))
local spent = 0

-- A scan cursor means nothing to another server, as after a failover.
local info = redis.pcall('INFO', 'server')
local node = type(info) == 'string' and string.match(info, 'run_id:(%w+)') or '-'

local function foldSets(members, sets)
  local points, times = {}, {}
  for i = 1, #members do
    points[i] = false
  end
  for _, set in ipairs(sets) do
    points, times = foldStored(board, set, members, points, times)
  end
  spent = spent + #sets * stride * (CALL_COST + #members * LOOKUP_COST)
  return points, times
end

local function setScores(set, members, sources)
  if #members == 0 then
    return false
  end
  spent = spent + #members * stride * SET_COST
  return queueScores(board, set, members, foldSets(members, sources))
end

-- Only a member of the bucket that has left needs every bucket. The others are
-- the window before and the newest bucket.
local function buildMembers(set, members)
  local before, left = {key = set.key + stride}, {key = set.key + 2 * stride, bucket = true}
  local buckets, leavers, stayers = {}, {}, {}
  for i = 1, plan.length do
    buckets[i] = {key = left.key + i * stride, bucket = true}
  end
  local inLeft = foldStored(board, left, members, {}, {})
  for i, member in ipairs(members) do
    local side = inLeft[i] and leavers or stayers
    side[#side + 1] = member
  end
  -- This read is for the window's types: nothing may fail after the first write.
  foldStored(board, set, {members[1]}, {}, {})
  local anyLeaver = setScores(set, leavers, buckets)
  return setScores(set, stayers, {before, buckets[plan.length]}) or anyLeaver
end

local cursor = plan.node == node and plan.cursor or '0'
local written, entry = {}, nil
for _, walk in ipairs(plan.walks) do
  local wrote = false
  entry = walk.walked.entry
  repeat
    local page = redis.call(walk.walked.bucket and 'HSCAN' or 'ZSCAN', KEYS[walk.walked.key], cursor, 'COUNT', scanCount)
    local members = {}
    for i = 1, #page[2] / 2 do
      members[i] = page[2][2 * i - 1]
    end
    cursor, spent = page[1], spent + 5 * CALL_COST
    wrote = #members > 0 and buildMembers(walk.set, members) or wrote
  until cursor == '0' or spent >= BUDGET
  if wrote then
    written[#written + 1] = walk.set
  end
  if spent >= BUDGET then
    break
  end
end
queueListing(board, written)
needRights('HSET', 'ZADD')
flushWrites()
return reach(node .. ' ' .. cursor .. ' ' .. entry)
