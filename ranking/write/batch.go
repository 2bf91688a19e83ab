package write

import (
	"encoding/binary"
	"maps"
	"slices"
	"time"

	"rollrank/ranking"
	"rollrank/ranking/store"
)

// Outcome is what became of an event. Where its shards differ, the highest holds.
type Outcome uint8

// The outcomes.
const (
	// Passed is an event that every shard had counted before the batch began.
	Passed Outcome = iota
	// Excluded is an event that campaigns and bans keep off all of its boards.
	Excluded
	// Expired is an event whose periods are all past keep.
	Expired
	// Applied is an event that is now on its boards.
	Applied
	// Duplicate is an event whose ID was counted before.
	Duplicate
	// TooLate is an event so old that its ID may have been forgotten. It is not counted.
	TooLate
)

// Outcomes has one Outcome for each event of a batch, in the order of Add.
type Outcomes []Outcome

// Batch gathers events for one Write. The wider it is, the fewer times each
// member is written. It is for one goroutine at a time.
type Batch struct {
	store *store.Store
	// read is where every partition will be once this batch and those before it are written.
	read store.Positions
	// from and to have only the partitions that this batch moves.
	from, to store.Positions
	parts    []part
	events   int
	bytes    int
	scratch  []byte
	// sameSecond spares the zone lookups of events that are dated close together.
	sameSecond []periodOfSecond
}

type periodOfSecond struct {
	second int64
	period ranking.Period
}

// part is the share of a batch that goes to one shard. Its large slices hold no
// pointers, so the garbage collector does not walk them.
type part struct {
	events  []event
	entries []entry
	streaks []ranking.Streak
	slots   []slot
	areas   []area
	slotOf  map[string]int32
	areaOf  map[area]int32
}

type event struct {
	id ranking.Fingerprint
	// number is the event's place in Outcomes.
	number int32
	micros int64
	// firstEntry runs to the next event's.
	firstEntry int32
	// streak indexes part.streaks, or is noStreak.
	streak int32
	source uint8
	// kept says that the caller holds the record, and so can dead-letter it.
	kept bool
}

const noStreak = -1

type entry struct {
	amount      int64
	slot        int32
	period      ranking.Period
	perIncrease bool
}

// slot is one member in one area.
type slot struct {
	member string
	area   int32
}

// area is one scope of one board.
type area struct {
	board int
	scope string
}

// What a batch counts against its size for each thing that it holds, with its share of planning.
const (
	eventBytes  = 56
	entryBytes  = 24
	streakBytes = 24
	nameBytes   = 110
)

// NewBatch starts a batch of the records that follow positions.
func NewBatch(s *store.Store, positions store.Positions) *Batch {
	return newBatch(s, maps.Clone(positions))
}

func newBatch(s *store.Store, read store.Positions) *Batch {
	batch := &Batch{
		store: s, read: read, from: store.Positions{}, to: store.Positions{},
		parts: make([]part, len(s.Shards())), sameSecond: make([]periodOfSecond, len(s.Options().Boards)),
	}
	for i := range batch.parts {
		batch.parts[i] = part{slotOf: map[string]int32{}, areaOf: map[area]int32{}}
	}
	for i := range batch.sameSecond {
		batch.sameSecond[i].second = -1
	}
	return batch
}

// Next starts the batch that follows this one, which may be being written but takes no more events.
// It has room for the growth that a backlog brings, which spares copying, within about bytes.
func (b *Batch) Next(bytes int) *Batch {
	const mostGrowth = 6
	next, growth := newBatch(b.store, b.read), min(mostGrowth, float64(bytes)/float64(b.bytes+1))
	for i := range next.parts {
		next.parts[i].events = make([]event, 0, int(growth*float64(len(b.parts[i].events))))
		next.parts[i].entries = make([]entry, 0, int(growth*float64(len(b.parts[i].entries))))
	}
	return next
}

// Len is the number of events added.
func (b *Batch) Len() int { return b.events }

// Bytes is about how much memory the batch takes.
func (b *Batch) Bytes() int { return b.bytes }

// Moved is where the partitions that the batch moves will be once it is written.
func (b *Batch) Moved() store.Positions { return b.to }

