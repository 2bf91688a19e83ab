package write

import (
	"encoding/binary"
	"slices"

	"rollrank/ranking"
)

// bin is some events of one source, encoded so that a million take 40 MB.
type bin struct {
	// chunks double in size up to a limit, so that a bin never copies and wastes little.
	chunks [][]byte
	events int
}

const largestChunk = 16 << 10

// add returns its copy of an encoded event, and the memory that it took.
func (b *bin) add(encoded []byte) (stored []byte, bytes int) {
	last, needed := len(b.chunks)-1, binary.MaxVarintLen32+len(encoded)
	if last < 0 || len(b.chunks[last])+needed > cap(b.chunks[last]) {
		if bytes = needed; last >= 0 {
			bytes = max(bytes, min(2*cap(b.chunks[last]), largestChunk))
		}
		b.chunks, last = append(b.chunks, make([]byte, 0, bytes)), last+1
	}
	b.chunks[last] = append(binary.AppendVarint(b.chunks[last], int64(len(encoded))), encoded...)
	b.events++
	return b.chunks[last][len(b.chunks[last])-len(encoded):], bytes
}

// The flags of an encoded event, which follow its ID.
const (
	hasRecord = 1 << iota
	isFrame
	bringsNoIncrease

	flagsAt = len(ranking.Fingerprint{})
)

func appendEvent(to []byte, event *ranking.Event, number int, recordHeld bool) []byte {
	flags := byte(0)
	if recordHeld {
		flags = hasRecord
	}
	if event.Streak != (ranking.Streak{}) {
		flags |= isFrame
	}
	to = binary.LittleEndian.AppendUint64(append(append(to, event.ID[:]...), flags), uint64(event.Micros))
	if to = binary.AppendVarint(to, int64(number)); flags&isFrame == 0 {
		return to
	}
	return binary.AppendVarint(append(to, event.Streak.Key[:]...), event.Streak.Count)
}

func appendEntry(to []byte, entry *ranking.Entry) []byte {
	perIncrease := byte(0)
	if entry.PerIncrease {
		perIncrease = 1
	}
	to = appendNumbers(append(to, perIncrease, byte(entry.Board)), entry.Amount, int64(len(entry.Scope)), int64(len(entry.Member)))
	return append(append(to, entry.Scope...), entry.Member...)
}

// event is one of a batch, as decoded for its call.
type event struct {
	ranking.Event
	// number is the event's place in the batch's outcomes.
	number int
	// recordHeld says that the caller holds the record, and so can dead-letter it.
	recordHeld bool
	// raises says that Streak holds, and that the frame may bring an increase.
	raises bool
}

// encodedEvent is one in its bin.
type encodedEvent struct {
	source int
	bytes  []byte
}

func (e encodedEvent) id() ranking.Fingerprint { return ranking.Fingerprint(e.bytes) }

func (e encodedEvent) raises() bool { return e.bytes[flagsAt]&(isFrame|bringsNoIncrease) == isFrame }

// decode appends the event's entries to entries.
func (e *event) decode(encoded encodedEvent, entries *[]ranking.Entry) {
	read := cursor{rest: encoded.bytes}
	e.Source, e.ID = encoded.source, ranking.Fingerprint(read.bytes(len(e.ID)))
	flags := read.bytes(1)[0]
	e.Micros, e.number = int64(binary.LittleEndian.Uint64(read.bytes(8))), int(read.number())
	if e.recordHeld, e.raises = flags&hasRecord != 0, encoded.raises(); flags&isFrame != 0 {
		e.Streak = ranking.Streak{Key: ranking.Fingerprint(read.bytes(len(e.ID))), Count: read.number()}
	}
	first := len(*entries)
	for len(read.rest) > 0 {
		entry := ranking.Entry{PerIncrease: read.bytes(1)[0] == 1, Board: int(read.bytes(1)[0]), Amount: read.number()}
		if entry.PerIncrease && !e.raises {
			entry.Amount, entry.PerIncrease = 0, false
		}
		scopeBytes, memberBytes := int(read.number()), int(read.number())
		entry.Scope, entry.Member = read.bytes(scopeBytes), read.bytes(memberBytes)
		*entries = append(*entries, entry)
	}
	e.Entries = (*entries)[first:]
}

// eventsPerSort bounds the memory of sorting, where many copies of few IDs fill one bin.
const eventsPerSort = 50_000

// unpacker takes a shard's events out of its bins, which frees them as it goes.
type unpacker struct {
	bins   [][]bin
	source int

	// events are unpacked, and those before taken are done with.
	events []encodedEvent
	taken  int
	// unsorted and order are working memory.
	unsorted []encodedEvent
	order    []uint64
}

// next returns the events that are not yet taken: least or more, or all that are left.
func (u *unpacker) next(least int) []encodedEvent {
	for len(u.events)-u.taken < least && u.source < len(u.bins) {
		switch bins := u.bins[u.source]; {
		case len(bins) == 0:
			u.source++
		case len(bins[0].chunks) == 0:
			u.bins[u.source] = bins[1:]
		default:
			u.events, u.taken = slices.Delete(u.events, 0, u.taken), 0
			u.unpack(&bins[0], len(bins) == 1)
		}
	}
	return u.events[u.taken:]
}

// unpack orders events by ID, as the ledger is. Copies of one keep their order.
func (u *unpacker) unpack(from *bin, keepOrder bool) {
	u.unsorted, u.order = u.unsorted[:0], u.order[:0]
	for ; len(from.chunks) > 0 && len(u.order) < eventsPerSort; from.chunks[0], from.chunks = nil, from.chunks[1:] {
		for read := (cursor{rest: from.chunks[0]}); len(read.rest) > 0; {
			encoded := read.bytes(int(read.number()))
			u.order = append(u.order, uint64(binary.BigEndian.Uint32(encoded))<<32|uint64(len(u.unsorted)))
			u.unsorted = append(u.unsorted, encodedEvent{source: u.source, bytes: encoded})
		}
	}
	if !keepOrder {
		slices.Sort(u.order)
	}
	for _, packed := range u.order {
		u.events = append(u.events, u.unsorted[uint32(packed)])
	}
}
