-- Valid arguments after the key, for each command that counting needs.
local SAMPLE_CALLS = {
  GETRANGE = {0, 0}, SETRANGE = {0, ''}, RPUSH = {''}, LRANGE = {0, 0}, LLEN = {}, UNLINK = {},
  HGET = {''}, HSET = {'', ''}, HDEL = {''}, HLEN = {}, HKEYS = {}, HSCAN = {0}, ZADD = {0, ''},
}

-- Redis checks a script's commands one by one, and keeps the writes before one that it refuses.
local function refusedAmong(commands)
  local refused = {}
  for _, command in ipairs(commands) do
    if redis.acl_check_cmd and not redis.acl_check_cmd(command, KEYS[1], unpack(SAMPLE_CALLS[command])) then
      refused[#refused + 1] = command
    end
  end
  return refused
end

local function needRights(...)
  local refused = refusedAmong({...})
  if #refused > 0 then
    error('this Redis user may not run ' .. table.concat(refused, ', '), 0)
  end
end

