-- Reads a board's size and which server process holds it. A scan's cursor means
-- nothing to another process, so an export compares these before and after.
--
-- KEYS[1]  the sorted set
--
-- Reply: {size of the set, the server's run ID or '' where it is not told}
local told, info = pcall(redis.call, 'INFO', 'server')
return {redis.call('ZCARD', KEYS[1]), told and string.match(info, 'run_id:(%w+)') or ''}
