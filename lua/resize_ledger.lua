-- Creates a ledger, or grows or shrinks it by some buckets.
--
-- KEYS[1]   the state
-- KEYS[2..] pages and overflow hashes
-- ARGV[1]   the version of the state that the call was planned from
-- ARGV[2]   the edit, in JSON
-- ARGV[3..] its tokens and bytes
--
-- Reply: 'ok'; 'conflict' if the ledger is not as it was read; nil if the version is another.

local version, edit = ARGV[1], cjson.decode(ARGV[2])

if call('HGET', KEYS[1], 'stamp') ~= version then
  return false
end
if not ledgerIsAsRead(edit) then
  return 'conflict'
end
needRights('SETRANGE', 'HSET', 'HDEL', 'UNLINK')

-- A first write that cannot grow memory lets a ledger shrink, or be migrated, in a full Redis.
call('HDEL', KEYS[1], '')
editLedger(edit)
return 'ok'
