-- A probe asks a ledger which filters have not yet taken an ID. It is 13 bytes: a
-- group of eight filters, a bit for each of them that wants the event, the ID's
-- address, and 7 more bytes of its fingerprint. An event's first probe is of group 0.
--
-- A ledger to probe also has:
--   planned, slack  its pages cover the probes at planned to planned + slack buckets
--   generation      the present one
--   filters         {group, bit, since}: a filter has taken every ID of a generation before since

local PROBE_BYTES = 13

local function hasPagesFor(ledger)
  return ledger.buckets > 0 and ledger.buckets >= ledger.planned and ledger.buckets <= ledger.planned + ledger.slack
end

-- The demo's Redis has no bit library.
local function hasBit(mask, bit)
  return mask % (2 * bit) >= bit
end

local function without(mask, others)
  if mask == others then
    return 0
  end
  local left, bit = 0, 1
  while bit <= mask do
    if hasBit(mask, bit) and not hasBit(others, bit) then
      left = left + bit
    end
    bit = 2 * bit
  end
  return left
end

-- probe sets untaken[n] for probes first to last. Given a generation, it also
-- records each ID that a filter now takes.
local function probe(ledger, probes, first, last, untaken, generation)
  local buckets, keyOf, ids, present = ledger.buckets, ledger.keyOf, ledger.ids, ledger.generation
  local _, bits = math.frexp(buckets)
  local span, keys, endings = 2 ^ (33 - bits), KEYS, {}
  -- The oldest generation that has the present event's ID.
  local firstSeen
  for n = first, last do
    local at = (n - 1) * PROBE_BYTES
    local group, wanted, a, b, c, d = byte(probes, at + 1, at + 6)
    local address = 4294967296 + a * 16777216 + b * 65536 + c * 256 + d
    local bucket = address / span
    if bucket < buckets then
      bucket = 2 * bucket
    end
    bucket = bucket - bucket % 1
    local place = bucket % (bucket < FIRST_LARGE and SMALL_PAGE or LARGE_PAGE)
    local key, offset = keyOf[bucket - place], place * BUCKET_BYTES
    local entries, overflow = call('GETRANGE', keys[key], offset, offset + BUCKET_BYTES - 1), nil
    local free = find(entries, UNUSED, 1, true)
    if not free then
      overflow = call('HGET', keys[key + 1], bucket)
      entries = overflow and entries .. overflow or entries
    end

    local id, left = sub(probes, at + 4, at + PROBE_BYTES), wanted
    if group == 0 then
      firstSeen = nil
    end
    local found = find(entries, id, 1, true)
    while found do
      if found % ENTRY_BYTES == 1 then
        local tag, taken = byte(entries, found + ENTRY_BYTES - 2, found + ENTRY_BYTES - 1)
        left = without(left, taken)
        if group == 0 and ledger.filters[1] then
          firstSeen = math.min(firstSeen or present, present - (present - tag) % 256)
        end
      end
      found = (left > 0 or firstSeen) and find(entries, id, found + 1, true)
    end
    if firstSeen and left > 0 then
      for _, filter in ipairs(ledger.filters) do
        if filter.group == group and firstSeen < filter.since then
          left = without(left, filter.bit)
        end
      end
    end

    untaken[n] = left
    if left > 0 and generation then
      local ending = endings[wanted]
      if not ending then
        ending = string.char(generation % 256, wanted)
        endings[wanted] = ending
      end
      if free then
        call('SETRANGE', keys[key], offset + free - 1, id .. ending)
      else
        call('HSET', keys[key + 1], bucket, (overflow or '') .. id .. ending)
      end
      ids = ids + 1
    end
  end
  ledger.ids = ids
end

