package write

import (
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"

	"rollrank/ranking"
)

// firstCopies lists the events whose ID has not come earlier in the part, and
// marks the others. Grouping reorders events, so Redis could not tell which was first.
func (p *part) firstCopies(outcomes Outcomes) []int32 {
	firsts := make([]int32, 0, len(p.events))
	// Fingerprints are uniform already, so they index an open table as they are.
	seen := make([]int32, 2<<bits.Len(uint(len(p.events))))
	mask := uint32(len(seen) - 1)
	for i := range p.events {
		event := &p.events[i]
		at := binary.LittleEndian.Uint32(event.id[8:]) & mask
		for seen[at] != 0 && (p.events[seen[at]-1].id != event.id || p.events[seen[at]-1].source != event.source) {
			at = (at + 1) & mask
		}
		if seen[at] != 0 {
			outcomes[i] = Duplicate
			continue
		}
		seen[at] = int32(i) + 1
		firsts = append(firsts, int32(i))
	}
	return firsts
}

// groupByMember orders events so that a member's are together, in their order of
// arrival, and so are a scope's members. An event stays whole, so only one board
// can be grouped by: the one on which that saves the most writes.
func (p *part) groupByMember(events []int32, boards []ranking.Board) []int32 {
	if len(p.slots) == 0 {
		return events
	}
	lead := p.leadBoard(boards)
	// Events on no board go with slot 0.
	slotOf := make([]int32, len(events))
	sizes := make([]int32, len(p.slots))
	for i, event := range events {
		for j, entry := range p.entriesOf(event) {
			if j == 0 || p.boardOf(entry.slot) == lead {
				slotOf[i] = entry.slot
			}
		}
		sizes[slotOf[i]]++
	}
	slots := make([]int32, 0, len(p.slots))
	for slot, size := range sizes {
		if size > 0 {
			slots = append(slots, int32(slot))
		}
	}
	slices.SortFunc(slots, func(a, b int32) int {
		return cmp.Or(cmp.Compare(p.slots[a].area, p.slots[b].area), cmp.Compare(sizes[b], sizes[a]), cmp.Compare(a, b))
	})
	next, filled := sizes, int32(0)
	for _, slot := range slots {
		next[slot], filled = filled, filled+sizes[slot]
	}
	return scatter(events, slotOf, next)
}

// scatter puts each event at the next place of its group.
func scatter(events, groupOf, next []int32) []int32 {
	grouped := make([]int32, len(events))
	for i, event := range events {
		grouped[next[groupOf[i]]] = event
		next[groupOf[i]]++
	}
	return grouped
}

func (p *part) leadBoard(boards []ranking.Board) int {
	if len(boards) == 1 {
		return 0
	}
	repeats := make([]int, len(boards))
	for _, entry := range p.entries {
		repeats[p.boardOf(entry.slot)]++
	}
	for slot := range p.slots {
		repeats[p.boardOf(int32(slot))]--
	}
	lead, mostSaved := 0, 0
	for i := range boards {
		if saved := repeats[i] * usualWrites(&boards[i]); saved > mostSaved {
			lead, mostSaved = i, saved
		}
	}
	return lead
}

// usualWrites is how many keys an event dated now is written to.
func usualWrites(b *ranking.Board) int {
	writes := b.Window.Length
	if b.Strategy == ranking.StrategyIncremental {
		writes = 3
	}
	return writes * b.KeysPerSet()
}
