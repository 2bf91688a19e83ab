package write

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"sync/atomic"

	"rollrank/ranking"
	"rollrank/ranking/store"
)

// shardWriter is a Writer's work on one shard, which depends on no other.
type shardWriter struct {
	*store.Shard
	pipeline pipeline
	gates    []ranking.Gate
	// positions are as the calls sent so far leave them.
	positions map[ranking.Partition]store.Position
	// ledgers follows Options.Sources.
	ledgers []ledger

	// list has the calls that Redis has answered, of the sent ones, which have moved some partitions.
	list  *pendingList
	sent  int
	moved map[ranking.Partition]bool
}

type ledger struct {
	// size is as of the latest reply.
	size    store.LedgerSize
	growing atomic.Bool
}

func newShardWriter(shard *store.Shard, positions store.Positions) *shardWriter {
	options := shard.Store.Options()
	w := &shardWriter{
		Shard: shard, pipeline: pipeline{shard: shard}, gates: ranking.NewGates(options.Boards),
		positions: map[ranking.Partition]store.Position{}, ledgers: make([]ledger, len(options.Sources)),
	}
	for partition, shards := range positions {
		w.positions[partition] = shards[shard.Number]
	}
	w.openList()
	return w
}

func (w *shardWriter) openList() {
	// 80 random bits keep the names apart, and the positions that hold them short.
	const nameLength = 16
	w.list, w.sent, w.moved = newPendingList(rand.Text()[:nameLength]), 0, map[ranking.Partition]bool{}
}

// loadLedger is for a call that was refused, perhaps for a size that it did not know.
func (w *shardWriter) loadLedger(ctx context.Context, current *store.View, source int) error {
	name := w.Store.Options().Sources[source].Name
	size, err := w.LedgerSize(ctx, name)
	if err == nil {
		w.ledgers[source].size, err = w.GrowLedger(ctx, current, name, size)
	}
	return err
}

// noteSize has the ledger grow beside the calls that follow. Its overflow takes IDs meanwhile.
func (w *shardWriter) noteSize(source int, size store.LedgerSize) {
	ledger, ctx := &w.ledgers[source], w.pipeline.sending
	if ledger.size = size; size.TooSmall() && ledger.growing.CompareAndSwap(false, true) {
		w.pipeline.background.Go(func() {
			defer ledger.growing.Store(false)
			// After a failure, the next reply starts it again.
			_, _ = w.GrowLedger(ctx, w.View(), w.Store.Options().Sources[source].Name, size)
		})
	}
}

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
