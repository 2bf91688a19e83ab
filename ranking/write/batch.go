package write

import (
	"slices"

	"rollrank/ranking"
	"rollrank/ranking/store"
)

const (
	// mostBatchBytes is about a million plain events. The more that a batch has, the
	// more of them share each bucket of the ledger, and the less each costs Redis.
	mostBatchBytes = 40 << 20
	// mostBatchEntries bounds the sums that one batch can add.
	mostBatchEntries = 1_200_000
	// mostPartitions bounds the positions that a call checks.
	mostPartitions = 500
	// mostBins is over all shards. It keeps a bin small enough to sort in the processor's cache.
	mostBins = 256
)

// Batch is the next events of some partitions. It is for one goroutine at a time.
type Batch struct {
	db    *store.Store
	start store.Positions
	// bins has each shard's events, by source and then by the first bits of their IDs.
	// A source's last bin has the frames that must keep their order.
	bins   [][][]bin
	frames frames
	moves  []move
	// placeOf has the places in moves, and last that of the latest record's partition.
	placeOf map[ranking.Partition]int
	last    int

	events, entries, bytes int
	// mayBeLate says that some event is as old as one whose ID has been forgotten.
	mayBeLate bool
	// shardOf and encoded are working memory of Add.
	shardOf []int
	encoded []byte
}

// move says that the batch has every record of a partition before offset.
type move struct {
	partition ranking.Partition
	// start is where each shard had the partition when reading began.
	start  []store.Position
	offset int64
	epoch  int32
}

// NewBatch starts a batch of the records that follow start, or that follow such a batch.
func NewBatch(db *store.Store, start store.Positions) *Batch {
	return &Batch{db: db, start: start, bins: make([][][]bin, len(db.Shards())), placeOf: map[ranking.Partition]int{}}
}

// Len is the number of events added.
func (b *Batch) Len() int { return b.events }

// Full says that further events belong in the next batch, even those of the same record.
func (b *Batch) Full() bool {
	return b.bytes >= mostBatchBytes || b.entries >= mostBatchEntries || len(b.moves) >= mostPartitions
}

// Advance says that this batch and those before it have every record of a partition before offset.
func (b *Batch) Advance(partition ranking.Partition, offset int64, epoch int32) {
	moved := b.moveOf(partition)
	moved.offset, moved.epoch = offset, epoch
}

func (b *Batch) moveOf(partition ranking.Partition) *move {
	if len(b.moves) == 0 || b.moves[b.last].partition != partition {
		var known bool
		if b.last, known = b.placeOf[partition]; !known {
			b.last, b.placeOf[partition] = len(b.moves), len(b.moves)
			b.moves = append(b.moves, move{partition: partition, start: b.start[partition], offset: -1})
		}
	}
	return &b.moves[b.last]
}

// Add copies in an event of the record at offset. It reports whether the event
// may turn out too late, in which case the caller keeps the record.
func (b *Batch) Add(event *ranking.Event, partition ranking.Partition, offset int64) (mayBeLate bool) {
	start := b.moveOf(partition).start
	b.shardOf = b.shardOf[:0]
	for i := range event.Entries {
		b.shardOf = append(b.shardOf, ranking.ShardOf(event.Entries[i].Scope, event.Entries[i].Member, len(b.bins)))
	}
	for i, shard := range b.shardOf {
		if slices.Index(b.shardOf, shard) < i || start != nil && offset < start[shard].Offset {
			continue
		}
		source := b.db.Shards()[shard].View().Sources[event.Source]
		recordHeld := source != nil && event.Micros <= source.Horizon
		b.encoded = appendEvent(b.encoded[:0], event, b.events, recordHeld)
		for j := i; j < len(b.shardOf); j++ {
			if b.shardOf[j] == shard {
				b.encoded = appendEntry(b.encoded, &event.Entries[j])
			}
		}
		if event.Streak == (ranking.Streak{}) {
			b.put(shard, event, false)
		} else {
			b.putFrame(shard, event, recordHeld)
		}
		mayBeLate = mayBeLate || recordHeld
	}
	b.events, b.entries, b.mayBeLate = b.events+1, b.entries+len(event.Entries), b.mayBeLate || mayBeLate
	return mayBeLate
}

func (b *Batch) putFrame(shard int, event *ranking.Event, mayBeLate bool) {
	if b.frames.streaks == nil {
		b.frames = frames{gates: ranking.NewGates(b.db.Options().Boards), streaks: map[streakOfShard]topFrame{}}
	}
	bytes := b.frames.add(shard, event, mayBeLate, func(keepOrder bool) *byte { return b.put(shard, event, keepOrder) })
	b.bytes += bytes
}

// put adds the encoded event to its bin, and returns its flags there.
func (b *Batch) put(shard int, event *ranking.Event, keepOrder bool) (flags *byte) {
	sources := len(b.db.Options().Sources)
	if b.bins[shard] == nil {
		b.bins[shard] = make([][]bin, sources)
	}
	bins := &b.bins[shard][event.Source]
	if *bins == nil {
		*bins = make([]bin, max(mostBins/len(b.bins)/sources, 1)+1)
	}
	at := len(*bins) - 1
	if !keepOrder {
		at = int(event.ID[0]) * at >> 8
	}
	stored, bytes := (*bins)[at].add(b.encoded)
	b.bytes += bytes
	return &stored[flagsAt]
}
