-- Counts one call's events: drops those whose IDs are in the ledger, folds the
-- rest onto their boards and, on a batch's last call, moves the positions.
--
-- KEYS[1]   the state
-- KEYS[2]   the positions
-- KEYS[3..] ledgers, streak marks, indexes and sets; the arguments name them by number
-- ARGV[1]   the guard, in JSON:
--             stamp     of the state that the call was planned from
--             chain     the field of the positions that holds the batch's latest call
--             call      this call's name
--             slot      0 or 1, in turn: where its name and reply are kept
--             previous  the name of the call before it, empty on a batch's first
--             heard     if the writer has every reply so far: their running SHA-1
--             moves     {field, from, to} for each partition of the batch
--             advance   true on a batch's last call
--             bans      the goal of the writer's ban job
-- ARGV[2]   for each source, in JSON: {key, marks, generation, latestField, latest,
--           first, last, firstLate, frames}. Events are numbered from 1, and those from
--           firstLate on are only looked up. frames is event, count, event, count…
-- ARGV[3]   the scores, in JSON:
--             times     of the events, if a board is timed
--             boards    {number, index, op, timed, ascending, cells, rows, groups}.
--                       A cell is one member in one period, and cells has the number
--                       of rows of each. rows is event, amount, event, amount…, with
--                       the event negated where the amount is per increase. A group
--                       {sets, members, ranges} writes to each of its sets, for each
--                       member, the fold of the cells from one of ranges to the next
-- ARGV[4]   the events' fingerprints, end to end
-- ARGV[5]   the frames' streak keys, end to end
--
-- Replies:
--   'rewound'   the positions or the chain are not where the batch left them
--   'replan'    the state has changed
--   'ok|<duplicate events, or * for all>|<a board's number for each saturated score>'

local stateKey, positionsKey = KEYS[1], KEYS[2]
local guard = cjson.decode(ARGV[1])
local fingerprints, streakKeys = ARGV[4], ARGV[5]

local fields = {guard.chain, guard.chain .. ':reply' .. guard.slot, guard.chain .. ':said'}
for i, move in ipairs(guard.moves) do
  fields[i + 3] = move.field
