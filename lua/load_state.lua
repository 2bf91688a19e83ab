-- Reads Redis's clock, and the state if it has changed.
--
-- KEYS[1]  the state
-- ARGV[1]  the version that the caller has
--
-- Reply: seconds, microseconds, version, format, document. The version is empty if
-- there is no state; the last two are empty unless the version is another.

local stateKey, known = KEYS[1], ARGV[1]

local now = redis.call('TIME')
local version = redis.call('HMGET', stateKey, 'stamp')[1] or ''
local state = version ~= known and redis.call('HMGET', stateKey, 'format', 'document') or {}
return {now[1], now[2], version, state[1] or '', state[2] or ''}
