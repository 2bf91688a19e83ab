package write

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"rollrank/internal/backoff"
	"rollrank/ranking"
	"rollrank/ranking/store"
)

// elementsPerRead is two for each call, and keeps a reply to a few MB.
const elementsPerRead = 32

// FinishLists scores the pending lists that earlier owners of some partitions have
// left, and those that nobody will come back to. own are the positions of those
// partitions, as just read, and others are the partitions of other instances.
func FinishLists(ctx context.Context, db *store.Store, own store.Positions, others []ranking.Partition) error {
	return NewWriter(db, own).eachShard(ctx, func(ctx context.Context, shard *shardWriter) error {
		lists, err := shard.PendingLists(ctx)
		if err != nil || len(lists) == 0 {
			return err
		}
		// A position points to its list from the list's first event of that partition until the list is gone.
		theirs, err := shard.Positions(ctx, others)
		if err != nil {
			return err
		}
		ours := slices.Collect(maps.Values(shard.positions))
		for _, list := range lists {
			pointsToList := func(position store.Position) bool { return position.Pending.List == list }
			if slices.ContainsFunc(ours, pointsToList) || !slices.ContainsFunc(theirs, pointsToList) {
				if err := shard.finish(ctx, list); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// finish may meet another instance at the same list. Each call is then taken from one of them.
func (w *shardWriter) finish(ctx context.Context, name string) error {
	var pause backoff.Backoff
	for {
		list, err := w.readList(ctx, name)
		if err != nil {
			return err
		}
		held, err := w.Store.ReadField(ctx, w.Keys.PendingLists(), name)
		if err != nil || held == "" {
			return err
		}
		stored, matches := strings.CutPrefix(held, list.digest)
		if !matches || list.calls == 0 {
			return fmt.Errorf("%s does not match its digest. Its writer may still be adding to it; if this lasts, it was changed by hand: "+
				"empty the database, so that the boards are built again from Kafka", w.Keys.PendingList(name))
		}
		var reached progress
		// A list that nobody has begun to score has no progress.
		_, _ = fmt.Sscanf(stored, progressLayout, &reached.board, &reached.cells)
		if err := w.score(ctx, list, reached); !errors.Is(err, store.ErrRewound) || w.View().Unwritable != nil {
			return err
		}
		if err := pause.Wait(ctx); err != nil {
			return err
		}
	}
}

func (w *shardWriter) readList(ctx context.Context, name string) (*pendingList, error) {
	list := newPendingList(name)
	for first := int64(0); ; first += elementsPerRead {
		elements, err := w.Store.Client().LRange(ctx, w.Keys.PendingList(name), first, first+elementsPerRead-1).Result()
		for i := 0; err == nil && i+1 < len(elements); i += 2 {
			err = list.add([]byte(elements[i]), elements[i+1])
		}
		if err != nil || len(elements) < elementsPerRead {
			return list, err
		}
	}
}
