package write

import (
	"rollrank/ranking"
	"rollrank/ranking/store"
)

// Redis serves nobody else during a call, so a batch is cut into calls by what
// each thing costs it, in units of about one microsecond. The budget also keeps
// every list of a call far below the length that Lua can unpack.
const (
	callBudget = 2000
	eventCost  = 2
	frameCost  = 2
	scoreCost  = 3
	setCost    = 6
)

// reach estimates how many sets a slot or an area touches in one call.
type reach struct {
	call        int32
	first, last ranking.Period
	sets        int32
}

// extend takes in an entry, and returns how many more sets that makes.
func (r *reach) extend(call int32, board *ranking.Board, state *store.BoardState, period ranking.Period, own int32) int32 {
	if r.call != call {
		*r = reach{call: call, first: period, last: period, sets: own}
		return own
	}
	r.first, r.last = min(r.first, period), max(r.last, period)
	more := min(own, state.SetsOf(board, r.first, r.last)-r.sets)
	r.sets += more
	return more
}

// cutter walks a part's events in the order of writing and says where each call ends.
type cutter struct {
	part   *part
	boards []ranking.Board
	calls  int32
	slots  []reach
	areas  []reach
	// fetched keeps the compiler from dropping the loads of prefetch.
	fetched int64
}

func newCutter(part *part, boards []ranking.Board) *cutter {
	return &cutter{part: part, boards: boards, slots: make([]reach, len(part.slots)), areas: make([]reach, len(part.areas))}
}

// prefetch loads events that grouping has left scattered through memory. In
// loops this tight, the processor waits for many of them at once.
func (c *cutter) prefetch(events []int32, task task) {
	var sum int64
	for _, event := range events {
		sum += int64(c.part.events[event].id[0]) + int64(c.part.events[event].source)
	}
	if task != lookUp {
		for _, event := range events {
			for _, entry := range c.part.entriesOf(event) {
				sum += entry.amount + int64(entry.period)
			}
		}
	}
	c.fetched = sum
}

// cut is how many of events go in the next call: at least one, if there is one.
func (c *cutter) cut(current *store.View, events []int32, task task) int {
	c.calls++
	events = events[:min(len(events), callBudget/eventCost)]
	c.prefetch(events, task)
	if task == lookUp {
		return len(events)
	}
	cost, firstWrites := 0, 0
	for i, event := range events {
		writes := 0
		cost += eventCost
		if c.part.events[event].streak != noStreak {
			cost += frameCost
		}
		for _, entry := range c.part.entriesOf(event) {
			area := c.part.slots[entry.slot].area
			number := c.part.areas[area].board
			board, state := &c.boards[number], current.Boards[number]
			if state == nil {
				continue
			}
			own := state.SetsOf(board, entry.period, entry.period)
			scores := c.slots[entry.slot].extend(c.calls, board, state, entry.period, own)
			sets := c.areas[area].extend(c.calls, board, state, entry.period, own)
			writes += board.KeysPerSet() * int(scores*scoreCost+sets*setCost)
		}
		// One old event on a long window can be over budget by itself. The
		// events that share its writes are nearly free, and so go with it.
		switch {
		case i == 0 && writes > callBudget/2:
			firstWrites = writes
		case firstWrites > 0 && writes > 0 && firstWrites+cost+writes > callBudget:
			return i
		default:
			cost += writes
		}
		if cost >= callBudget {
			return i + 1
		}
	}
	return len(events)
}
