package main

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"
)

// traffic describes a series of events. Equal values give the same events.
type traffic struct {
	events  int
	members int
	// Members follow Zipf's law (s = 1), unless uniform. hotShare goes to the first one besides.
	uniform  bool
	hotShare float64
	// repeats is the share of events that copy an earlier one.
	repeats float64
	// age is how far back the events begin. Zero is the start of today.
	age time.Duration
	// utc makes today UTC's, for the events and for the boards.
	utc     bool
	format  format
	unkeyed bool
	seed    uint64
	// again is the same events on a topic of their own.
	again bool
}

// gift holds no pointers, so that the collector passes over millions of them.
type gift struct {
	id              uuid.UUID
	millis          int64
	anchor, user    int32
	price, quantity int32
	// A frame of a streak has the running total in quantity.
	streak int32
	// like is a message that the nested format's filter drops.
	like bool
}

var prices = []int32{1, 1, 1, 1, 5, 5, 10, 10, 30, 99}

// generate dates the events evenly, up to now.
func (tr traffic) generate(now time.Time) []gift {
	random := rand.New(rand.NewPCG(tr.seed, 0x726f6c6c))
	pick := tr.memberPicker(random)
	if tr.utc {
		now = now.UTC()
	}
	start := time.Date(now.Year(), now.Month(), now.Day(), 0, 0, 0, 0, now.Location())
	if tr.age > 0 {
		start = now.Add(-tr.age)
	}
	// Many streaks run at once, so that the frames of one are apart.
	var running [500]gift

	gifts := make([]gift, tr.events)
	for i := range gifts {
		if i > 0 && random.Float64() < tr.repeats {
			gifts[i] = gifts[i-1-repeatDistance(random, i)]
			continue
		}
		g := gift{anchor: pick(), user: pick(), price: prices[random.IntN(len(prices))], quantity: 1 + random.Int32N(5)}
		if random.Float64() < tr.hotShare {
			g.anchor = 0
		}
		switch tr.format {
		case nestedFormat:
			g.like = random.IntN(10) == 0
		case streakFormat:
			g = nextFrame(&running[random.IntN(len(running))], g, int32(i), random)
		}
		g.id = randomUUID(random)
		g.millis = start.UnixMilli() + now.Sub(start).Milliseconds()*int64(i)/int64(tr.events)
		gifts[i] = g
	}
	return gifts
}

// repeatDistance is short half of the time, as for a producer's retry.
func repeatDistance(random *rand.Rand, earlier int) int {
	if random.IntN(2) == 0 {
		earlier = min(earlier, 100)
	}
	return random.IntN(earlier)
}

// nextFrame continues a streak, or else begins one with fresh.
func nextFrame(last *gift, fresh gift, number int32, random *rand.Rand) gift {
	// A streak of n frames ends with a chance of 1 in 10-n, which makes 1 to 9 equally likely.
	if last.quantity == 0 || random.Int32N(10-last.quantity) == 0 {
		*last = fresh
		last.streak, last.quantity = number, 0
	}
	last.quantity++
	return *last
}

func (tr traffic) memberPicker(random *rand.Rand) func() int32 {
	if tr.uniform {
		return func() int32 { return random.Int32N(int32(tr.members)) }
	}
	// rand.Zipf needs s > 1.
	cumulative, total := make([]float64, tr.members), 0.0
	for rank := range cumulative {
		total += 1 / float64(rank+1)
		cumulative[rank] = total
	}
	return func() int32 {
		rank, _ := slices.BinarySearch(cumulative, random.Float64()*total)
		return int32(rank)
	}
}

func randomUUID(random *rand.Rand) (id uuid.UUID) {
	binary.BigEndian.PutUint64(id[:8], random.Uint64())
	binary.BigEndian.PutUint64(id[8:], random.Uint64())
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
	return id
}

func (g *gift) anchorID() string { return strconv.Itoa(10_000_000 + int(g.anchor)) }
func (g *gift) userID() string   { return strconv.Itoa(500_000_000 + int(g.user)) }
func (g *gift) streakID() string { return strconv.Itoa(1_000_000_000 + int(g.streak)) }
func (g *gift) value() int64     { return int64(g.price) * int64(g.quantity) }

// Each streamer has a room.
func (g *gift) roomID() string { return strconv.Itoa(7_000_000 + int(g.anchor)) }
