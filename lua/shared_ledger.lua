-- A source's ledger is a hash table of event IDs, laid out in strings called pages.
-- docs/design.md describes it, and ranking/store/ledger.go names the pages.
--
-- A bucket is 16 entries, with the unused ones zeroed. What does not fit goes to
-- the page's overflow hash. An entry is the last 3 bytes of the ID's address, 7
-- more bytes of its fingerprint, its generation modulo 256, and a byte with a
-- bit for each filter that has taken the ID. That byte is never zero.
--
-- A ledger is given as {source, pages}. pages is first bucket, key, first bucket,
-- key…: KEYS[key] is the page, and the next key is its overflow hash.

local ENTRY_BYTES, BUCKET_BYTES = 12, 192
local SMALL_PAGE, LARGE_PAGE, FIRST_LARGE = 682, 10912, 174592
local UNUSED = string.rep('\0', ENTRY_BYTES)
local call, byte, sub, find = redis.call, string.byte, string.sub, string.find

local function pageBuckets(first)
  return first < FIRST_LARGE and SMALL_PAGE or LARGE_PAGE
end

-- A ledger of n buckets uses those numbered from n to 2n - 1.
local function inUse(first, buckets)
  return first < 2 * buckets and first + pageBuckets(first) > buckets
end

-- openLedger reads the ledger's size from the state, which is KEYS[1]. It fails
-- on a damaged page, so that no later command does.
local function openLedger(ledger)
  local size = call('HMGET', KEYS[1], 'ids:' .. ledger.source, 'buckets:' .. ledger.source)
  ledger.ids, ledger.buckets = tonumber(size[1]) or 0, tonumber(size[2]) or 0
  ledger.keyOf = {}
  for i = 1, #ledger.pages, 2 do
    local first, key = ledger.pages[i], ledger.pages[i + 1]
    ledger.keyOf[first] = key
    if inUse(first, ledger.buckets) then
      if call('STRLEN', KEYS[key]) ~= pageBuckets(first) * BUCKET_BYTES then
        error(KEYS[key] .. ' has been deleted or changed, so repeated events could count again', 0)
      end
      call('HLEN', KEYS[key + 1])
    end
  end
end

local function saveSize(ledger)
  call('HSET', KEYS[1], 'ids:' .. ledger.source, string.format('%.0f', ledger.ids),
    'buckets:' .. ledger.source, string.format('%.0f', ledger.buckets))
end

local function pageOf(ledger, bucket)
  local place = bucket % pageBuckets(bucket)
  return ledger.keyOf[bucket - place], place * BUCKET_BYTES
end

-- takeBuckets returns the entries of each of some buckets of one page, and removes
-- their overflow. As a first write that cannot grow memory, that works on a full Redis.
local function takeBuckets(ledger, first, count)
  local key, offset = pageOf(ledger, first)
  local block = call('GETRANGE', KEYS[key], offset, offset + count * BUCKET_BYTES - 1)
  local buckets, full, free = {}, {}, 0
  for i = 1, count do
    local start, last = (i - 1) * BUCKET_BYTES + 1, i * BUCKET_BYTES
    if free < start then
      free = find(block, UNUSED, start, true) or #block + 1
    end
    if free <= last then
      buckets[i] = sub(block, start, free - 1)
    else
      full[#full + 1] = first + i - 1
      buckets[i] = sub(block, start, last) .. (call('HGET', KEYS[key + 1], first + i - 1) or '')
    end
  end
  call('HDEL', KEYS[key + 1], '', unpack(full))
  return buckets
end

local function putBuckets(ledger, first, buckets)
  local key, offset = pageOf(ledger, first)
  local pieces, padding = {}, {}
  for i, entries in ipairs(buckets) do
    if #entries > BUCKET_BYTES then
      call('HSET', KEYS[key + 1], first + i - 1, sub(entries, BUCKET_BYTES + 1))
      entries = sub(entries, 1, BUCKET_BYTES)
    end
    padding[#entries] = padding[#entries] or string.rep('\0', BUCKET_BYTES - #entries)
    pieces[2 * i - 1], pieces[2 * i] = entries, padding[#entries]
  end
  call('SETRANGE', KEYS[key], offset, table.concat(pieces))
end

