package store

import (
	"encoding/binary"
	"maps"
	"slices"
	"time"

	"rollrank/ranking"
)

// Filter is the bit with which the ledger notes the IDs that a board with a where
// has taken. The zero Filter is the one that all other boards share.
type Filter struct {
	Number int `json:"number"`
	// Since is the filter's first generation. IDs first seen before it are repeats for this filter.
	Since int `json:"since"`
}

// FiltersPerEntry is how many fit an entry's byte. Each further group takes another entry.
const FiltersPerEntry = 8

// Group says which of an ID's entries has the filter's bit.
func (f Filter) Group() int { return f.Number / FiltersPerEntry }

// Bit is the filter's within its group.
func (f Filter) Bit() byte { return 1 << (f.Number % FiltersPerEntry) }

// IDOf is what the ledger holds an event's ID as, for the filter's group.
func (f Filter) IDOf(id ranking.Fingerprint) ranking.Fingerprint {
	if f.Group() == 0 {
		return id
	}
	return ranking.FingerprintOf(append(id[:], byte(f.Group())))
}

// StreakOf stands for a streak as far as this filter has taken its frames.
func (f Filter) StreakOf(streak ranking.Fingerprint) ranking.Fingerprint {
	return ranking.FingerprintOf(binary.AppendUvarint(append(streak[:], byte(f.Number)), uint64(f.Since)))
}

// lackingFilter names the listed boards that have a where and no Filter yet.
func (s *SourceState) lackingFilter(boards []string, listed map[string]*BoardState) []string {
	return slices.DeleteFunc(slices.Clone(boards), func(board string) bool {
		_, has := s.Filters[board]
		return has || listed[board] == nil
	})
}

// addFilters gives each board a Filter. On a ledger in use they start with a new
// generation, since nothing says which of the IDs so far the boards have counted.
func (s *SourceState) addFilters(boards []string, inUse bool, now time.Time) {
	if len(boards) == 0 {
		return
	}
	since := 0
	if inUse {
		since = s.Generation + 1
		if s.CanCloseGeneration() {
			s.CloseGeneration(now)
		}
	}
	if s.Filters == nil {
		s.Filters = map[string]Filter{}
	}
	taken, number := slices.Collect(maps.Values(s.Filters)), 0
	for _, board := range boards {
		for number++; slices.ContainsFunc(taken, func(filter Filter) bool { return filter.Number == number }); {
			number++
		}
		s.Filters[board] = Filter{Number: number, Since: since}
	}
}
