package ranking

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rollrank/internal/backoff"
)

// Write counts a batch and then moves its partitions. It waits out a failing
// Redis until ctx ends. If any event is TooLate, the partitions move only after
// onLate has dealt with those events.
//
// After any error the caller reloads its positions and reads on from them. Calls
// that got through stay: their events are recognised as duplicates.
func (s *Store) Write(ctx context.Context, batch *Batch, onLate func(Outcomes) error) (Outcomes, error) {
	writers := make([]*writer, len(s.shards))
	err := s.eachShard(ctx, func(ctx context.Context, shard *shard) error {
		writers[shard.number] = newWriter(shard, batch)
		return writers[shard.number].writeEvents(ctx)
	})
	if err != nil {
		return nil, err
	}
	outcomes := make(Outcomes, batch.events)
	for _, writer := range writers {
		for i, outcome := range writer.outcomes {
			number := writer.part.events[i].number
			outcomes[number] = max(outcomes[number], outcome)
		}
	}
	if onLate != nil && slices.Contains(outcomes, TooLate) {
		if err := onLate(outcomes); err != nil {
			return nil, err
		}
	}
	return outcomes, s.eachShard(ctx, func(ctx context.Context, shard *shard) error {
		return writers[shard.number].advance(ctx)
	})
}

// guard is what makes a call safe to send twice, late, or to a Redis that has forgotten.
type guard struct {
	Stamp    string        `json:"stamp"`
	Chain    string        `json:"chain"`
	Call     string        `json:"call"`
	Previous string        `json:"previous"`
	Moves    []fieldChange `json:"moves"`
	Advance  bool          `json:"advance"`
	Bans     string        `json:"bans"`
}

// writer takes one part of a batch to its shard as a chain of calls.
type writer struct {
	shard   *shard
	part    *part
	cutter  *cutter
	planner *planner
	guard   guard
	// outcomes follows part.events.
	outcomes Outcomes
	// mayAdvance is false where the last call of events cannot also move the partitions.
	mayAdvance bool
	advanced   bool
}

// call is a plan that is ready to send.
type call struct {
	*plan
	encoded []byte
	stamp   string
}

func newWriter(shard *shard, batch *Batch) *writer {
	part := &batch.parts[shard.number]
	w := &writer{
		shard: shard, part: part, cutter: newCutter(part, shard.store.options.Boards), planner: newPlanner(shard, part),
		guard:      guard{Chain: "chain:", Moves: shard.moves(batch.from, batch.to), Bans: shard.store.bans.goal},
		outcomes:   make(Outcomes, len(part.events)),
		mayAdvance: !slices.ContainsFunc(part.events, func(event event) bool { return event.kept }),
	}
	// A partition is in one batch at a time, so its name can stand for the batch
	// and no field is left behind by a writer that dies.
	if partitions := batch.to.Partitions(); len(partitions) > 0 {
		w.guard.Chain += partitions[0].String()
	}
	return w
}

func (w *writer) writeEvents(ctx context.Context) error {
	events := w.part.groupByMember(w.part.firstCopies(w.outcomes), w.shard.store.options.Boards)
	var next *call
	for len(events) > 0 {
		sending := next
		if sending == nil {
			var err error
			if sending, err = w.prepare(events); err != nil {
				return err
			}
		}
		rest := events[len(sending.events):]
		// The next call is planned while Redis runs this one. If that fails, it fails again in its turn.
		prepared := make(chan *call, 1)
		if len(rest) == 0 {
			prepared <- nil
		} else {
			go func() {
				call, _ := w.prepare(rest)
				prepared <- call
			}()
		}
		err := w.send(ctx, sending, w.mayAdvance && len(rest) == 0)
		next = <-prepared
		switch {
		case errors.Is(err, errOvertaken):
			next = nil
		case err != nil:
			return err
		default:
			events = rest
		}
	}
	return nil
}

// advance moves the partitions with a call of no events, unless the last call of events did.
func (w *writer) advance(ctx context.Context) error {
	for !w.advanced {
		empty, err := w.prepare(nil)
		if err == nil {
			err = w.send(ctx, empty, true)
		}
		if err != nil && !errors.Is(err, errOvertaken) {
			return err
		}
	}
	return nil
}

// prepare plans a call of as many of events as fit in one.
func (w *writer) prepare(events []int32) (*call, error) {
	current := w.shard.view.Load()
	if current.unwritable != nil {
		return nil, current.unwritable
	}
	planned, err := w.planner.plan(current, events[:w.cutter.cut(current, events)])
	if err != nil {
		return nil, err
	}
	return &call{plan: planned, encoded: toJSON(planned), stamp: current.stamp}, nil
}

// send returns errOvertaken, with the state reloaded, if the call has to be planned again.
func (w *writer) send(ctx context.Context, call *call, advance bool) error {
	store := w.shard.store
	w.guard.Stamp, w.guard.Call, w.guard.Advance = call.stamp, rand.Text(), advance
	encodedGuard := toJSON(&w.guard)
	var reply string
	var refusal error
	err := backoff.Retry(ctx, func() (err error) {
		reply, err = store.call(ctx, applyEvents, call.keys, encodedGuard, call.encoded, call.fingerprints, call.streakKeys).Text()
		if reply == "replan" {
			if _, err = w.shard.refresh(ctx); errors.Is(err, ErrRefused) {
				refusal, err = err, nil
			}
		}
		return err
	}, func(err error) {
		store.logger.Warn("Redis did not take a write; trying again", "shard", w.shard.number, "error", err)
	})
	switch {
	case err != nil:
		return err
	case refusal != nil:
		return refusal
	case reply == "replan":
		return errOvertaken
	case reply == "rewound":
		return ErrRewound
	}
	w.guard.Previous, w.advanced = w.guard.Call, advance
	return w.record(call, reply)
}

func (w *writer) record(call *call, reply string) error {
	sections := strings.Split(reply, "|")
	if len(sections) != 3 || sections[0] != "ok" {
		return fmt.Errorf("unexpected reply %q from Redis", reply)
	}
	for number := range strings.FieldsSeq(sections[1]) {
		event, _ := strconv.Atoi(number)
		call.outcomes[event-1] = Duplicate
	}
	for i, outcome := range call.outcomes {
		w.outcomes[call.events[i]] = outcome
	}
	store := w.shard.store
	saturated := strings.Fields(sections[2])
	for i, number := range saturated {
		board, _ := strconv.Atoi(number)
		name := store.options.Boards[board].Name
		store.metrics.saturatedScores.WithLabelValues(name).Inc()
		if i == 0 || saturated[i-1] != number {
			store.logger.Error("a total has reached the largest exact score and stops there", "board", name, "limit", int64(MaxScore))
		}
	}
	return nil
}
