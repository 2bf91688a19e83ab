-- The first step of counting. It records the IDs of some new events, raises their
-- streaks' highest counts, appends the events to the writer's pending list, and
-- moves the positions. add_scores.lua is the second step.
--
-- KEYS[1]   the state
-- KEYS[2]   the positions
-- KEYS[3]   the hash of pending lists: name → digest, then any progress in scoring it
-- KEYS[4]   the writer's pending list
-- KEYS[5..] pages, overflow hashes and hashes of streaks; the plan names them by number
-- ARGV[1]   the plan, in JSON:
--             version  of the state that the call was planned from
--             list     the pending list's name
--             call     how many calls the list holds before this one
--             nonce    tells this sending from any other in its place
--             moves    {field, from, to} for each position
--             scored   the other lists that those positions name, which must be gone
-- ARGV[2]   the changes, in JSON:
--             ledgers  edits, each with its generation and the latest time of its events
--             streaks  {key, count, generation, shared, since}. A filter's own streak starts from
--                      the count that the one numbered shared had before generation since.
--                      For a shared streak, since is that of the newest filter
-- ARGV[3]   the events, which only the service reads
-- ARGV[4]   the streaks' fields, 12 bytes each
-- ARGV[5..] the edits' tokens and bytes
--
-- Replies:
--   'rewound'   the positions or the list are not as the writer left them
--   'replan'    the state has changed
--   'conflict'  a ledger is not as it was read
--   {receipt}   the nonce and each streak's highest count before the call, separated by spaces

local stateKey, positionsKey, listsKey, listKey = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local plan, changes, events, streakFields = cjson.decode(ARGV[1]), cjson.decode(ARGV[2]), ARGV[3], ARGV[4]
local STREAK_BYTES, DIGEST_BYTES = 12, 40

local lists = call('HMGET', listsKey, plan.list, unpack(plan.scored))
local digest = lists[1] or ''
if #digest > DIGEST_BYTES or call('LLEN', listKey) ~= 2 * plan.call then
  return 'rewound'
end
for i = 2, #lists do
  if lists[i] then
    return 'rewound'
  end
end
local moved = {}
for i, move in ipairs(plan.moves) do
  if (call('HGET', positionsKey, move.field) or '') ~= move.from then
    return 'rewound'
  end
  moved[2 * i - 1], moved[2 * i] = move.field, move.to
end
if call('HGET', stateKey, 'stamp') ~= plan.version then
  return 'replan'
end
for _, edit in ipairs(changes.ledgers) do
  if not ledgerIsAsRead(edit) then
    return 'conflict'
  end
end

-- A streak is stored as '<highest count> <generation that last saw it>'. If a filter has
-- begun since the streak did, '/<count> <generation>' follows, as they were at that time.
local counts = {}
for i, streak in ipairs(changes.streaks) do
  streak.field = string.sub(streakFields, (i - 1) * STREAK_BYTES + 1, i * STREAK_BYTES)
  local held, shared = call('HGET', KEYS[streak.key], streak.field), changes.streaks[streak.shared or 0]
  counts[i], streak.earlier = '0', ''
  if held then
    local generation
    counts[i], generation, streak.earlier = string.match(held, '^(%d+) (%d+)(.*)$')
    if tonumber(generation) < streak.since and not shared then
      streak.earlier = '/' .. counts[i] .. ' ' .. generation
    end
  elseif shared and shared.earlier ~= '' then
    local count, generation = string.match(shared.earlier, '(%d+) (%d+)')
    counts[i] = tonumber(generation) < streak.since and count or '0'
  end
end
needRights('RPUSH', 'SETRANGE', 'HSET')

local receipt = plan.nonce .. ' ' .. table.concat(counts, ' ')
call('RPUSH', listKey, events, receipt)
call('HSET', listsKey, plan.list, redis.sha1hex(digest .. receipt))
for _, edit in ipairs(changes.ledgers) do
  editLedger(edit)
  local field = 'latest:' .. edit.source .. ':' .. edit.generation
  if edit.ids > 0 and edit.latest > (tonumber(call('HGET', stateKey, field)) or -1) then
    call('HSET', stateKey, field, string.format('%.0f', edit.latest))
  end
end
for i, streak in ipairs(changes.streaks) do
  call('HSET', KEYS[streak.key], streak.field, string.format('%.0f %d%s', math.max(tonumber(counts[i]), streak.count), streak.generation, streak.earlier))
end
if #moved > 0 then
  call('HSET', positionsKey, unpack(moved))
end
return {receipt}
