package write

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/redis/go-redis/v9"

	"rollrank/lua"
	"rollrank/ranking"
	"rollrank/ranking/ledger"
	"rollrank/ranking/store"
)

// Redis serves nobody else during a call, so a batch is cut into calls by what each
// thing costs it, in about tenths of a microsecond.
const (
	dedupBudget = 15_000
	// bucketCost is for each bucket of the ledger, however many of the call's IDs it has.
	bucketCost = 35
	streakCost = 40
	// bytesPerCost is of the events themselves, which Redis only copies.
	bytesPerCost = 12
	// mostEventsPerCall is more than the budget allows.
	mostEventsPerCall = dedupBudget / 2
)

// outcomes are a batch's, which each shard raises to what it has found.
type outcomes struct {
	mutex sync.Mutex
	of    []ranking.Outcome
}

// dedup takes a shard's share of a batch through lua/dedup_events.lua. Its first
// call names the pending list in the positions, and its last one may advance them.
// After a crash between the two, the events that got through are read again as repeats.
func (w *shardWriter) dedup(ctx context.Context, bins [][]bin, moves []move, advance bool, outcomes *outcomes) error {
	if err := w.untilTaken(ctx, func(current *store.View) error { return w.makeRoom(ctx, current, bins) }); err != nil {
		return err
	}
	unpacked := unpacker{bins: bins}
	for first := true; ; first = false {
		events, count := unpacked.next(mostEventsPerCall+1), 0
		err := w.untilTaken(ctx, func(current *store.View) error {
			count = w.cut(events)
			call := dedupCall{events: events[:count], outcomes: outcomes}
			if last := count == len(events); first || last {
				call.moves, call.advance = moves, last && advance
			}
			return w.attempt(ctx, current, call)
		})
		if unpacked.taken += count; err != nil || count == len(events) {
			return err
		}
	}
}

// makeRoom grows the ledgers before their IDs come, when there are fewer to move.
func (w *shardWriter) makeRoom(ctx context.Context, current *store.View, bins [][]bin) error {
	for source, bins := range bins {
		events := 0
		for _, bin := range bins {
			events += bin.events
		}
		if events > 0 {
			if err := w.GrowLedger(ctx, current, w.ledgers[source], events); err != nil {
				return err
			}
		}
	}
	return nil
}

// cut is how many of events go in the next call: at least one, if there is one.
func (w *shardWriter) cut(events []encodedEvent) int {
	sources, left, lastBucket := w.Store.Options().Sources, w.budget, int64(0)
	for i, event := range events {
		if left <= 0 {
			return i
		}
		source := &sources[event.source]
		if bucket := w.ledgers[event.source].Size.BucketOf(event.id()); bucket != lastBucket {
			left, lastBucket = left-bucketCost, bucket
		}
		// An event takes another entry for each further eight filters, and each filter has streaks of its own.
		const leastEntryBytes = 6
		filters := min(len(source.Filtered), len(event.bytes)/leastEntryBytes)
		if left -= len(event.bytes)/bytesPerCost + filters/store.FiltersPerEntry*bucketCost; event.raises() {
			left -= (1 + filters) * streakCost
		}
	}
	return len(events)
}

type dedupCall struct {
	events []encodedEvent
	// moves are empty in the middle of a batch, where the length of the list guards the call.
	moves    []move
	advance  bool
	outcomes *outcomes
}

var errListFillsRedis = errors.New("Redis is out of memory, of which scoring the pending events will free some") //nolint:staticcheck // Redis is a name.

func (w *shardWriter) attempt(ctx context.Context, current *store.View, call dedupCall) error {
	p := &w.planner
	p.reset(w, current)
	moved := w.planMoves(call)
	err := p.addEvents(ctx, call.events)
	var reply []any
	if err == nil {
		p.call.Arguments[0], p.call.Arguments[1], p.call.Arguments[2] = store.ToJSON(&p.dedupPlan), p.rows, p.streakFields
		reply, err = resultOf(w.Store.Call(ctx, lua.DedupEvents, p.call.Keys, p.call.Arguments...))
	}
	switch {
	case errors.Is(err, ledger.ErrConflict):
		// A smaller call gets through between those of other instances.
		w.budget = max(w.budget/2, 1)
		return w.reloadSizes(ctx)
	case redis.IsOOMError(err) && w.list.calls > 0:
		return errListFillsRedis
	case err != nil:
		return err
	}
	w.budget = min(w.budget+w.budget/4+1, dedupBudget)
	for _, planned := range p.Ledgers {
		planned.Applied()
	}
	for i, move := range call.moves {
		w.positions[move.partition], w.moved[move.partition] = moved[i], true
	}
	call.outcomes.mutex.Lock()
	for i := range p.events {
		outcome := &call.outcomes.of[p.events[i].number]
		*outcome = max(*outcome, p.outcomes[i])
	}
	call.outcomes.mutex.Unlock()
	return w.list.add(p.rows, reply[0].(string))
}

// reloadSizes follows a conflict, which may be with a resize or a rollback.
func (w *shardWriter) reloadSizes(ctx context.Context) error {
	for _, source := range w.planner.sources {
		if err := w.ledgers[source].LoadSize(ctx); err != nil {
			return err
		}
		if w.ledgers[source].Size.Buckets == 0 {
			return store.ErrRewound
		}
	}
	return errTryAgain
}

// planMoves names the call in each position, even one whose offset stays, so that
// a later batch is turned down if Redis has lost this one.
func (w *shardWriter) planMoves(call dedupCall) (moved []store.Position) {
	plan := &w.planner.dedupPlan
	for _, move := range call.moves {
		from := w.positions[move.partition]
		to := from
		if list := from.Pending.List; list != plan.List {
			to.Pending = store.Pending{List: plan.List, From: from.Offset}
			if list != "" && !slices.Contains(plan.Scored, list) {
				plan.Scored = append(plan.Scored, list)
			}
		}
		if to.Pending.Call = plan.Call; call.advance && move.offset > from.Offset {
			to.Offset, to.Epoch = move.offset, move.epoch
		}
		moved = append(moved, to)
		plan.Moves = append(plan.Moves, store.FieldChange{Field: store.PositionField(move.partition), From: from.Encode(), To: to.Encode()})
	}
	return moved
}
