package faults

import (
	"math/rand/v2"
	"strconv"
	"time"
)

// gift is a record's value.
type gift struct {
	ID     string `json:"id"`
	At     int64  `json:"at"`
	Anchor string `json:"anchor"`
	User   string `json:"user"`
	Room   string `json:"room"`
	Value  int64  `json:"value"`
	Count  int64  `json:"count,omitempty"`

	source    source
	partition int32
}

const (
	anchorCount = 150
	userCount   = 1500
	roomCount   = 12
	// lateness is how far back gifts are dated. It is below dedupWindow, so that none is too late.
	lateness = 20 * time.Hour
)

// load draws gifts whose boards are the same in whatever order the partitions are read.
type load struct {
	random     *rand.Rand
	partitions map[source]int32
	drawn      int
	// recent has the gifts that may be repeated.
	recent []gift
}

// stopRepeating keeps the gifts so far from coming again.
func (l *load) stopRepeating() { l.recent = nil }

func (l *load) pick(prefix string, count int) string {
	return prefix + strconv.Itoa(l.random.IntN(count))
}

func (l *load) date(now time.Time) int64 {
	return now.UnixMilli() - l.random.Int64N(lateness.Milliseconds())
}

func (l *load) anyPartition(source source) int32 { return l.random.Int32N(l.partitions[source]) }

func (l *load) fresh(source source, now time.Time) gift {
	l.drawn++
	return gift{
		ID: "e" + strconv.Itoa(l.drawn), At: l.date(now), Value: 1 + l.random.Int64N(20),
		Anchor: l.pick("a", anchorCount), User: l.pick("u", userCount), Room: l.pick("r", roomCount),
		source: source, partition: l.anyPartition(source),
	}
}

// draw gives at least count records: gifts, repeats of three kinds, refunds and combos.
func (l *load) draw(count int, now time.Time) (drawn []gift) {
	const mostRecent = 5000
	l.recent = l.recent[max(len(l.recent)-mostRecent, 0):]
	for len(drawn) < count {
		switch roll := l.random.IntN(100); {
		case roll < 12 && len(l.recent) > 0:
			repeat := l.recent[l.random.IntN(len(l.recent))]
			if roll < 4 {
				// Only behind the first copy in its partition is it certain to be the second.
				repeat.At = l.date(now)
			} else if roll < 8 {
				repeat.partition = l.anyPartition(gifts)
			}
			drawn = append(drawn, repeat)
		case roll >= 96 && l.partitions[combos] > 0:
			drawn = append(drawn, l.combo(now)...)
		default:
			fresh := l.fresh(gifts, now)
			if roll == 50 {
				fresh.Value = -fresh.Value
			}
			drawn, l.recent = append(drawn, fresh), append(l.recent, fresh)
		}
	}
	return drawn
}

// combo is frames that are repeated, out of order and scattered. They share a
// date, since which of them brings an increase depends on the order of reading.
func (l *load) combo(now time.Time) []gift {
	frames := make([]gift, 2+l.random.IntN(5))
	frame := l.fresh(combos, now)
	for i := range frames {
		frame.Count, frame.partition = 1+l.random.Int64N(8), l.anyPartition(combos)
		frames[i] = frame
	}
	return frames
}
