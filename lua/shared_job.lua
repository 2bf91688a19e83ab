-- A job is upkeep done in short calls. Its progress is a field of the state,
-- moved by compare-and-set with each call's writes. So any instance can carry it
-- on, and a Redis that goes back in time takes the progress back with the work.
--
-- KEYS[1]  the state
-- ARGV[1]  the version of the state that the call was planned from
-- ARGV[2]  the job's field
-- ARGV[3]  the progress that the call starts from
-- ARGV[4]  the job's goal, which starts each progress
--
-- Reply: the new progress, or nil if the version or the progress is another.

do
  local held = redis.call('HMGET', KEYS[1], 'stamp', ARGV[2])
  if held[1] ~= ARGV[1] or (held[2] or '') ~= ARGV[3] then
    return false
  end
end

local function reach(place)
  local progress = ARGV[4] .. place
  redis.call('HSET', KEYS[1], ARGV[2], progress)
  return progress
end

