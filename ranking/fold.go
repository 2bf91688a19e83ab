package ranking

import "time"

// Outcome is what became of an event. Where its boards differ, the highest holds.
type Outcome uint8

// The outcomes.
const (
	// Passed is an event that every shard had counted before it was read.
	Passed Outcome = iota
	// Duplicate is an event whose ID was counted before.
	Duplicate
	// OutsideCampaign is an event that is dated before a board's from, or at or after its until.
	OutsideCampaign
	// Banned is an event of a member that the board bans.
	Banned
	// Expired is an event whose periods are all past keep.
	Expired
	// Applied is an event that counts.
	Applied
	// TooLate is an event so old that its ID may have been forgotten. It is not counted.
	TooLate
)

// Gate decides which first copies of events count on one board. It is for one goroutine.
type Gate struct {
	board *Board
	// second and period spare the zone lookups of events that are dated close together.
	second int64
	period Period
}

// NewGates has a Gate for each board.
func NewGates(boards []Board) []Gate {
	gates := make([]Gate, len(boards))
	for i := range boards {
		gates[i] = Gate{board: &boards[i], second: -1}
	}
	return gates
}

// Admit gives an entry's period and outcome. Entries dated before oldest have expired.
func (g *Gate) Admit(member []byte, micros int64, oldest Period) (Period, Outcome) {
	at := time.UnixMicro(micros)
	if g.second != at.Unix() {
		g.second, g.period = at.Unix(), g.board.PeriodAt(at)
	}
	switch {
	case !g.board.InCampaign(at):
		return g.period, OutsideCampaign
	case g.board.Banned[string(member)]:
		return g.period, Banned
	case g.period < oldest:
		return g.period, Expired
	default:
		return g.period, Applied
	}
}

// OldestShown is the oldest period whose events are in a window after expired.
func (b *Board) OldestShown(expired Period) Period { return expired + 2 - Period(b.Window.Length) }

// Raise takes a streak's highest count up to a frame's count, and returns the increase.
func Raise(highest *int64, count int64) int64 {
	increase := max(count-*highest, 0)
	*highest += increase
	return increase
}

// Value is a member's points, and when the member reached them.
type Value struct {
	Points int64
	// Micros is in Unix microseconds. On a sum, it is negated while every amount
	// has been 0, so that any other amount's time replaces it.
	Micros int64
}

// ValueOf is what one amount is worth by itself.
func (op Op) ValueOf(amount, micros int64) Value {
	if op == OpSum && amount == 0 {
		micros = -micros
	}
	return Value{Points: amount, Micros: micros}
}

// Fold adds another value of the same member, and reports whether a sum stopped
// at MaxScore. Short of that, the order of folding never shows.
// lua/shared_fold.lua folds the result into what Redis holds in the same way.
func (op Op) Fold(into *Value, other Value) (saturated bool) {
	var replaces bool
	switch op {
	case OpSum:
		total := into.Points + other.Points
		*into = Value{Points: min(max(total, -MaxScore), MaxScore), Micros: max(into.Micros, other.Micros)}
		return into.Points != total
	case OpMax:
		replaces = other.Points > into.Points || other.Points == into.Points && other.Micros < into.Micros
	case OpMin:
		replaces = other.Points < into.Points || other.Points == into.Points && other.Micros < into.Micros
	case OpLatest:
		replaces = other.Micros > into.Micros || other.Micros == into.Micros && other.Points > into.Points
	}
	if replaces {
		*into = other
	}
	return false
}
