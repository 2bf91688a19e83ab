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
	bytesPerCost      = 12
	mostEventsPerCall = 5000
)

// outcomes are a batch's, which each shard raises to what it has found.
type outcomes struct {
	mutex sync.Mutex
	of    []ranking.Outcome
}

func (o *outcomes) raise(events []event, to []ranking.Outcome) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	for i := range events {
		o.of[events[i].number] = max(o.of[events[i].number], to[i])
	}
}

// dedupRun takes a shard's share of a batch through lua/dedup_events.lua. Its first
// call names the pending list in the positions, and its last one may advance them.
// After a crash between the two, the events that got through are read again as repeats.
type dedupRun struct {
	*shardWriter
	moves    []move
	advance  bool
	outcomes *outcomes
	begun    bool
}

// dedupCall is some events, and a plan for them if one has been made.
type dedupCall struct {
	events  []encodedEvent
	last    bool
	planner *dedupPlanner
	planned chan error
}

// run plans each call while Redis runs the one before. They share no bucket, as a rule,
// and otherwise the later one is turned down like any other that has read a bucket too early.
func (r *dedupRun) run(ctx context.Context, bins [][]bin) error {
	if err := r.untilTaken(ctx, func(current *store.View) error { return r.makeRoom(ctx, current, bins) }); err != nil {
		return err
	}
	var planning sync.WaitGroup
	defer planning.Wait()
	unpacked, turn, planners := unpacker{bins: bins}, 0, [2]*dedupPlanner{newDedupPlanner(r.Shard), newDedupPlanner(r.Shard)}
	prepare := func() dedupCall {
		events, current := unpacked.next(mostEventsPerCall+1), r.View()
		count := r.cut(events)
		call := dedupCall{events: slices.Clone(events[:count]), last: count == len(events), planner: planners[turn%2], planned: make(chan error, 1)}
		unpacked.taken, turn = unpacked.taken+count, turn+1
		r.brief(call.planner)
		planning.Go(func() { call.planned <- call.planner.plan(ctx, current, call.events) })
		return call
	}
	for call := prepare(); ; {
		failure := <-call.planned
		if call.last {
			return r.complete(ctx, call, failure)
		}
		next := prepare()
		if err := r.complete(ctx, call, failure); err != nil {
			return err
		}
		call = next
	}
}

