package upkeep

import (
	"context"
	"fmt"

	"rollrank/lua"
	"rollrank/ranking"
	"rollrank/ranking/store"
)

// setsPerRemoval keeps a call short: Redis frees a small set in line even with UNLINK.
const setsPerRemoval = 200

// sweep removes the periods that are past keep, and the buckets that no window
// needs any more. SweptUpTo moves first, so that no writer brings back a part of one.
func (sh shard) sweep(ctx context.Context, current *store.View, number int) (err error) {
	board, listed := &sh.Store.Options().Boards[number], current.Boards[number]
	if listed == nil {
		return nil
	}
	// The newest whole window stays, because the next one is built from it.
	if expired := min(board.NewestExpired(sh.Store.SurelyNow()), listed.Built-1); expired > listed.SweptUpTo {
		if current, err = sh.Swap(ctx, current, store.Change{Edit: func(state *store.State) { state.Boards[board.Name].SweptUpTo = expired }}); err != nil {
			return err
		}
		listed = current.Boards[number]
	}
	return sh.removeSets(ctx, current, board,
		store.PeriodRange(ranking.BucketSet, ranking.BeforeAllPeriods, listed.OldestBucket(board)-1),
		store.PeriodRange(ranking.WindowSet, ranking.BeforeAllPeriods, listed.SweptUpTo))
}

func (sh shard) removeSets(ctx context.Context, current *store.View, board *ranking.Board, ranges ...store.IndexRange) error {
	for {
		sets, err := sh.ListSets(ctx, board.Name, setsPerRemoval, ranges...)
		if err != nil || len(sets) == 0 {
			return err
		}
		keys, arguments := []string{sh.Keys.State(), sh.Keys.Index(board.Name)}, []any{current.Version}
		for _, set := range sets {
			keys, arguments = sh.Keys.AppendSet(keys, board, set), append(arguments, set.IndexEntry())
		}
		if err := sh.Store.Call(ctx, lua.RemoveSets, keys, arguments...).Err(); err != nil {
			return store.OrOvertaken(err)
		}
	}
}

// CountSets is how many windows and buckets a board has in Redis.
// It reports whether there is anything of the board to drop.
func CountSets(ctx context.Context, s *store.Store, name string) (sets int64, exists bool, err error) {
	for _, shard := range s.Shards() {
		current, err := shard.Refresh(ctx)
		if err != nil {
			return 0, false, err
		}
		count, err := s.Client().ZCard(ctx, shard.Keys.Index(name)).Result()
		if err != nil {
			return 0, false, err
		}
		sets, exists = sets+count, exists || count > 0 || current.State.Boards[name] != nil
	}
	return sets, exists, nil
}

// Drop takes a board off the list and removes its keys. Running instances carry
// on without it. If it is interrupted, it can be run again.
func Drop(ctx context.Context, s *store.Store, name string) error {
	return s.EachShard(ctx, func(ctx context.Context, sh *store.Shard) error {
		return sh.UntilSettled(ctx, func(current *store.View) error { return shard{sh}.drop(ctx, current, name) })
	})
}

func (sh shard) drop(ctx context.Context, current *store.View, name string) (err error) {
	if current.Version != "" && current.State.Shards != len(sh.Store.Shards()) {
		return current.Unwritable
	}
	if listed := current.State.Boards[name]; listed != nil {
		current, err = sh.Swap(ctx, current, store.Change{Edit: func(state *store.State) {
			if state.Dropped == nil {
				state.Dropped = map[string]store.BoardSchema{}
			}
			state.Dropped[name] = listed.Schema
			delete(state.Boards, name)
			for _, source := range state.Sources {
				delete(source.Filters, name)
			}
		}})
		if err != nil {
			return err
		}
	}
	dropped, ok := current.State.Dropped[name]
	if !ok {
		return fmt.Errorf("%w: the state does not list board %q, so its keys cannot be told from others: delete the keys that start with %q and %q",
			store.ErrRefused, name, sh.Keys.Tag()+name+":", sh.Keys.OwnPrefix())
	}
	board, err := dropped.Board(name)
	if err != nil {
		return err
	}
	return sh.removeSets(ctx, current, board, store.WholeIndex)
}

// DropSource lets instances read a source's topics without it. Its IDs and
// scores stay, and an instance that starts with it lists it again.
func DropSource(ctx context.Context, s *store.Store, name string) error {
	return s.EachShard(ctx, func(ctx context.Context, sh *store.Shard) error {
		return sh.UntilSettled(ctx, func(current *store.View) error {
			if current.State.Sources[name] == nil {
				return fmt.Errorf("%w: Redis lists no source %q", store.ErrRefused, name)
			}
			_, err := sh.Swap(ctx, current, store.Change{Edit: func(state *store.State) { state.Sources[name].Topics = nil }})
			return err
		})
	})
}
