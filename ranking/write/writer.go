// Package write counts events onto the boards exactly once, in two steps. Dedup
// records their IDs, moves the positions and leaves the events on a pending list
// in Redis. Score then writes each member's sums and removes the list.
package write

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/semaphore"

	"rollrank/ranking"
	"rollrank/ranking/store"
)

// Under backlog, scoring waits so that it takes about an eighth of Redis's time.
const (
	waitPerScoring    = 7
	shortestScoreWait = time.Second
	longestScoreWait  = 15 * time.Second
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
	// pendingSince is when the first batch that is not yet scored was sent.
	pendingSince time.Time
}

// NewWriter goes on from positions, whose pending lists are finished.
func NewWriter(db *store.Store, positions store.Positions) *Writer {
	w := &Writer{db: db}
	for _, shard := range db.Shards() {
		w.shards = append(w.shards, newShardWriter(shard, positions))
	}
	return w
}

// mostShardsAtOnce bounds the memory of the calls being planned, a few MB for each shard.
const mostShardsAtOnce = 32

func (w *Writer) eachShard(ctx context.Context, work func(context.Context, *shardWriter) error) error {
	turns := semaphore.NewWeighted(mostShardsAtOnce)
	return w.db.EachShard(ctx, func(ctx context.Context, shard *store.Shard) error {
		if err := turns.Acquire(ctx, 1); err != nil {
			return err
		}
		defer turns.Release(1)
		return work(ctx, w.shards[shard.Number])
	})
}

// Dedup takes a batch through the first step, which uses it up. It returns each event's outcome,
// in the order of Add. If any may be TooLate, the positions move only once onLate has dealt with them.
func (w *Writer) Dedup(ctx context.Context, batch *Batch, onLate func([]ranking.Outcome) error) ([]ranking.Outcome, error) {
	if w.pendingSince.IsZero() {
		w.pendingSince = time.Now()
	}
	outcomes := &outcomes{of: make([]ranking.Outcome, batch.events)}
	err := w.eachShard(ctx, func(ctx context.Context, shard *shardWriter) error {
		return (&dedupRun{shardWriter: shard, moves: batch.moves, advance: !batch.mayBeLate, outcomes: outcomes}).run(ctx, batch.bins[shard.Number])
	})
	if err != nil || !batch.mayBeLate {
		return outcomes.of, err
	}
	if err := onLate(outcomes.of); err != nil {
		return nil, err
	}
	return outcomes.of, w.eachShard(ctx, func(ctx context.Context, shard *shardWriter) error {
		return (&dedupRun{shardWriter: shard, moves: batch.moves, advance: true, outcomes: outcomes}).run(ctx, nil)
	})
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
	if w.pendingSince.IsZero() {
		return nil, nil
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
	err := w.eachShard(ctx, func(ctx context.Context, shard *shardWriter) error { return shard.verify(ctx) })
	if err == nil || errors.Is(err, store.ErrNoState) || errors.Is(err, store.ErrRefused) || errors.Is(err, store.ErrRewound) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrNoAnswer, err)
}
