package ranking

import "github.com/zeebo/xxh3"

// Source is one space of event IDs, fed by some topics.
type Source struct {
	Name   string
	Topics []string
	// Filtered names the boards that take its events by a where of their own.
	Filtered []string
}

// Fingerprint stands for an event ID or a streak key in Redis. The ledger keeps
// 88 of its bits, so a new ID has one chance in 10^17 of matching any of 800 million.
type Fingerprint [12]byte

// FingerprintOf is part of the stored format, as are the bytes passed to it.
func FingerprintOf(identity []byte) Fingerprint {
	sum := xxh3.Hash128(identity).Bytes()
	return Fingerprint(sum[:12])
}

// Event is one gift or score, ready to be counted.
type Event struct {
	// Source indexes Options.Sources.
	Source int
	ID     Fingerprint
	// Micros is the event's own time in Unix microseconds, never negative.
	Micros int64
	// Streak is zero unless the event is a frame of a running total.
	Streak  Streak
	Entries []Entry
}

// Streak places a frame in a combo gift.
type Streak struct {
	Key Fingerprint
	// Count is the running total, from 0 to MaxScore.
	Count int64
}

// Entry is what an event brings to one board.
type Entry struct {
	// Board indexes Options.Boards.
	Board int
	// Scope is empty on an unscoped board. A batch copies Scope and Member.
	Scope, Member []byte
	// Amount is in minor units, within ±MaxScore.
	Amount int64
	// PerIncrease makes Amount the price of each step by which Streak.Count
	// exceeds the highest count so far. Amount × Count is within ±MaxScore.
	PerIncrease bool
}
