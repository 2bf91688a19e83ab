// Package write counts events onto the boards exactly once, in two steps. Dedup
// records their IDs, moves the positions and leaves the events on a pending list
// in Redis. Score then writes each member's sums and removes the list.
package write

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"rollrank/ranking"
	"rollrank/ranking/store"
)

// Under backlog, scoring waits so that it takes about a fifth of Redis's time.
const (
	waitPerScoring    = 4
	shortestScoreWait = time.Second
	longestScoreWait  = 10 * time.Second
	// mostListBytes is in Redis, and mostSumBytes in this process.
	mostListBytes = 64 << 20
	mostSumBytes  = 80 << 20
)

// Writer counts the batches of some partitions, for one goroutine. It waits out a
// failing Redis until its context ends. After any error, its caller reloads the
// positions, calls FinishLists and goes on with a new Writer.
type Writer struct {
	db     *store.Store
	shards []*shardWriter
	// unsettled is the latest batch, while Redis has yet to answer for it.
	unsettled *sentBatch
	// pendingSince is when the first batch that is not yet scored was sent.
	pendingSince time.Time
}

type sentBatch struct {
	calls   []*dedupCall
	events  int
	settled func([]ranking.Outcome) error
}

// NewWriter goes on from positions, whose pending lists are finished.
func NewWriter(db *store.Store, positions store.Positions) *Writer {
	w := &Writer{db: db}
	for _, shard := range db.Shards() {
		w.shards = append(w.shards, newShardWriter(shard, positions))
	}
	return w
}

// Close waits for the calls that are under way, which their context can cut short.
func (w *Writer) Close() {
	for _, shard := range w.shards {
		shard.pipeline.background.Wait()
	}
}

func (w *Writer) eachShard(ctx context.Context, work func(context.Context, *shardWriter) error) error {
	// A call outlives this function, so it is sent under ctx and only awaited under the shards' context.
	return w.db.EachShard(ctx, func(awaiting context.Context, shard *store.Shard) error {
		writer := w.shards[shard.Number]
		writer.pipeline.sending = ctx
		return work(awaiting, writer)
	})
}

// Dedup sends a batch while Redis may still run the one before. It or a later
// method passes settled each event's outcome, in the order of Add. If any is
// TooLate, the positions move only once settled has dealt with those events.
func (w *Writer) Dedup(ctx context.Context, batch *Batch, settled func([]ranking.Outcome) error) error {
	if !batch.mayBeLate {
		return w.send(ctx, batch, batch.moves, settled)
	}
	unmoved := slices.Clone(batch.moves)
	for i := range unmoved {
		unmoved[i].offset = -1
	}
	if err := w.send(ctx, batch, unmoved, settled); err != nil {
		return err
	}
	if err := w.settle(ctx); err != nil {
		return err
	}
	return w.send(ctx, &Batch{parts: make([]part, len(w.shards))}, batch.moves, func([]ranking.Outcome) error { return nil })
}

func (w *Writer) send(ctx context.Context, batch *Batch, moves []move, settled func([]ranking.Outcome) error) error {
	if w.pendingSince.IsZero() {
		w.pendingSince = time.Now()
	}
	sent := &sentBatch{calls: make([]*dedupCall, len(w.shards)), events: batch.events, settled: settled}
	err := w.eachShard(ctx, func(ctx context.Context, shard *shardWriter) error {
		call := shard.newDedupCall(&batch.parts[shard.Number], moves)
		sent.calls[shard.Number] = call
		return shard.pipeline.send(ctx, call)
	})
	if err == nil {
		err = w.report()
	}
	w.unsettled = sent
	return err
}

func (w *Writer) settle(ctx context.Context) error {
	if err := w.eachShard(ctx, func(ctx context.Context, shard *shardWriter) error { return shard.pipeline.settle(ctx) }); err != nil {
		return err
	}
	return w.report()
}

// report gives the outcomes of the batch that every shard has just answered for.
func (w *Writer) report() error {
	sent := w.unsettled
	if sent == nil {
		return nil
	}
	w.unsettled = nil
	outcomes := make([]ranking.Outcome, sent.events)
	for _, call := range sent.calls {
		call.raiseOutcomes(outcomes)
	}
	return sent.settled(outcomes)
}

// ScoreIsDue says whether Score has waited long enough for more of a backlog.
func (w *Writer) ScoreIsDue() bool {
	var listBytes, sumBytes int
	var scoring time.Duration
	for _, shard := range w.shards {
		listBytes, sumBytes = listBytes+shard.list.bytes, sumBytes+shard.list.sumBytes()
		scoring = max(scoring, shard.scoringTime())
	}
	wait := min(max(waitPerScoring*scoring, shortestScoreWait), longestScoreWait)
	return !w.pendingSince.IsZero() && (time.Since(w.pendingSince) >= wait || listBytes >= mostListBytes || sumBytes >= mostSumBytes)
}

// Score puts every batch so far on the boards, and returns the positions of the
// partitions that they have moved.
func (w *Writer) Score(ctx context.Context) (store.Positions, error) {
	if err := w.settle(ctx); err != nil || w.pendingSince.IsZero() {
		return nil, err
	}
	moved := store.Positions{}
	for partition := range w.shards[0].moved {
		for _, shard := range w.shards {
			moved[partition] = append(moved[partition], shard.positions[partition])
		}
	}
	w.pendingSince = time.Time{}
	return moved, w.eachShard(ctx, func(ctx context.Context, shard *shardWriter) error {
		err := shard.score(ctx, shard.list, progress{})
		shard.openList()
		return err
	})
}

// ErrNoAnswer means that Verify could not ask Redis. The Writer can go on.
var ErrNoAnswer = errors.New("no answer from Redis")

// Verify checks that this configuration may still write, and that Redis is as the
// Writer left it. If not, it returns ErrNoState, ErrRefused or ErrRewound.
func (w *Writer) Verify(ctx context.Context) error {
	if err := w.settle(ctx); err != nil {
		return err
	}
	err := w.eachShard(ctx, func(ctx context.Context, shard *shardWriter) error { return shard.verify(ctx) })
	if err == nil || errors.Is(err, store.ErrNoState) || errors.Is(err, store.ErrRefused) || errors.Is(err, store.ErrRewound) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrNoAnswer, err)
}
