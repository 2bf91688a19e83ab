-- Moves some buckets of a format 1 ledger into the pages of format 2.
--
-- KEYS[1]   the state
-- KEYS[2]   the format 1 ledger
-- KEYS[3..] pages, each with its overflow
-- ARGV[1]   the version of the state that the call was planned from
-- ARGV[2]   the ledger, in JSON, as shared_probe.lua says
-- ARGV[3]   {last, generation} for each run of probes, in JSON
-- ARGV[4]   the probes, end to end
-- ARGV[5..] the fields that they come from
--
-- Reply: {IDs, buckets}, or nil if the version or the ledger's size is another.

local oldKey, version, ledger, runs, probes = KEYS[2], ARGV[1], cjson.decode(ARGV[2]), cjson.decode(ARGV[3]), ARGV[4]

openLedger(ledger)
if call('HGET', KEYS[1], 'stamp') ~= version or not hasPagesFor(ledger) then
  return false
end
needRights('GETRANGE', 'SETRANGE', 'HGET', 'HSET', 'HDEL')

-- Removing them first lets the migration go on in a full Redis. None is left if another instance was first.
if call('HDEL', oldKey, unpack(ARGV, 5)) > 0 then
  local first = 1
  for _, run in ipairs(runs) do
    probe(ledger, probes, first, run.last, {}, run.generation)
    first = run.last + 1
  end
  saveSize(ledger)
end
return {ledger.ids, ledger.buckets}
