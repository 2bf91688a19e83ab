-- The service reads a ledger's buckets and works out each change itself, as
-- ranking/ledger says. An edit names keys and arguments by number:
--   source         whose ledger it is. Its size is in the state, which is KEYS[1]
--   leastBuckets, mostBuckets  the sizes at which the edit holds
--   buckets        the size that it leaves, if it resizes
--   ids            how many IDs it adds
--   guards         key, offset, argument…: the token that each bucket must still have
--   writes         key, offset, argument…
--   overflows      key, field, argument…, where an empty argument removes the field
--   pages          key, length before, length after…, for a resize

local TOKEN_BYTES = 8
local call = redis.call

local function ledgerIsAsRead(edit)
  local size = call('HMGET', KEYS[1], 'ids:' .. edit.source, 'buckets:' .. edit.source)
  local buckets, guards, overflows, pages = tonumber(size[2]) or 0, edit.guards, edit.overflows, edit.pages
  edit.total = (tonumber(size[1]) or 0) + edit.ids
  if buckets < edit.leastBuckets or buckets > edit.mostBuckets then
    return false
  end
  for i = 1, #guards, 3 do
    local offset = guards[i + 1]
    if call('GETRANGE', KEYS[guards[i]], offset, offset + TOKEN_BYTES - 1) ~= ARGV[guards[i + 2]] then
      return false
    end
  end
  -- A key of the wrong type has to fail the call now, and not between its writes.
  for i = 1, #overflows, 3 do
    if overflows[i] ~= overflows[i - 3] then
      call('HLEN', KEYS[overflows[i]])
    end
  end
  for i = 1, #pages, 3 do
    if pages[i + 1] > 0 and call('GETRANGE', KEYS[pages[i]], pages[i + 1] - 1, pages[i + 1]) == '' then
      error(KEYS[pages[i]] .. ' has been deleted or changed, so repeated events could count again', 0)
    end
  end
  return true
end

local function editLedger(edit)
  local writes, overflows, pages = edit.writes, edit.overflows, edit.pages
  for i = 1, #pages, 3 do
    if pages[i + 1] ~= pages[i + 2] then
      call('UNLINK', KEYS[pages[i]])
      if pages[i + 2] > 0 then
        call('SETRANGE', KEYS[pages[i]], pages[i + 2] - 1, '\0')
      end
    end
  end
  for i = 1, #writes, 3 do
    call('SETRANGE', KEYS[writes[i]], writes[i + 1], ARGV[writes[i + 2]])
  end
  for i = 1, #overflows, 3 do
    local value = ARGV[overflows[i + 2]]
    if value == '' then
      call('HDEL', KEYS[overflows[i]], overflows[i + 1])
    else
      call('HSET', KEYS[overflows[i]], overflows[i + 1], value)
    end
  end
  if edit.ids ~= 0 then
    call('HSET', KEYS[1], 'ids:' .. edit.source, string.format('%.0f', edit.total))
  end
  if edit.buckets then
    call('HSET', KEYS[1], 'buckets:' .. edit.source, edit.buckets)
  end
end

