package store

import (
	"context"
	"fmt"

	"github.com/redis/go-redis/v9"

	"rollrank/ranking"
)

const (
	scanPage = 1000
	// strayScanPages bounds the look for stray keys on a Redis of any size. Each
	// write checks its own keys too, so a key that is missed here is not counted on.
	strayScanPages = 100
)

// foundSet is a key that is named like a window of a board.
type foundSet struct {
	key   string
	board *ranking.Board
	set   ranking.SetRef
}

// refuseStrayKeys stops boards that are about to be listed from starting on top of old scores.
func (sh *Shard) refuseStrayKeys(ctx context.Context, boards []*ranking.Board) error {
	for _, board := range boards {
		left, err := sh.Store.client.Exists(ctx, sh.Keys.Index(board.Name)).Result()
		if err != nil {
			return err
		}
		if left > 0 {
			return fmt.Errorf("%w: Redis holds keys of board %q but does not list it: remove them with `rollrank drop %s`", ErrRefused, board.Name, board.Name)
		}
	}
	return sh.scanWindows(ctx, boards, strayScanPages, func(found []foundSet) error {
		return fmt.Errorf("%w: key %q exists with no state for it under redis.namespace %q, so replaying the topics would count its events twice: "+
			"take over with kafka.start: committed, or delete the board's keys, or name the board otherwise", ErrRefused, found[0].key, sh.Store.options.Redis.Namespace)
	})
}

// adoptKeys lists another consumer's keys as the boards' own, and takes their TTLs off.
func (sh *Shard) adoptKeys(ctx context.Context, boards []*ranking.Board) error {
	return sh.scanWindows(ctx, boards, -1, func(found []foundSet) error {
		_, err := sh.Store.client.Pipelined(ctx, func(pipe redis.Pipeliner) error {
			for _, window := range found {
				pipe.Persist(ctx, window.key)
				pipe.ZAdd(ctx, sh.Keys.Index(window.board.Name), redis.Z{Member: window.set.IndexEntry()})
			}
			return nil
		})
		return err
	})
}

// scanWindows visits the keys named like windows of boards, in at most pages
// calls if that is not negative. It runs only when a board is first listed.
func (sh *Shard) scanWindows(ctx context.Context, boards []*ranking.Board, pages int, visit func([]foundSet) error) error {
	if len(boards) == 0 {
		return nil
	}
	master, err := sh.master(ctx)
	if err != nil {
		return err
	}
	for cursor := uint64(0); pages != 0; pages-- {
		var keys []string
		if keys, cursor, err = master.Scan(ctx, cursor, sh.Keys.Tag()+"*", scanPage).Result(); err != nil {
			return fmt.Errorf("look for existing board keys: %w", err)
		}
		var found []foundSet
		for _, key := range keys {
			for _, board := range boards {
				if set, ok := sh.Keys.ParseWindow(board, key); ok {
					found = append(found, foundSet{key: key, board: board, set: set})
				}
			}
		}
		if len(found) > 0 {
			err = visit(found)
		}
		if err != nil || cursor == 0 {
			return err
		}
	}
	return nil
}