end
local held = redis.call('HMGET', positionsKey, unpack(fields))
if held[2] and sub(held[2], 1, #guard.call) == guard.call then
  return sub(held[2], #guard.call + 1)
end
if guard.previous ~= '' and held[1] ~= guard.previous then
  return 'rewound'
end
-- Late copies can rebuild a lost chain, with other replies than the writer went by.
local said = guard.previous ~= '' and held[3] or ''
if guard.heard and guard.heard ~= said then
  return 'rewound'
end
for i, move in ipairs(guard.moves) do
  if (held[i + 3] or '') ~= move.from then
    return 'rewound'
  end
end
local state = redis.call('HMGET', stateKey, 'stamp', 'job:bans')
if state[1] ~= guard.stamp then
  return 'replan'
end

local ledgers = cjson.decode(ARGV[2])
local skipped, increases, duplicates, saturated = {}, {}, {}, {}

-- powerAbove is the number of buckets that the present round of splits ends with.
local function powerAbove(buckets)
  local _, bits = frexp(buckets)
  return 2 ^ bits
end

-- splitBuckets adds buckets until there are few enough IDs to each. Each new
-- one takes from its twin the entries that the next bit of the address sends it.
local function splitBuckets(key, ids, buckets)
  while ids > buckets * IDS_PER_BUCKET and buckets < MOST_BUCKETS do
    local half = powerAbove(buckets) / 2
    -- An entry starts at bit 16 of the address.
    local bit, twin = half / 65536, buckets - half
    local entries = redis.call('HMGET', key, twin)[1] or ''
    local stay, leave = {}, {}
    for at = 1, #entries, ENTRY_BYTES do
      local low, high = byte(entries, at, at + 1)
      local side = (low + high * 256) % (2 * bit) < bit and stay or leave
      side[#side + 1] = sub(entries, at, at + ENTRY_BYTES - 1)
    end
    redis.call('HSET', key, twin, table.concat(stay), buckets, table.concat(leave))
    buckets = buckets + 1
  end
  redis.call('HSET', key, 'ids', string.format('%.0f', ids), 'buckets', buckets)
end

local function recordIDs(ledger)
  local key, before = KEYS[ledger.key], ledger.first - 1
  local ids, buckets = ledgerSize(key)
  local round = powerAbove(buckets)
  local homes = {}
  for event = ledger.first, ledger.last do
    local at = (event - 1) * FINGERPRINT_BYTES
    local a, b, c, d = byte(fingerprints, at + 1, at + 4)
    local home = (a + b * 256 + c * 65536 + d * 16777216) % round
    homes[event - before] = home < buckets and home or home - round / 2
  end
  local contents = redis.call('HMGET', key, unpack(homes))
  local tag, firstLate = string.char(ledger.generation % 256), ledger.firstLate
  local changes, changed, n = {}, {}, 0
  for event = ledger.first, ledger.last do
    local home, entries = homes[event - before], contents[event - before] or ''
    local tail = sub(fingerprints, event * FINGERPRINT_BYTES - 9, event * FINGERPRINT_BYTES)
    local at = find(entries, tail, 1, true)
    while at and at % ENTRY_BYTES ~= 1 do
      at = find(entries, tail, at + 1, true)
    end
    if at then
      duplicates[#duplicates + 1], skipped[event] = event, true
    elseif event >= firstLate then
      skipped[event] = true
    else
      ids = ids + 1
      local slot = changed[home]
      if slot then
        changes[slot] = changes[slot] .. tail .. tag
      else
        n = n + 2
        changed[home], changes[n - 1], changes[n] = n, home, entries .. tail .. tag
      end
    end
  end
  queueWrite('HSET', key, changes)
  ledger.ids, ledger.buckets = ids, buckets
  local latest = tonumber(redis.call('HMGET', stateKey, ledger.latestField)[1]) or -1
  if n > 0 and ledger.latest > latest then
    queueWrite('HSET', stateKey, {ledger.latestField, string.format('%.0f', ledger.latest)})
  end
end

-- A streak's mark is its highest count, a space, and the generation that last saw it.
local framesBefore = 0
local function raiseMarks(ledger)
  local frames, streaks = ledger.frames, {}
  for i = 1, #frames / 2 do
    local last = (framesBefore + i) * FINGERPRINT_BYTES
    streaks[i] = sub(streakKeys, last - FINGERPRINT_BYTES + 1, last)
  end
  framesBefore = framesBefore + #streaks
  local marks = redis.call('HMGET', KEYS[ledger.marks], unpack(streaks))
  local highest, changes = {}, {}
  for i, streak in ipairs(streaks) do
    local event, count = frames[2 * i - 1], frames[2 * i]
    if not skipped[event] then
      local mark = highest[streak] or (marks[i] and tonumber(string.match(marks[i], '^%d+'))) or 0
      highest[streak] = count > mark and count or mark
      increases[event] = highest[streak] - mark
    end
  end
  for streak, count in pairs(highest) do
    changes[#changes + 1] = streak
    changes[#changes + 1] = string.format('%.0f %d', count, ledger.generation)
  end
  queueWrite('HSET', KEYS[ledger.marks], changes)
end

local function foldCells(board, times)
  local fold, rows, at = folds[board.op], board.rows, 1
  local eventTimes = board.timed and times
  local cellPoints, cellTimes = {}, {}
  for cell, size in ipairs(board.cells) do
    local points, time = false, false
    for _ = 1, size do
      local event, amount = rows[at], rows[at + 1]
      at = at + 2
      if event < 0 then
        -- Adding 0 turns a refund times no increase from -0 into 0.
        event, amount = -event, amount * (increases[-event] or 0) + 0
      end
      if not skipped[event] then
        if points then
          points, time = fold(points, time, amount, eventTimes and eventTimes[event])
        else
          points, time = amount, eventTimes and eventTimes[event]
        end
      end
    end
    cellPoints[cell], cellTimes[cell] = points, time
  end
  return cellPoints, cellTimes
end

local function foldBoard(board, eventTimes)
  local fold, written = folds[board.op], {}
  local cellPoints, cellTimes = foldCells(board, eventTimes)
  for _, group in ipairs(board.groups) do
    local members, points, times, ranges, n = {}, {}, {}, group.ranges, 0
    for i, member in ipairs(group.members) do
      local total, time = false, false
      for cell = ranges[2 * i - 1], ranges[2 * i] do
        if not total then
          total, time = cellPoints[cell], cellTimes[cell]
        elseif cellPoints[cell] then
          total, time = fold(total, time, cellPoints[cell], cellTimes[cell])
        end
      end
      if total then
        n = n + 1
        members[n], points[n], times[n] = member, total, time
      end
    end
    if n > 0 then
      for _, set in ipairs(group.sets) do
        queueScores(board, set, members, foldStored(board, set, members, points, times))
        written[#written + 1] = set
      end
    end
  end
  queueListing(board, written)
  for _ = 1, saturations do
    saturated[#saturated + 1] = board.number
  end
  saturations = 0
end

for _, ledger in ipairs(ledgers) do
  recordIDs(ledger)
  if #ledger.frames > 0 then
    raiseMarks(ledger)
  end
end
-- A replay is spared decoding the scores, and listing its events.
local allDuplicates = #duplicates * FINGERPRINT_BYTES == #fingerprints
if not allDuplicates then
  local scores = cjson.decode(ARGV[3])
  for _, board in ipairs(scores.boards) do
    foldBoard(board, scores.times)
  end
end

-- A writer with other bans may have put back a member who was removed.
if state[2] and state[2] ~= '' and sub(state[2], 1, #guard.bans) ~= guard.bans then
  queueWrite('HSET', stateKey, {'job:bans', ''})
end

local reply = 'ok|' .. (allDuplicates and '*' or table.concat(duplicates, ' ')) .. '|' .. table.concat(saturated, ' ')
local progress = {fields[1], guard.call, fields[2], guard.call .. reply, fields[3], redis.sha1hex(said .. reply)}
if guard.advance then
  for _, move in ipairs(guard.moves) do
    progress[#progress + 1] = move.field
    progress[#progress + 1] = move.to
  end
end
queueWrite('HSET', positionsKey, progress)
flushWrites()
for _, ledger in ipairs(ledgers) do
  splitBuckets(KEYS[ledger.key], ledger.ids, ledger.buckets)
end
return reply
