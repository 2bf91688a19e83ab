// Package write counts events onto the boards, exactly once.
package write

import (
	"context"
	"crypto/rand"
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"rollrank/internal/backoff"
	"rollrank/lua"
	"rollrank/ranking/store"
)

// Write counts a batch and then moves its partitions. It waits out a failing
// Redis until ctx ends. If any event is TooLate, the partitions move only after
// onLate has dealt with those events.
//
// After any error the caller reloads its positions and reads on from them. Calls
// that got through stay: their events are recognised as duplicates.
func Write(ctx context.Context, s *store.Store, batch *Batch, onLate func(Outcomes) error) (Outcomes, error) {
	writers := make([]*writer, len(s.Shards()))
	err := s.EachShard(ctx, func(ctx context.Context, shard *store.Shard) error {
		writers[shard.Number] = newWriter(shard, batch)
		return writers[shard.Number].writeEvents(ctx)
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
	return outcomes, s.EachShard(ctx, func(ctx context.Context, shard *store.Shard) error {
		return writers[shard.Number].advance(ctx)
	})
}

// guard is what makes a call safe to send twice, late, or to a Redis that has forgotten.
type guard struct {
	Stamp    string              `json:"stamp"`
	Chain    string              `json:"chain"`
	Call     string              `json:"call"`
	Slot     int                 `json:"slot"`
	Previous string              `json:"previous"`
	Heard    string              `json:"heard,omitempty"`
	Moves    []store.FieldChange `json:"moves"`
	Advance  bool                `json:"advance"`
	Bans     string              `json:"bans"`
}

// writer takes one part of a batch to its shard as a chain of calls.
type writer struct {
	shard   *store.Shard
	part    *part
	cutter  *cutter
	planner *planner
	guard   guard
	// confirmed is the latest call that Redis has taken.
	confirmed link
	// heard is the running digest of the replies up to that one.
	heard string
	// outcomes follows part.events.
	outcomes Outcomes
	advanced bool
}

// task is what a run of calls does with its events.
type task int

const (
	// lookUp only finds the duplicates.
	lookUp task = iota
	countOnly
	// countAndAdvance moves the partitions with its last call.
	countAndAdvance
)

// link is a call's place in the chain. Two calls may be unanswered at once, so
// Redis keeps their replies in alternate slots.
type link struct {
	name string
	slot int
}

// call is a plan that has been sent.
type call struct {
	*plan
	link
	advance bool
	// early says that the call before it was still unanswered.
	early bool
	// first gets the answer to the first sending.
	first chan *redis.Cmd
	send  func() *redis.Cmd
}

const (
	replyRewound = "rewound"
	replyReplan  = "replan"
	// everyEvent stands for the list of duplicates when it is all of a call.
	everyEvent = "*"
)

func newWriter(shard *store.Shard, batch *Batch) *writer {
	part := &batch.parts[shard.Number]
	w := &writer{
		shard: shard, part: part, cutter: newCutter(part, shard.Store.Options().Boards), planner: newPlanner(shard, part),
		guard:    guard{Chain: "chain:", Moves: shard.Moves(batch.from, batch.to), Bans: shard.Store.Bans().Goal},
		outcomes: make(Outcomes, len(part.events)),
	}
	// A partition is in one batch at a time, so its name can stand for the batch
	// and no field is left behind by a writer that dies.
	if partitions := batch.to.Partitions(); len(partitions) > 0 {
		w.guard.Chain += partitions[0].String()
	}
	return w
}

func (w *writer) writeEvents(ctx context.Context) error {
	events, err := w.sift(ctx, w.part.firstCopies(w.outcomes))
	if err != nil {
		return err
	}
	task := countAndAdvance
	// An event that turns out TooLate is dead-lettered before the partitions move.
	if slices.ContainsFunc(w.part.events, func(event event) bool { return event.kept }) {
		task = countOnly
	}
	return w.send(ctx, w.part.groupByMember(events, w.shard.Store.Options().Boards), task)
}

// send launches each call while Redis still runs the one before, so that Redis
// never waits for a round trip. The chain turns down one that overtakes.
func (w *writer) send(ctx context.Context, events []int32, task task) error {
	var next *call
	for len(events) > 0 {
		current := next
		if current == nil {
			var err error
			if current, err = w.launch(ctx, events, w.confirmed, task); err != nil {
				return err
			}
		}
		rest := events[len(current.events):]
		next = nil
		if len(rest) > 0 {
			// If this fails, it fails again in its turn.
			next, _ = w.launch(ctx, rest, current.link, task)
		}
		switch err := w.settle(ctx, current); {
		case errors.Is(err, store.ErrOvertaken):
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
		empty, err := w.launch(ctx, nil, w.confirmed, countAndAdvance)
		if err == nil {
			err = w.settle(ctx, empty)
		}
		if err != nil && !errors.Is(err, store.ErrOvertaken) {
			return err
		}
	}
	return nil
}

// launch plans a call of as many of events as fit in one, and sends it without waiting.
func (w *writer) launch(ctx context.Context, events []int32, previous link, task task) (*call, error) {
	current := w.shard.View()
	if current.Unwritable != nil {
		return nil, current.Unwritable
	}
	planned, err := w.planner.plan(current, events[:w.cutter.cut(current, events, task)], task)
	if err != nil {
		return nil, err
	}
	launched := &call{
		plan: planned, link: link{name: rand.Text(), slot: 1 - previous.slot},
		advance: task == countAndAdvance && len(planned.events) == len(events), early: previous != w.confirmed, first: make(chan *redis.Cmd, 1),
	}
	guard := w.guard
	guard.Stamp, guard.Call, guard.Slot, guard.Previous, guard.Advance = current.Version, launched.name, launched.slot, previous.name, launched.advance
	if !launched.early {
		guard.Heard = w.heard
	}
	arguments := []any{store.ToJSON(&guard), store.ToJSON(planned.ledgers), store.ToJSON(&planned.scores), planned.fingerprints, planned.streakKeys}
	launched.send = func() *redis.Cmd { return w.shard.Store.Call(ctx, lua.ApplyEvents, planned.keys, arguments...) }
	go func() { launched.first <- launched.send() }()
	return launched, nil
}

// settle sends a call again until Redis answers. It returns ErrOvertaken, with
// the state reloaded, if the call has to be planned again.
func (w *writer) settle(ctx context.Context, call *call) error {
	answer := <-call.first
	// An early call may have come before the one that it names.
	if call.early && (answer.Err() != nil || answer.Val() == replyRewound) {
		answer = nil
	}
	var reply string
	var refusal error
	err := backoff.Retry(ctx, func() (err error) {
		if answer == nil {
			answer = call.send()
		}
		reply, err = answer.Text()
		answer = nil
		if reply == replyReplan {
			if _, err = w.shard.Refresh(ctx); errors.Is(err, store.ErrRefused) {
				refusal, err = err, nil
			}
		}
		return err
	}, func(err error) {
		w.shard.Store.Logger().Warn("Redis did not take a write; trying again", "shard", w.shard.Number, "error", err)
	})
	switch {
	case err != nil:
		return err
	case refusal != nil:
		return refusal
	case reply == replyReplan:
		return store.ErrOvertaken
	case reply == replyRewound:
		return store.ErrRewound
	}
	digest := sha1.Sum([]byte(w.heard + reply))
	w.confirmed, w.heard, w.advanced = call.link, hex.EncodeToString(digest[:]), call.advance
	return w.record(call, reply)
}

func (w *writer) record(call *call, reply string) error {
	sections := strings.Split(reply, "|")
	if len(sections) != 3 || sections[0] != "ok" {
		return fmt.Errorf("unexpected reply %q from Redis", reply)
	}
	for number := range strings.FieldsSeq(sections[1]) {
		if event, err := strconv.Atoi(number); err == nil {
			call.outcomes[event-1] = Duplicate
		}
	}
	for i, outcome := range call.outcomes {
		if sections[1] == everyEvent {
			outcome = Duplicate
		}
		w.outcomes[call.events[i]] = outcome
	}
	db := w.shard.Store
	for number := range strings.FieldsSeq(sections[2]) {
		board, _ := strconv.Atoi(number)
		db.CountSaturations(db.Options().Boards[board].Name, 1)
	}
	return nil
}