// Advance says that the batch has every record of a partition before offset.
// It comes after the Adds of those records.
func (b *Batch) Advance(partition ranking.Partition, offset int64, epoch int32) {
	if b.from[partition] == nil {
		b.from[partition] = b.read[partition]
	}
	moved := slices.Clone(b.read[partition])
	for i := range moved {
		if moved[i].Offset < offset {
			moved[i].Offset, moved[i].Epoch = offset, epoch
		}
	}
	b.read[partition], b.to[partition] = moved, moved
}

// Add copies in an event of the record at offset. It reports whether the event
// may turn out TooLate, in which case the caller keeps the record.
func (b *Batch) Add(added *ranking.Event, partition ranking.Partition, offset int64) (mayBeLate bool) {
	var counted []store.Position
	if len(b.parts) > 1 {
		counted = b.read[partition]
	}
	at := time.UnixMicro(added.Micros)
	for i := range added.Entries {
		from := &added.Entries[i]
		shard := ranking.ShardOf(from.Scope, from.Member, len(b.parts))
		if counted != nil && offset < counted[shard].Offset {
			continue
		}
		part := &b.parts[shard]
		if last := len(part.events) - 1; last < 0 || int(part.events[last].number) != b.events {
			mayBeLate = b.addEvent(shard, added) || mayBeLate
		}
		// An excluded event still takes its ID, so that a copy with another date does not count.
		if b.store.Options().Boards[from.Board].InCampaign(at) && !b.store.Bans().Has(from.Board, from.Member) {
			part.entries = append(part.entries, entry{
				amount: from.Amount, slot: b.slotFor(part, from), period: b.periodAt(from.Board, at), perIncrease: from.PerIncrease,
			})
			b.bytes += entryBytes
		}
	}
	b.events++
	return mayBeLate
}

func (b *Batch) addEvent(shard int, added *ranking.Event) (mayBeLate bool) {
	part, source := &b.parts[shard], b.store.Shards()[shard].View().Sources[added.Source]
	stored := event{
		id: added.ID, number: int32(b.events), micros: added.Micros, firstEntry: int32(len(part.entries)),
		streak: noStreak, source: uint8(added.Source), kept: source != nil && added.Micros <= source.Horizon,
	}
	if added.Streak != (ranking.Streak{}) {
		stored.streak = int32(len(part.streaks))
		part.streaks = append(part.streaks, added.Streak)
		b.bytes += streakBytes
	}
	part.events = append(part.events, stored)
	b.bytes += eventBytes
	return stored.kept
}

func (b *Batch) periodAt(board int, at time.Time) ranking.Period {
	known := &b.sameSecond[board]
	if known.second != at.Unix() {
		*known = periodOfSecond{second: at.Unix(), period: b.store.Options().Boards[board].PeriodAt(at)}
	}
	return known.period
}

func (b *Batch) slotFor(part *part, from *ranking.Entry) int32 {
	name := binary.AppendUvarint(binary.AppendUvarint(b.scratch[:0], uint64(from.Board)), uint64(len(from.Scope)))
	name = append(append(name, from.Scope...), from.Member...)
	b.scratch = name
	if number, ok := part.slotOf[string(name)]; ok {
		return number
	}
	key, memberAt := string(name), len(name)-len(from.Member)
	within := area{board: from.Board, scope: key[memberAt-len(from.Scope) : memberAt]}
	areaNumber, ok := part.areaOf[within]
	if !ok {
		areaNumber = int32(len(part.areas))
		part.areaOf[within], part.areas = areaNumber, append(part.areas, within)
		b.bytes += nameBytes
	}
	number := int32(len(part.slots))
	part.slotOf[key], part.slots = number, append(part.slots, slot{member: key[memberAt:], area: areaNumber})
	b.bytes += nameBytes + len(key)
	return number
}

func (p *part) entriesOf(event int32) []entry {
	if int(event)+1 < len(p.events) {
		return p.entries[p.events[event].firstEntry:p.events[event+1].firstEntry]
	}
	return p.entries[p.events[event].firstEntry:]
}

func (p *part) boardOf(slot int32) int { return p.areas[p.slots[slot].area].board }
