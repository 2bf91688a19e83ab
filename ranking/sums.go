package ranking

import (
	"bytes"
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

// Sorted ends the adding. It returns the cells by scope, member and period. The progress
// stored with a pending list counts cells in this order, so it is stored format.
func (s *Sums) Sorted() []Cell {
	members, places := s.sortedMembers(), s.lastCell
	clear(places)
	for _, cell := range s.cells {
		places[cell.Member]++
	}
	filled := int32(0)
	for _, member := range members {
		places[member], filled = filled, filled+places[member]
	}
	sorted := make([]Cell, len(s.cells))
	for _, cell := range s.cells {
		sorted[places[cell.Member]] = cell
		places[cell.Member]++
	}
	start := int32(0)
	for _, member := range members {
		slices.SortFunc(sorted[start:places[member]], func(a, b Cell) int { return cmp.Compare(a.Period, b.Period) })
		start = places[member]
	}
	s.cells, s.lastCell, s.earlierCells = sorted, nil, nil
	return sorted
}

// sortedMembers has the scopes in the order in which they first came. Within one, members
// go by the points of their latest cell and then by name, both descending. That is near
// to their order in a sorted set, where Redis then finds each next to the one before.
func (s *Sums) sortedMembers() []int32 {
	s.members.slots = nil
	ends := make([]int32, len(s.scopes.entries)+1)
	for _, entry := range s.members.entries {
		ends[entry.group+1]++
	}
	for scope := range s.scopes.entries {
		ends[scope+1] += ends[scope]
	}
	members := make([]int32, len(s.members.entries))
	for member, entry := range s.members.entries {
		members[ends[entry.group]] = int32(member)
		ends[entry.group]++
	}
	start := int32(0)
	for _, end := range ends[:len(s.scopes.entries)] {
		slices.SortFunc(members[start:end], func(a, b int32) int {
			if order := cmp.Compare(s.cells[s.lastCell[b]].Points, s.cells[s.lastCell[a]].Points); order != 0 {
				return order
			}
			return bytes.Compare(s.members.at(b), s.members.at(a))
		})
		start = end
	}
	return members
}
