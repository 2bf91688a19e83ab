-- The first step of counting. It records the IDs of the next events, raises their
-- streaks' highest counts, appends the events and its verdicts to the writer's
-- pending list, and moves the positions. add_scores.lua is the second step.
--
-- KEYS[1]   the state
-- KEYS[2]   the positions
-- KEYS[3]   the hash of pending lists: name → digest, then any progress in scoring it
-- KEYS[4]   the writer's pending list
-- KEYS[5..] pages of ledgers and hashes of streaks; the plan names them by number
-- ARGV[1]   the plan, in JSON:
--             version  of the state that the call was planned from
--             list     the pending list's name
--             call     how many calls the list holds before this one
--             moves    {field, from, to} for each position
--             scored   the other lists that those positions name, which must be gone
--             ledgers  as shared_probe.lua says, with first, firstLate and last for its
--                      probes, of which the late ones are only looked up, and with
--                      latest, the latest event time among the others
--             streaks  {key, generation, shared, since}: a filter's streak starts from the one
--                      numbered shared, if that was last raised before generation since
--             frames   probe, bit, streak, count, probe, bit, streak, count…
-- ARGV[2]   the probes, end to end
-- ARGV[3]   the streaks' fields, 12 bytes each
-- ARGV[4]   the events, which only the service reads
--
-- Replies:
--   'rewound'  the positions or the list are not as the writer left them
--   'replan'   the state has changed, or a ledger's size has
--   {verdicts, IDs and buckets of each ledger}. verdicts is the version, each streak's
--   highest count before the call, and a byte of untaken filters for each probe,
--   separated by '|'.

local stateKey, positionsKey, listsKey, listKey = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local plan, probes, streakFields, events = cjson.decode(ARGV[1]), ARGV[2], ARGV[3], ARGV[4]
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
for _, ledger in ipairs(plan.ledgers) do
  openLedger(ledger)
  if not hasPagesFor(ledger) then
    return 'replan'
  end
end

-- A streak is stored as its highest count, a space, and the generation that last raised it.
local counts = {}
for i, streak in ipairs(plan.streaks) do
  streak.field = sub(streakFields, (i - 1) * STREAK_BYTES + 1, i * STREAK_BYTES)
  local held, shared = call('HGET', KEYS[streak.key], streak.field), plan.streaks[streak.shared or 0]
  counts[i] = '0'
  if held then
    counts[i], streak.raisedIn = string.match(held, '^(%d+) (%d+)$')
  elseif shared and shared.raisedIn and tonumber(shared.raisedIn) < streak.since then
    counts[i] = counts[streak.shared]
  end
end
needRights('SETRANGE', 'HSET', 'RPUSH')

-- A full Redis refuses this first write, or none.
call('RPUSH', listKey, events)

local untaken, reply = {}, {''}
for i, ledger in ipairs(plan.ledgers) do
  local before = ledger.ids
  probe(ledger, probes, ledger.first, ledger.firstLate - 1, untaken, ledger.generation)
  probe(ledger, probes, ledger.firstLate, ledger.last, untaken)
  if ledger.ids > before then
    saveSize(ledger)
    local field = 'latest:' .. ledger.source .. ':' .. ledger.generation
    if ledger.latest > (tonumber(call('HGET', stateKey, field)) or -1) then
      call('HSET', stateKey, field, string.format('%.0f', ledger.latest))
    end
  end
  reply[2 * i], reply[2 * i + 1] = ledger.ids, ledger.buckets
end

local frames, highest = plan.frames, {}
for at = 1, #frames, 4 do
  local streak, count = frames[at + 2], frames[at + 3]
  if hasBit(untaken[frames[at]], frames[at + 1]) then
    highest[streak] = math.max(highest[streak] or tonumber(counts[streak]), count)
  end
end
for i, count in pairs(highest) do
  local streak = plan.streaks[i]
  call('HSET', KEYS[streak.key], streak.field, string.format('%.0f %d', count, streak.generation))
end

reply[1] = plan.version .. '|' .. table.concat(counts, ' ') .. '|' .. string.char(unpack(untaken))
call('RPUSH', listKey, reply[1])
call('HSET', listsKey, plan.list, redis.sha1hex(digest .. reply[1]))
if #moved > 0 then
  call('HSET', positionsKey, unpack(moved))
end
return reply