// complete sends a planned call. If that fails, it plans the events again, in as many calls as it takes.
func (r *dedupRun) complete(ctx context.Context, call dedupCall, failure error) error {
	planned, count := true, len(call.events)
	for events, done := call.events, false; !done; events, done = events[count:], count == len(events) {
		err := r.untilTaken(ctx, func(current *store.View) error {
			if !planned {
				count = r.cut(events)
				r.brief(call.planner)
				failure = call.planner.plan(ctx, current, events[:count])
			}
			if planned = false; failure == nil {
				failure = r.send(ctx, call.planner, call.last && count == len(events))
			}
			return r.afterCall(ctx, call.planner, failure)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// brief gives a planner what it needs of the run, which goes on changing while it works.
func (r *dedupRun) brief(p *dedupPlanner) {
	for source, size := range r.sizes {
		p.ledgers[source].Size = size
	}
	// An ID that is found may be this very record's, from a batch that an earlier owner
	// broke off. Once a call of this run is in the list, Redis cannot lose that ID unnoticed.
	p.list, p.guardsRepeats = r.list.name, !r.begun
}

func (r *dedupRun) send(ctx context.Context, p *dedupPlanner, last bool) error {
	p.Call, p.Moves, p.Scored = r.list.calls, []store.FieldChange{}, []string{}
	var moved []store.Position
	// In the middle of a batch, the length of the list guards the call.
	if !r.begun || last {
		moved = r.planMoves(&p.dedupPlan, last && r.advance)
	}
	p.call.Arguments[0] = store.ToJSON(&p.dedupPlan)
	reply, err := resultOf(r.Store.Call(ctx, lua.DedupEvents, p.call.Keys, p.call.Arguments...))
	if err != nil {
		return err
	}
	r.begun = true
	for i, position := range moved {
		r.positions[r.moves[i].partition], r.moved[r.moves[i].partition] = position, true
	}
	r.outcomes.raise(p.events, p.outcomes)
	return r.list.add(p.rows, reply[0].(string))
}

var errListFillsRedis = errors.New("Redis is out of memory, of which scoring the pending events will free some") //nolint:staticcheck // Redis is a name.

// afterCall keeps the ledgers' sizes and the budget, and says what untilTaken is to do.
func (w *shardWriter) afterCall(ctx context.Context, p *dedupPlanner, failure error) error {
	switch {
	case failure == nil:
		for i, source := range p.sources {
			p.edits[i].Applied()
			w.sizes[source] = p.ledgers[source].Size
		}
		w.budget = min(w.budget+w.budget/4+1, dedupBudget)
	case errors.Is(failure, ledger.ErrConflict):
		// A smaller call gets through between those of other instances.
		w.budget = max(w.budget/2, 1)
		for _, source := range p.sources {
			if err := p.ledgers[source].LoadSize(ctx); err != nil {
				return err
			}
			if p.ledgers[source].Size.Buckets == 0 {
				return store.ErrRewound
			}
			w.sizes[source] = p.ledgers[source].Size
		}
		return errTryAgain
	case redis.IsOOMError(failure) && w.list.calls > 0:
		return errListFillsRedis
	}
	return failure
}

// makeRoom grows the ledgers before their IDs come, when there are fewer to move.
func (w *shardWriter) makeRoom(ctx context.Context, current *store.View, bins [][]bin) error {
	for source, bins := range bins {
		events := 0
		for _, bin := range bins {
			events += bin.events
		}
		if events > 0 && !w.sizes[source].HasRoomFor(events) {
			ids := w.Ledger(w.Store.Options().Sources[source].Name)
			if err := w.GrowLedger(ctx, current, ids, events); err != nil {
				return err
			}
			w.sizes[source] = ids.Size
		}
	}
	return nil
}

// cut is how many of events go in the next call: at least one, if there is one.
func (w *shardWriter) cut(events []encodedEvent) int {
	sources, left, lastBucket := w.Store.Options().Sources, w.budget, int64(0)
	for i, event := range events {
		// A call ends with a whole bucket, unless that has very many copies.
		bucket := w.sizes[event.source].BucketOf(event.id())
		if left <= 0 && bucket != lastBucket || left <= -dedupBudget/8 || i == mostEventsPerCall {
			return i
		}
		if bucket != lastBucket {
			left, lastBucket = left-bucketCost, bucket
		}
		// An event takes another entry for each further eight filters, and each filter has streaks of its own.
		const leastEntryBytes = 6
		filters := min(len(sources[event.source].Filtered), len(event.bytes)/leastEntryBytes)
		if left -= len(event.bytes)/bytesPerCost + filters/store.FiltersPerEntry*bucketCost; event.raises() {
			left -= (1 + filters) * streakCost
		}
	}
	return len(events)
}

// planMoves names the call in each position, even one whose offset stays, so that
// a later batch is turned down if Redis has lost this one.
func (r *dedupRun) planMoves(plan *dedupPlan, advance bool) (moved []store.Position) {
	for _, move := range r.moves {
		from := r.positions[move.partition]
		to := from
		if list := from.Pending.List; list != plan.List {
			to.Pending = store.Pending{List: plan.List, From: from.Offset}
			if list != "" && !slices.Contains(plan.Scored, list) {
				plan.Scored = append(plan.Scored, list)
			}
		}
		if to.Pending.Call = plan.Call; advance && move.offset > from.Offset {
			to.Offset, to.Epoch = move.offset, move.epoch
		}
		moved = append(moved, to)
		plan.Moves = append(plan.Moves, store.FieldChange{Field: store.PositionField(move.partition), From: from.Encode(), To: to.Encode()})
	}
	return moved
}
