package model

import (
	"fmt"
	"slices"
	"strconv"
	"time"
)

// Board has the words of the configuration file. An empty one is the default.
type Board struct {
	Name string
	// Window is 7d, 24h, hour, day, week, month or all.
	Window string
	// Zone is UTC if nil.
	Zone *time.Location
	// Op is sum, max, min or latest.
	Op string
	// Order is desc or asc.
	Order string
	// Ties is member or first.
	Ties        string
	From, Until time.Time
	Banned      []string
	// Filtered says that the board has a where. It knows nothing of the events that have no entry for it.
	Filtered bool
}

const day = 24 * time.Hour

// window is the unit of the board's periods, and how many of them a key covers.
func (b *Board) window() (unit string, length int) {
	switch b.Window {
	case "hour", "day", "week", "month", "all":
		return b.Window, 1
	}
	last := len(b.Window) - 1
	length, err := strconv.Atoi(b.Window[:last])
	switch {
	case err == nil && b.Window[last] == 'd':
		return "day", length
	case err == nil && b.Window[last] == 'h':
		return "hour", length
	}
	panic("model: unknown window " + b.Window)
}

// Label names the period that holds an instant. The labels of one board sort in
// the order of time.
func (b *Board) Label(at time.Time) string {
	return b.labelAfter(at, 0)
}

// labelAfter names the period some hours or days after the one that holds at.
func (b *Board) labelAfter(at time.Time, later int) string {
	local := at.UTC()
	if b.Zone != nil {
		local = at.In(b.Zone)
	}
	switch unit, _ := b.window(); unit {
	case "hour":
		return at.UTC().Add(time.Duration(later) * time.Hour).Format("2006010215")
	case "day":
		year, month, date := local.Date()
		return time.Date(year, month, date+later, 0, 0, 0, 0, time.UTC).Format("20060102")
	case "week":
		year, week := local.ISOWeek()
		return fmt.Sprintf("%04dW%02d", year, week)
	case "month":
		return local.Format("200601")
	default:
		return "all"
	}
}

// labelsOf names every key that an instant counts on.
func (b *Board) labelsOf(at time.Time) []string {
	_, length := b.window()
	labels := make([]string, length)
	for later := range labels {
		labels[later] = b.labelAfter(at, later)
	}
	return labels
}

func (b *Board) counts(member string, at time.Time) bool {
	early := !b.From.IsZero() && at.UnixMicro() < b.From.UnixMicro()
	late := !b.Until.IsZero() && at.UnixMicro() >= b.Until.UnixMicro()
	return member != "" && !early && !late && !slices.Contains(b.Banned, member)
}

func (b *Board) ascending() bool {
	return b.Order == "asc" || b.Order == "" && b.Op == "min"
}

// span is about the longest time that one key covers.
func (b *Board) span() time.Duration {
	unit, length := b.window()
	if unit != "all" {
		return time.Duration(length) * map[string]time.Duration{"hour": time.Hour, "day": day, "week": 7 * day, "month": 31 * day}[unit]
	}
	from, until := b.From, b.Until
	if from.IsZero() {
		from = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)
	}
	if until.IsZero() {
		until = time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)
	}
	return until.Sub(from)
}

// Score is a member's points, and when the member reached them.
type Score struct {
	Points int64
	// Micros is in Unix microseconds.
	Micros int64
	// onlyZeros says that no amount so far has been anything but 0.
	onlyZeros bool
}

const maxPoints = 1<<53 - 1

// fold combines two scores of one member. Their order does not matter, unless a
// sum reaches its limit and comes back.
func (b *Board) fold(x, y Score) Score {
	var yWins bool
	switch b.Op {
	case "sum", "":
		if !x.onlyZeros && !y.onlyZeros {
			return Score{Points: max(-maxPoints, min(x.Points+y.Points, maxPoints)), Micros: max(x.Micros, y.Micros)}
		}
		// Adding nothing does not change when a member reached the points.
		yWins = x.onlyZeros && (!y.onlyZeros || y.Micros < x.Micros)
	case "max":
		yWins = y.Points > x.Points || y.Points == x.Points && y.Micros < x.Micros
	case "min":
		yWins = y.Points < x.Points || y.Points == x.Points && y.Micros < x.Micros
	case "latest":
		yWins = y.Micros > x.Micros || y.Micros == x.Micros && y.Points > x.Points
	default:
		panic("model: unknown op " + b.Op)
	}
	if yWins {
		return y
	}
	return x
}

func (b *Board) foldInto(scores map[string]Score, member string, score Score) {
	if earlier, ok := scores[member]; ok {
		score = b.fold(earlier, score)
	}
	scores[member] = score
}
