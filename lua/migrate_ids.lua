-- Moves some buckets of a format 1 ledger into the pages of format 2.
--
-- KEYS[1]   the state
-- KEYS[2]   the format 1 ledger
-- KEYS[3..] pages and overflow hashes
-- ARGV[1]   the version of the state that the call was planned from
-- ARGV[2]   the edit, in JSON
-- ARGV[3]   the fields that its IDs come from, in JSON
-- ARGV[4..] its tokens and bytes
--
-- Reply: 'ok'; 'conflict' if the ledger is not as it was read; nil if the version is another.

local oldKey, version, edit, fields = KEYS[2], ARGV[1], cjson.decode(ARGV[2]), cjson.decode(ARGV[3])

if call('HGET', KEYS[1], 'stamp') ~= version then
  return false
end
if not ledgerIsAsRead(edit) then
  return 'conflict'
end
needRights('SETRANGE', 'HSET', 'HDEL')

-- Removing them first lets the migration go on in a full Redis.
call('HDEL', oldKey, unpack(fields))
editLedger(edit)
return 'ok'
