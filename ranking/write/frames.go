package write

import (
	"github.com/zeebo/xxh3"

	"rollrank/ranking"
)

// frames lets most frames of a batch be deduplicated in the order of their IDs.
//
// Which frame brings an increase matters only if the frames differ in a member, a
// price, a period or a campaign. Among those that do not, the one with the highest
// count brings all of it, and the others none, in whatever order they come. From the
// first frame that differs, a streak keeps its order of arrival.
type frames struct {
	gates   []ranking.Gate
	streaks map[streakOfShard]topFrame
	encoded []byte
}

type streakOfShard struct {
	key           ranking.Fingerprint
	shard, source uint8
}

// topFrame is the one of a streak's like frames that brings their increase.
type topFrame struct {
	// flags are in its bin, and nil once the streak keeps its order.
	flags         *byte
	likeness      uint64
	count, micros int64
}

// streakBytes is about what frames holds for each streak.
const streakBytes = 80

// likenessOf is the same for frames whose increases count the same.
func (f *frames) likenessOf(event *ranking.Event) uint64 {
	f.encoded = f.encoded[:0]
	for i := range event.Entries {
		entry := &event.Entries[i]
		period, outcome := f.gates[entry.Board].Admit(entry.Member, event.Micros, ranking.BeforeAllPeriods)
		f.encoded = appendNumbers(appendEntry(f.encoded, entry), int64(period), int64(outcome))
	}
	return xxh3.Hash(f.encoded)
}

// add puts a frame in a bin with put, and returns the memory that it took here.
func (f *frames) add(shard int, event *ranking.Event, put func(keepOrder bool) (flags *byte)) (bytes int) {
	streak := streakOfShard{key: event.Streak.Key, shard: uint8(shard), source: uint8(event.Source)}
	added := topFrame{likeness: f.likenessOf(event), count: event.Streak.Count, micros: event.Micros}
	top, known := f.streaks[streak]
	alike := top.flags != nil && top.likeness == added.likeness
	switch {
	case !known:
		added.flags, bytes = put(false), streakBytes
	case alike && added.count <= top.count:
		*put(false) |= bringsNoIncrease
		return 0
	case alike && added.micros >= top.micros:
		// The latest increase sets the tie time, so an earlier date would show.
		*top.flags |= bringsNoIncrease
		added.flags = put(false)
	default:
		put(true)
	}
	f.streaks[streak] = added
	return bytes
}
