-- Names the commands that counting needs and this Redis user may not run.
--
-- KEYS[1]  the state
--
-- Reply: {command, ...}

local commands = {}
for command in pairs(SAMPLE_CALLS) do
  commands[#commands + 1] = command
end
table.sort(commands)
return refusedAmong(commands)
