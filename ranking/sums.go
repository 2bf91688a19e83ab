package ranking

import (
	"cmp"
	"slices"
)

// Sums folds one board's amounts by scope, member and period, so its memory
// follows the members and not the events. It is for one goroutine.
type Sums struct {
	op              Op
	scopes, members names
	cells           []Cell
	// lastCell has each member's latest cell, and earlierCells the others.
	lastCell     []int32
	earlierCells map[cellKey]int32
	// Saturations counts the additions that stopped at MaxScore.
	Saturations int
}

// Cell is what one member of one scope has in one period.
type Cell struct {
	Value
	cellKey
}

type cellKey struct {
	// Member is the same number for the same name in the same scope.
	Member int32
	Period Period
}

// NewSums starts empty.
func NewSums(op Op) *Sums { return &Sums{op: op, earlierCells: map[cellKey]int32{}} }

// Add folds in one amount.
func (s *Sums) Add(scope, member []byte, period Period, amount, micros int64) {
	key := cellKey{Member: s.members.number(s.scopes.number(0, scope), member), Period: period}
	at := int32(len(s.cells))
	if int(key.Member) == len(s.lastCell) {
		s.lastCell = append(s.lastCell, at)
	} else if last := s.lastCell[key.Member]; s.cells[last].Period == period {
		at = last
	} else {
		if earlier, ok := s.earlierCells[key]; ok {
			at = earlier
		}
		s.earlierCells[s.cells[last].cellKey], s.lastCell[key.Member] = last, at
	}
	if value := s.op.ValueOf(amount, micros); int(at) == len(s.cells) {
		s.cells = append(s.cells, Cell{Value: value, cellKey: key})
	} else if s.op.Fold(&s.cells[at].Value, value) {
		s.Saturations++
	}
}

// Len is the number of cells.
func (s *Sums) Len() int { return len(s.cells) }

// Bytes is about how much memory the sums take.
func (s *Sums) Bytes() int {
	const cellBytes, mapEntryBytes = 24, 24
	return s.scopes.bytes() + s.members.bytes() + cellBytes*cap(s.cells) + 4*cap(s.lastCell) + mapEntryBytes*len(s.earlierCells)
}

// ScopeOf is the same number for the members of one scope.
func (s *Sums) ScopeOf(member int32) int32 { return s.members.entries[member].group }

// ScopeName names a member's scope.
func (s *Sums) ScopeName(member int32) []byte { return s.scopes.at(s.ScopeOf(member)) }

// MemberName names a member.
func (s *Sums) MemberName(member int32) []byte { return s.members.at(member) }

// Sorted ends the adding. It returns the cells by scope, member and period, with
// scopes and members in the order in which they first came. The progress stored
// with a pending list counts cells in this order, so it is stored format.
func (s *Sums) Sorted() []Cell {
	// Counting gives each member its run of places, in time that grows with the cells.
	places := s.lastCell
	clear(places)
	scopeStarts := make([]int32, len(s.scopes.entries)+1)
	for _, cell := range s.cells {
		places[cell.Member]++
		scopeStarts[s.ScopeOf(cell.Member)+1]++
	}
	for scope := range s.scopes.entries {
		scopeStarts[scope+1] += scopeStarts[scope]
	}
	for member, cells := range places {
		next := &scopeStarts[s.ScopeOf(int32(member))]
		places[member], *next = *next, *next+cells
	}
	sorted := make([]Cell, len(s.cells))
	for _, cell := range s.cells {
		sorted[places[cell.Member]] = cell
		places[cell.Member]++
	}
	for start := int32(0); int(start) < len(sorted); {
		end := places[sorted[start].Member]
		slices.SortFunc(sorted[start:end], func(a, b Cell) int { return cmp.Compare(a.Period, b.Period) })
		start = end
	}
	s.cells, s.lastCell, s.earlierCells, s.members.slots = sorted, nil, nil, nil
	return sorted
}
