package ranking

import (
	"context"
	"fmt"
)

// setsPerRemoval keeps a call short: Redis frees a small set in line even with UNLINK.
const setsPerRemoval = 200

// sweep removes the periods that are past keep, and the buckets that no window
// needs any more. The mark goes up first, so that no writer brings back a part of one.
func (sh *shard) sweep(ctx context.Context, current *view, number int) (err error) {
	board, listed := &sh.store.options.Boards[number], current.boards[number]
	if listed == nil {
		return nil
	}
	// The newest whole window stays, because the next one is built from it.
	if expired := min(board.NewestExpired(sh.store.surelyNow()), listed.Built-1); expired > listed.Swept {
		if current, err = sh.swap(ctx, current, swap{edit: func(state *state) { state.Boards[board.Name].Swept = expired }}); err != nil {
			return err
		}
		listed = current.boards[number]
	}
	return sh.removeSets(ctx, current, board,
		periodRange(bucketSet, beforeAllPeriods, listed.oldestBucket(board)-1),
		periodRange(windowSet, beforeAllPeriods, listed.Swept))
}

func (sh *shard) removeSets(ctx context.Context, current *view, board *Board, ranges ...indexRange) error {
	for {
		sets, err := sh.listSets(ctx, board.Name, setsPerRemoval, ranges...)
		if err != nil || len(sets) == 0 {
			return err
		}
		keys, arguments := []string{sh.keys.state(), sh.keys.index(board.Name)}, []any{current.stamp}
		for _, set := range sets {
			keys, arguments = sh.keys.appendSet(keys, board, set), append(arguments, set.indexEntry())
		}
		if err := sh.store.call(ctx, removeSets, keys, arguments...).Err(); err != nil {
			return orOvertaken(err)
		}
	}
}

// CountSets is how many windows and buckets a board has in Redis.
// It reports whether there is anything of the board to drop.
func (s *Store) CountSets(ctx context.Context, name string) (sets int64, exists bool, err error) {
	for _, shard := range s.shards {
		current, err := shard.refresh(ctx)
		if err != nil {
			return 0, false, err
		}
		count, err := s.client.ZCard(ctx, shard.keys.index(name)).Result()
		if err != nil {
			return 0, false, err
		}
		sets, exists = sets+count, exists || count > 0 || current.state.Boards[name] != nil
	}
	return sets, exists, nil
}

// Drop takes a board off the list and removes its keys. Running instances carry
// on without it. If it is interrupted, it can be run again.
func (s *Store) Drop(ctx context.Context, name string) error {
	return s.eachShard(ctx, func(ctx context.Context, shard *shard) error {
		return shard.untilSettled(ctx, func(current *view) error { return shard.drop(ctx, current, name) })
	})
}

func (sh *shard) drop(ctx context.Context, current *view, name string) (err error) {
	if current.stamp != "" && current.state.Shards != len(sh.store.shards) {
		return current.unwritable
	}
	if listed := current.state.Boards[name]; listed != nil {
		current, err = sh.swap(ctx, current, swap{edit: func(state *state) {
			if state.Dropped == nil {
				state.Dropped = map[string]meaning{}
			}
			state.Dropped[name] = listed.Meaning
			delete(state.Boards, name)
		}})
		if err != nil {
			return err
		}
	}
	dropped, ok := current.state.Dropped[name]
	if !ok {
		return fmt.Errorf("%w: the state does not list board %q, so its keys cannot be told from others: delete the keys that start with %q and %q",
			ErrRefused, name, sh.keys.tag+name+":", sh.keys.own)
	}
	board, err := dropped.board(name)
	if err != nil {
		return err
	}
	return sh.removeSets(ctx, current, board, wholeIndex)
}

// DropSource lets instances read a source's topics without it. Its IDs and
// scores stay, and an instance that starts with it lists it again.
func (s *Store) DropSource(ctx context.Context, name string) error {
	return s.eachShard(ctx, func(ctx context.Context, shard *shard) error {
		return shard.untilSettled(ctx, func(current *view) error {
			if current.state.Sources[name] == nil {
				return fmt.Errorf("%w: Redis lists no source %q", ErrRefused, name)
			}
			_, err := shard.swap(ctx, current, swap{edit: func(state *state) { state.Sources[name].Topics = nil }})
			return err
		})
	})
}
