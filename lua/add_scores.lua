-- The second step of counting. It folds some of a pending list's sums into their
-- windows and buckets, and stores how far it got. The last call removes the list.
--
-- KEYS[1]   the state
-- KEYS[2]   the hash of pending lists
-- KEYS[3]   the pending list
-- KEYS[4..] indexes and sets; the plan names them by number
-- ARGV[1]   the plan, in JSON:
--             version   of the state that the call was planned from
--             list      the pending list's name
--             from, to  its digest and progress before and after; to is empty on the last call
--             bans      the fingerprint of the writer's ban lists, as it starts the progress of job:bans
--             boards    as shared_fold.lua says, with groups. A group {sets, members,
--                       points, times} folds the same values into each of its sets
-- ARGV[2]   'force' to write on a full Redis
--
-- Replies:
--   'rewound'  the list is not the one that was summed, or its stored progress is another
--   'replan'   the state has changed
--   {for each board, how many totals stopped at the largest exact score}

local stateKey, listsKey, listKey = KEYS[1], KEYS[2], KEYS[3]
local plan, force = cjson.decode(ARGV[1]), ARGV[2] == 'force'

if redis.call('HGET', listsKey, plan.list) ~= plan.from then
  return 'rewound'
end
local state = redis.call('HMGET', stateKey, 'stamp', 'job:bans')
if state[1] ~= plan.version then
  return 'replan'
end

local reply = {}
for i, board in ipairs(plan.boards) do
  local sets = {}
  for _, group in ipairs(board.groups) do
    for _, set in ipairs(group.sets) do
      sets[#sets + 1] = set
    end
  end
  queueListing(board, sets)
  for _, group in ipairs(board.groups) do
    local members, points, times = group.members, group.points, group.times
    for _, set in ipairs(group.sets) do
      if set.new then
        queueScores(board, set, members, points, times)
      else
        queueScores(board, set, members, foldStored(board, set, members, points, times))
      end
    end
  end
  reply[i], saturations = saturations, 0
end

-- A writer with other bans may have put back a member who was removed.
if state[2] and state[2] ~= '' and string.sub(state[2], 1, #plan.bans) ~= plan.bans then
  queueWrite('HSET', stateKey, {'job:bans', ''})
end

needRights('HSET', 'ZADD', 'HDEL', 'UNLINK')
if force then
  -- After a first write that cannot grow memory, Redis refuses no other.
  redis.call('HDEL', listsKey, '')
end
flushWrites()
if plan.to == '' then
  redis.call('HDEL', listsKey, plan.list)
  redis.call('UNLINK', listKey)
else
  redis.call('HSET', listsKey, plan.list, plan.to)
end
return reply
