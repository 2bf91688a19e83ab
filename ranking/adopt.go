package ranking

import (
	"context"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"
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
	board *Board
	set   setRef
}

// refuseStrayKeys stops boards that are about to be listed from starting on top of old scores.
func (sh *shard) refuseStrayKeys(ctx context.Context, boards []*Board) error {
	for _, board := range boards {
		left, err := sh.store.client.Exists(ctx, sh.keys.index(board.Name)).Result()
		if err != nil {
			return err
		}
		if left > 0 {
			return fmt.Errorf("%w: Redis holds keys of board %q but does not list it: remove them with `rollrank drop %s`", ErrRefused, board.Name, board.Name)
		}
	}
	return sh.scanWindows(ctx, boards, strayScanPages, func(found []foundSet) error {
		return fmt.Errorf("%w: key %q exists with no state for it under redis.namespace %q, so replaying the topics would count its events twice: "+
			"take over with kafka.start: committed, or delete the board's keys, or name the board otherwise", ErrRefused, found[0].key, sh.store.options.Redis.Namespace)
	})
}

// adoptKeys lists another consumer's keys as the boards' own, and takes their TTLs off.
func (sh *shard) adoptKeys(ctx context.Context, boards []*Board) error {
	return sh.scanWindows(ctx, boards, -1, func(found []foundSet) error {
		_, err := sh.store.client.Pipelined(ctx, func(pipe redis.Pipeliner) error {
			for _, window := range found {
				pipe.Persist(ctx, window.key)
				pipe.ZAdd(ctx, sh.keys.index(window.board.Name), redis.Z{Member: window.set.indexEntry()})
			}
			return nil
		})
		return err
	})
}

// scanWindows visits the keys named like windows of boards, in at most pages
// calls if that is not negative. It runs only when a board is first listed.
func (sh *shard) scanWindows(ctx context.Context, boards []*Board, pages int, visit func([]foundSet) error) error {
	if len(boards) == 0 {
		return nil
	}
	master, err := sh.master(ctx)
	if err != nil {
		return err
	}
	for cursor := uint64(0); pages != 0; pages-- {
		var keys []string
		if keys, cursor, err = master.Scan(ctx, cursor, sh.keys.tag+"*", scanPage).Result(); err != nil {
			return fmt.Errorf("look for existing board keys: %w", err)
		}
		var found []foundSet
		for _, key := range keys {
			for _, board := range boards {
				if set, ok := sh.keys.parseWindow(board, key); ok {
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

// parseWindow is the inverse of Board.
func (k Keyspace) parseWindow(board *Board, key string) (setRef, bool) {
	label, named := strings.CutPrefix(key, k.tag+board.Name+":")
	if !named {
		return setRef{}, false
	}
	scope := ""
	if colon := strings.LastIndexByte(label, ':'); colon >= 0 {
		scope, label = label[:colon], label[colon+1:]
	}
	period, dated := board.ParseLabel(label)
	return setRef{kind: windowSet, period: period, scope: scope}, dated && board.Scoped == (scope != "")
}
