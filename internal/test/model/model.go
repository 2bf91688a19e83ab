// Package model says what the boards must hold: the events, read once, without
// repeated IDs, folded by event time. It shares no code with the service, so
// that tests can hold one against the other.
package model

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// Event is one gift or score.
type Event struct {
	// Source names the space of IDs and streak keys.
	Source, ID string
	Time       time.Time
	// Streak is nil unless the event is a frame of a running total.
	Streak  *Streak
	Entries []Entry
}

// Streak places a frame in a combo gift. With an empty Key it is a gift on its own.
type Streak struct {
	Key   string
	Count int64
}

// Entry is what an event brings to one board.
type Entry struct {
	// Scope is empty on an unscoped board.
	Board, Scope, Member string
	// Amount is in minor units.
	Amount int64
	// PerIncrease multiplies Amount by the frame's increase.
	PerIncrease bool
}

// Model holds the events added so far. It is for one goroutine.
type Model struct {
	boards map[string]*Board
	// shared is what the boards without a where have read, and own is what each of the others has.
	shared  *memory
	own     map[string]*memory
	periods map[Key]*period
}

type memory struct {
	seen    map[identity]struct{}
	highest map[identity]int64
}

func newMemory() *memory {
	return &memory{seen: map[identity]struct{}{}, highest: map[identity]int64{}}
}

type identity struct {
	source, name string
	count        int64
}

// period is the events of one hour, day, week or month, folded.
type period struct {
	// labels are those of the keys that cover it.
	labels []string
	scores map[string]Score
}

// Key identifies a sorted set.
type Key struct {
	Board, Scope, Label string
}

// String is the key's name in Redis, less any hash tag.
func (k Key) String() string {
	if k.Scope == "" {
		return k.Board + ":" + k.Label
	}
	return k.Board + ":" + k.Scope + ":" + k.Label
}

// New is a model of empty boards.
func New(boards ...Board) *Model {
	m := &Model{boards: map[string]*Board{}, shared: newMemory(), own: map[string]*memory{}, periods: map[Key]*period{}}
	for _, board := range boards {
		m.boards[board.Name] = &board
		if board.Filtered {
			m.own[board.Name] = newMemory()
		}
	}
	return m
}

// Add counts an event, and returns false if it is a repeat on all of its boards. Add events
// in the order of their arrival, which decides the first copy and a streak's increases.
func (m *Model) Add(event Event) (counted bool) {
	sharedIncrease, sharedFirst := m.shared.read(event)
	counted = sharedFirst && len(event.Entries) == 0
	for _, entry := range event.Entries {
		board, increase, first := m.boards[entry.Board], sharedIncrease, sharedFirst
		if board.Filtered {
			increase, first = m.own[entry.Board].read(event)
		}
		if counted = counted || first; !first || !board.counts(entry.Member, event.Time) {
			continue
		}
		if entry.PerIncrease {
			entry.Amount *= increase
		}
		key := Key{Board: entry.Board, Scope: entry.Scope, Label: board.Label(event.Time)}
		if m.periods[key] == nil {
			m.periods[key] = &period{labels: board.labelsOf(event.Time), scores: map[string]Score{}}
		}
		board.foldInto(m.periods[key].scores, entry.Member, Score{Points: entry.Amount, Micros: event.Time.UnixMicro(), onlyZeros: entry.Amount == 0})
	}
	return counted
}

func (m *memory) read(event Event) (increase int64, first bool) {
	id := identity{source: event.Source, name: event.ID}
	if event.Streak != nil {
		id.count = event.Streak.Count
	}
	if _, repeat := m.seen[id]; repeat {
		return 0, false
	}
	m.seen[id] = struct{}{}
	return m.advanceStreak(event), true
}

func (m *memory) advanceStreak(event Event) (increase int64) {
	switch {
	case event.Streak == nil:
		return 0
	case event.Streak.Key == "":
		return event.Streak.Count
	}
	key := identity{source: event.Source, name: event.Streak.Key}
	increase = max(0, event.Streak.Count-m.highest[key])
	m.highest[key] += increase
	return increase
}

// Set is what one key holds. Its members are folded only when asked for, since
// a 365-day board has that many keys for each day's events.
type Set struct {
	board   *Board
	periods []*period
}

// Sets has every key that some event counts on.
func (m *Model) Sets() map[Key]Set {
	sets := map[Key]Set{}
	for key, period := range m.periods {
		for _, key.Label = range period.labels {
			sets[key] = Set{board: m.boards[key.Board], periods: append(sets[key].periods, period)}
		}
	}
	return sets
}

// Set is the key that covers the period of an instant. It may be empty.
func (m *Model) Set(board, scope string, at time.Time) Set {
	set := m.Sets()[Key{Board: board, Scope: scope, Label: m.boards[board].Label(at)}]
	set.board = m.boards[board]
	return set
}

// Scores has each member's score.
func (s Set) Scores() map[string]Score {
	scores := map[string]Score{}
	for _, period := range s.periods {
		for member, score := range period.scores {
			s.board.foldInto(scores, member, score)
		}
	}
	return scores
}

// Standing is one line of a ranking.
type Standing struct {
	Member string
	Score
}

// Ranking lists the members from rank 1. It tells tie times apart to the
// microsecond, which a score with very many points has no room for.
func (s Set) Ranking() []Standing {
	var ranking []Standing
	for member, score := range s.Scores() {
		ranking = append(ranking, Standing{Member: member, Score: score})
	}
	direction := -1
	if s.board.ascending() {
		direction = 1
	}
	slices.SortFunc(ranking, func(x, y Standing) int {
		first := 0
		if s.board.Ties == "first" {
			first = cmp.Compare(x.Micros, y.Micros)
		}
		return cmp.Or(direction*cmp.Compare(x.Points, y.Points), first, direction*strings.Compare(x.Member, y.Member))
	})
	return ranking
}
