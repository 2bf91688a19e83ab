// Package ranking says what a board is: its periods, its events, how they fold
// into scores, and the keys that hold them. It does no I/O.
package ranking

import (
	"math"
	"time"
)

// MaxScore is the largest magnitude that a Redis score holds exactly.
const MaxScore = 1<<53 - 1

// KeepForever is the Keep of a board whose periods are never removed.
const KeepForever = time.Duration(math.MaxInt64)

// Op says how a member's amounts fold into a score.
type Op string

// The ops.
const (
	OpSum    Op = "sum"
	OpMax    Op = "max"
	OpMin    Op = "min"
	OpLatest Op = "latest"
)

// Order says which end of a board is rank 1.
type Order string

// The orders.
const (
	OrderDesc Order = "desc"
	OrderAsc  Order = "asc"
)

// Ties says how members with equal points are ordered.
type Ties string

// The tie rules.
const (
	TiesMember Ties = "member"
	TiesFirst  Ties = "first"
)

// Strategy says how a rolling board's windows are kept up.
type Strategy string

// The strategies. A calendar board is a fanout over one period.
const (
	StrategyFanout      Strategy = "fanout"
	StrategyIncremental Strategy = "incremental"
)

// AutoStrategy is the strategy that suits a window.
func AutoStrategy(window Window) Strategy {
	const longestFanout = 7
	if window.Length > longestFanout {
		return StrategyIncremental
	}
	return StrategyFanout
}

// Board is one leaderboard, with every default already filled in.
type Board struct {
	Name     string
	Window   Window
	Zone     *time.Location
	Strategy Strategy
	Op       Op
	Order    Order
	Ties     Ties
	Decimals int
	Scoped   bool
	// From and Until bound a campaign. A zero time leaves that side open.
	From, Until time.Time
	Banned      map[string]bool
	Keep        time.Duration
}

// InCampaign reports whether an event dated at counts on the board.
func (b *Board) InCampaign(at time.Time) bool {
	return (b.From.IsZero() || !at.Before(b.From)) && (b.Until.IsZero() || at.Before(b.Until))
}

// Timed reports whether folding needs the time of each member's score, which
// then lives in a hash beside each sorted set.
func (b *Board) Timed() bool {
	return b.Op == OpLatest || b.Ties == TiesFirst
}

// KeysPerSet is 2 where each set has a hash of times beside it.
func (b *Board) KeysPerSet() int {
	if b.Timed() {
		return 2
	}
	return 1
}
