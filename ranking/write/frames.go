package write

import (
	"strconv"

	"github.com/zeebo/xxh3"

	"rollrank/ranking"
)

// frames lets most frames of a batch be deduplicated in the order of their IDs.
//
// Which frame brings an increase matters only if the frames differ in a member, a
// price, a period or a campaign. Among those that do not, the one with the highest
// count brings all of it, and those with lower counts none, in whatever order they come. From the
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

// topFrame has the highest count among a streak's frames so far, and brings their increase.
type topFrame struct {
	// flags are in its bin, and nil once the streak keeps its order.
	flags         *byte
	likeness      uint64
	count, micros int64
}

// streakBytes is about what frames holds for each streak.
const streakBytes = 80

// likenessOf is equal for frames with the same boards, members, prices, periods and campaigns.
func (f *frames) likenessOf(event *ranking.Event, mayBeLate bool) uint64 {
	f.encoded = strconv.AppendBool(f.encoded[:0], mayBeLate)
	for i := range event.Entries {
		entry := &event.Entries[i]
		period, outcome := f.gates[entry.Board].Admit(entry.Member, event.Micros, ranking.BeforeAllPeriods)
		f.encoded = appendNumbers(appendEntry(f.encoded, entry), int64(period), int64(outcome))
	}
	return xxh3.Hash(f.encoded)
}

// add puts a frame in a bin with put, and returns the memory that it took here.
func (f *frames) add(shard int, event *ranking.Event, mayBeLate bool, put func(keepOrder bool) (flags *byte)) (bytes int) {
	streak := streakOfShard{key: event.Streak.Key, shard: uint8(shard), source: uint8(event.Source)}
	added := topFrame{likeness: f.likenessOf(event, mayBeLate), count: event.Streak.Count, micros: event.Micros}
	top, known := f.streaks[streak]
	alike := top.flags != nil && top.likeness == added.likeness
	switch {
	case !known:
		added.flags, bytes = put(false), streakBytes
	case alike && added.count == top.count:
		// Neither may rely on the other, since a replay can meet them the other way round.
		put(true)
		return 0
	case alike && added.count < top.count:
		*put(false) |= bringsNoIncrease
		return 0
	case alike && added.micros >= top.micros:
		// With ties: first, the latest increase sets the time, so the top frame must also be the latest.
		*top.flags |= bringsNoIncrease
		added.flags = put(false)
	default:
		put(true)
	}
	f.streaks[streak] = added
	return bytes
}
