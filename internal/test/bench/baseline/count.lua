-- Counts a batch of gifts: drops the IDs that were seen, sums the rest by member,
-- and adds each sum to every day's key. Board keys are left to a nightly clean-up.
--
-- KEYS  a key for each event's ID; with streaks, one for each event's streak; the board keys
-- ARGV  ID lifetime in seconds, events, streaks (0 or 1), boards;
--       for each board: days, ties (0 or 1);
--       for each event: amount, [running count], and for each board:
--         the index of its first key, member, [tie fraction]
local lifetime, events, streaks = ARGV[1], tonumber(ARGV[2]), ARGV[3] == '1'
local call = redis.call

local boards, at, stride = {}, 5, streaks and 2 or 1
for b = 1, tonumber(ARGV[4]) do
  local ties = ARGV[at + 1] == '1'
  boards[b] = {days = tonumber(ARGV[at]), ties = ties, offset = stride, sums = {}, fractions = {}}
  at, stride = at + 2, stride + (ties and 3 or 2)
end

for event = 1, events do
  if call('SET', KEYS[event], '1', 'NX', 'EX', lifetime) then
    local amount = tonumber(ARGV[at])
    if streaks then
      local mark = KEYS[events + event]
      local increase = math.max(0, ARGV[at + 1] - (call('GET', mark) or 0))
      if increase > 0 then call('SET', mark, ARGV[at + 1], 'EX', lifetime) end
      amount = amount * increase
    end
    for b = 1, #boards do
      local board = boards[b]
      local first, member = ARGV[at + board.offset], ARGV[at + board.offset + 1]
      local sums = board.sums[first]
      if not sums then
        sums = {}
        board.sums[first] = sums
        if board.ties then board.fractions[first] = {} end
      end
      sums[member] = (sums[member] or 0) + amount
      if board.ties then
        local fractions = board.fractions[first]
        fractions[member] = math.min(fractions[member] or 1, tonumber(ARGV[at + board.offset + 2]))
      end
    end
  end
  at = at + stride
end

for _, board in ipairs(boards) do
  for first, sums in pairs(board.sums) do
    local from = tonumber(first)
    for member, sum in pairs(sums) do
      if board.ties then
        -- A later event has a smaller fraction.
        local fraction, score = board.fractions[first][member], tonumber(call('ZSCORE', KEYS[from], member))
        if score then sum, fraction = sum + math.floor(score), math.min(fraction, score % 1) end
        call('ZADD', KEYS[from], sum + fraction, member)
      else
        local text = string.format('%d', sum)
        for key = from, from + board.days - 1 do call('ZINCRBY', KEYS[key], text, member) end
      end
    end
  end
end
return events
