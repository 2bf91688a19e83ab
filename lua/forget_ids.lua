-- One call of the job that takes forgotten generations out of a ledger.
--
-- KEYS[2..] pages and overflow hashes
-- ARGV[5]   the place that the call reaches: the next bucket, or 'done'
-- ARGV[6]   the edit, in JSON
-- ARGV[7..] its tokens and bytes
--
-- It replies 'conflict' if the ledger is not as it was read. Growing moves entries to
-- the last buckets, and the ledger does not shrink meanwhile, so none gets behind the job.

local place, edit = ARGV[5], cjson.decode(ARGV[6])

if not ledgerIsAsRead(edit) then
  return 'conflict'
end
needRights('SETRANGE', 'HSET', 'HDEL')

-- A first write that cannot grow memory lets the job go on in a full Redis.
call('HDEL', KEYS[1], '')
editLedger(edit)
return reach(place)
