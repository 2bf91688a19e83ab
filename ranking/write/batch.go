package write

import (
	"slices"

	"rollrank/ranking"
	"rollrank/ranking/store"
)

// Redis serves nobody else during a call, so a batch is full when its share on any
// shard would take about 2 ms. These are the costs, in half microseconds. They also
// keep every list of a call far below the length that Lua can unpack.
const (
	dedupBudget = 4000
	probeCost   = 4
	streakCost  = 2
	entryCost   = 1
	// bytesPerCost is of members and scopes, which Redis only copies.
	bytesPerCost = 64
)

const (
	// mostBatchBytes bounds a batch on many shards.
	mostBatchBytes = 4 << 20
	// mostPartitions bounds the positions that a call checks.
	mostPartitions = 250
)

// Batch is the next events of some partitions, in their order. It goes to each
// shard as one call, and is for one goroutine at a time.
type Batch struct {
	db    *store.Store
	start store.Positions
	// filtered says, by source and board, whether the board has a where.
	filtered [][]bool
	parts    []part
	moves    []move
	events   int
	bytes    int
	full     bool
	// mayBeLate says that some event is no later than IDs that have been forgotten.
	mayBeLate bool
}

// move says that the batch has every record of a partition before offset.
type move struct {
	partition ranking.Partition
	// start is where each shard had the partition when reading began.
	start  []store.Position
	offset int64
	epoch  int32
}

// part is the share of a batch that goes to one shard.
type part struct {
	events  []event
	entries []entry
	names   []byte
	cost    int
}

type event struct {
	id     ranking.Fingerprint
	streak ranking.Streak
	micros int64
	// number is the event's place in the batch's outcomes.
	number               int32
	firstEntry, endEntry int32
	source               uint8
	// kept says that the caller holds the record, and so can dead-letter it.
	kept bool
}

type entry struct {
	amount int64
	// The scope is in names from scopeAt to memberAt, and the member from there to end.
	scopeAt, memberAt, end int32
	board                  uint8
	perIncrease            bool
}

// NewBatch starts the first batch of the records that follow start.
func NewBatch(db *store.Store, start store.Positions) *Batch {
	options := db.Options()
	filtered := make([][]bool, len(options.Sources))
	for i, source := range options.Sources {
		for _, board := range options.Boards {
			filtered[i] = append(filtered[i], slices.Contains(source.Filtered, board.Name))
		}
	}
	return &Batch{db: db, start: start, filtered: filtered, parts: make([]part, len(db.Shards()))}
}

// Next starts the batch that follows this one, with room for as many events.
func (b *Batch) Next() *Batch {
	next := &Batch{db: b.db, start: b.start, filtered: b.filtered, parts: make([]part, len(b.parts))}
	for i, before := range b.parts {
		next.parts[i] = part{
			events: make([]event, 0, len(before.events)), entries: make([]entry, 0, len(before.entries)),
			names: make([]byte, 0, len(before.names)*9/8),
		}
	}
	return next
}

// Len is the number of events added.
func (b *Batch) Len() int { return b.events }

// Bytes is about how much memory the batch takes.
func (b *Batch) Bytes() int { return b.bytes }

// Full says that further events belong in the next batch, even those of the same record.
func (b *Batch) Full() bool {
	return b.full || b.bytes >= mostBatchBytes || len(b.moves) >= mostPartitions
}

// Advance says that this batch and those before it have every record of a partition before offset.
func (b *Batch) Advance(partition ranking.Partition, offset int64, epoch int32) {
	moved := b.moveOf(partition)
	moved.offset, moved.epoch = offset, epoch
}

func (b *Batch) moveOf(partition ranking.Partition) *move {
	for i := len(b.moves) - 1; i >= 0; i-- {
		if b.moves[i].partition == partition {
			return &b.moves[i]
		}
	}
	b.moves = append(b.moves, move{partition: partition, start: b.start[partition], offset: -1})
	return &b.moves[len(b.moves)-1]
}

// Add copies in an event of the record at offset. It reports whether the event
// may turn out too late, in which case the caller keeps the record.
func (b *Batch) Add(added *ranking.Event, partition ranking.Partition, offset int64) (mayBeLate bool) {
	const entryBytes = 24
	start := b.moveOf(partition).start
	for i := range added.Entries {
		from := &added.Entries[i]
		shard := ranking.ShardOf(from.Scope, from.Member, len(b.parts))
		if start != nil && offset < start[shard].Offset {
			continue
		}
		part := &b.parts[shard]
		if last := len(part.events) - 1; last < 0 || int(part.events[last].number) != b.events {
			mayBeLate = b.addEvent(shard, added) || mayBeLate
		} else {
			part.cost += entryCost
		}
		if b.filtered[added.Source][from.Board] && added.Streak != (ranking.Streak{}) {
			part.cost += streakCost
		}
		scopeAt, nameBytes := len(part.names), len(from.Scope)+len(from.Member)
		part.names = append(append(part.names, from.Scope...), from.Member...)
		part.entries = append(part.entries, entry{
			amount: from.Amount, board: uint8(from.Board), perIncrease: from.PerIncrease,
			scopeAt: int32(scopeAt), memberAt: int32(scopeAt + len(from.Scope)), end: int32(len(part.names)),
		})
		part.events[len(part.events)-1].endEntry++
		part.cost, b.bytes = part.cost+nameBytes/bytesPerCost, b.bytes+entryBytes+nameBytes
		b.full = b.full || part.cost >= dedupBudget
	}
	b.events++
	b.mayBeLate = b.mayBeLate || mayBeLate
	return mayBeLate
}

func (b *Batch) addEvent(shard int, added *ranking.Event) (mayBeLate bool) {
	const eventBytes = 64
	part, source := &b.parts[shard], b.db.Shards()[shard].View().Sources[added.Source]
	mayBeLate = source != nil && added.Micros <= source.Horizon
	part.events = append(part.events, event{
		id: added.ID, streak: added.Streak, micros: added.Micros, number: int32(b.events),
		firstEntry: int32(len(part.entries)), endEntry: int32(len(part.entries)), source: uint8(added.Source), kept: mayBeLate,
	})
	part.cost, b.bytes = part.cost+probeCost, b.bytes+eventBytes
	if added.Streak != (ranking.Streak{}) {
		part.cost += streakCost
	}
	return mayBeLate
}
