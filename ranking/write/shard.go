package write

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"

	"github.com/redis/go-redis/v9"

	"rollrank/internal/backoff"
	"rollrank/ranking"
	"rollrank/ranking/ledger"
	"rollrank/ranking/store"
)

// shardWriter is a Writer's work on one shard, which depends on no other.
type shardWriter struct {
	*store.Shard
	// positions are as the calls so far have left them.
	positions map[ranking.Partition]store.Position
	// sizes are those of the ledgers of Options.Sources, as last seen.
	sizes []ledger.Size
	// budget is that of the next call of dedup.
	budget int

	// list has the events that are not yet scored, and moved has their partitions.
	list  *pendingList
	moved map[ranking.Partition]bool
}

func newShardWriter(shard *store.Shard, positions store.Positions) *shardWriter {
	w := &shardWriter{
		Shard: shard, positions: map[ranking.Partition]store.Position{}, sizes: make([]ledger.Size, len(shard.Store.Options().Sources)),
		budget: dedupBudget,
	}
	for partition, shards := range positions {
		w.positions[partition] = shards[shard.Number]
	}
	w.openList()
	return w
}

func (w *shardWriter) openList() {
	w.list, w.moved = newPendingList(randomName()), map[ranking.Partition]bool{}
}

// randomName has 80 bits, which keeps names apart and the positions that hold them short.
func randomName() string { return rand.Text()[:16] }

// The replies with which the scripts turn a call down.
var refusals = map[string]error{"rewound": store.ErrRewound, "replan": store.ErrOvertaken, store.ReplyConflict: ledger.ErrConflict}

func resultOf(reply *redis.Cmd) ([]any, error) {
	if refusal, refused := reply.Val().(string); refused {
		return nil, refusals[refusal]
	}
	return reply.Slice()
}

// untilTaken makes attempts, each from the latest state, until Redis takes one. A call
// that ran and lost its reply is turned down when it comes again, and so ends in ErrRewound.
func (w *shardWriter) untilTaken(ctx context.Context, attempt func(*store.View) error) error {
	var pause backoff.Backoff
	for {
		current := w.View()
		if current.Unwritable != nil {
			return current.Unwritable
		}
		err := attempt(current)
		if errors.Is(err, store.ErrOvertaken) {
			_, err = w.Refresh(ctx)
			err = cmp.Or(err, errTryAgain)
		}
		switch {
		case err == nil || errors.Is(err, store.ErrRewound) || errors.Is(err, store.ErrRefused) || errors.Is(err, store.ErrNoState) || errors.Is(err, errListFillsRedis):
			return err
		case errors.Is(err, errTryAgain):
			continue
		case ctx.Err() == nil:
			w.Store.Logger().Warn("Redis did not take a write; trying again", "shard", w.Number, "error", err)
		}
		if err := pause.Wait(ctx); err != nil {
			return err
		}
	}
}

// errTryAgain is for an attempt that has already dealt with what made it fail.
var errTryAgain = errors.New("try again")

func (w *shardWriter) verify(ctx context.Context) error {
	current, err := w.Refresh(ctx)
	if err != nil {
		return err
	}
	if current.Unwritable != nil {
		return current.Unwritable
	}
	lists, err := w.PendingLists(ctx)
	if err != nil {
		return err
	}
	partitions := slices.Collect(maps.Keys(w.positions))
	held, err := w.Positions(ctx, partitions)
	for i, position := range held {
		// A Redis that goes back to between the two steps has the same positions, and a list again.
		if list := position.Pending.List; position != w.positions[partitions[i]] || list != w.list.name && slices.Contains(lists, list) {
			return store.ErrRewound
		}
	}
	return err
}
