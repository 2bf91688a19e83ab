package write

import (
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"rollrank/lua"
	"rollrank/ranking"
	"rollrank/ranking/store"
)

// boardSums are one board's cells, in the order of scoring.
type boardSums struct {
	*ranking.Sums
	number int
	cells  []ranking.Cell
}

// score writes a list's sums from some progress on, and so removes the list.
func (w *shardWriter) score(ctx context.Context, list *pendingList, from progress) error {
	var boards []boardSums
	for _, number := range slices.Sorted(maps.Keys(list.sums)) {
		boards = append(boards, boardSums{Sums: list.sums[number], number: number, cells: list.sums[number].Sorted()})
	}
	for {
		call := &scoreCall{writer: w, list: list, boards: boards, from: from}
		if err := w.pipeline.send(ctx, call); err != nil {
			return err
		}
		if from = call.to; from == allScored {
			break
		}
	}
	if err := w.pipeline.settle(ctx); err != nil {
		return err
	}
	for _, sums := range boards {
		if board, _ := boardNumbered(w.View(), w.Store, sums.number); board != nil && sums.Saturations > 0 {
			w.Store.CountSaturations(board.Name, sums.Saturations)
		}
	}
	return nil
}

var allScored = progress{board: math.MaxInt}

// boardNumbered is nil for a board that has been dropped.
func boardNumbered(current *store.View, db *store.Store, number int) (*ranking.Board, *store.BoardState) {
	for i, listed := range current.Boards {
		if listed != nil && listed.Number == number {
			return &db.Options().Boards[i], listed
		}
	}
	return nil, nil
}

// scoringTime is about how long Redis will take to score the list, if its events are recent.
func (w *shardWriter) scoringTime() (total time.Duration) {
	const incrementalSets = 3
	for number, sums := range w.list.sums {
		if board, _ := boardNumbered(w.View(), w.Store, number); board != nil {
			sets := board.Window.Length
			if board.Strategy == ranking.StrategyIncremental {
				sets = incrementalSets
			}
			total += time.Duration(sums.Len()*sets*board.KeysPerSet()*scoreCost) * time.Microsecond
		}
	}
	return total
}

// scoreCall is some of a list's cells on their way through lua/add_scores.lua.
type scoreCall struct {
	writer *shardWriter
	list   *pendingList
	boards []boardSums
	// to is set by the first plan, and the next call starts from it.
	from, to progress
	planned  *scorePlan
	force    bool
}

func (c *scoreCall) plan(current *store.View) (request, error) {
	limit, budget := allScored, scoreBudget
	if c.planned != nil {
		limit, budget = c.to, 2*scoreBudget
	}
	planned, reached := planScores(c.writer.Shard, current, c.list.name, c.boards, c.from, limit, budget)
	if c.planned != nil && reached != c.to {
		// The state has changed so that the cells no longer fit one call.
		return request{}, store.ErrRewound
	}
	c.planned, c.to, planned.From = planned, reached, c.list.at(c.from)
	if reached != allScored {
		planned.To = c.list.at(reached)
	}
	arguments := []any{store.ToJSON(planned)}
	if c.force {
		arguments, c.force = append(arguments, "force"), false
	}
	return request{script: lua.AddScores, keys: planned.keys, arguments: arguments}, nil
}

func (c *scoreCall) reload(context.Context, *store.View) error { return nil }

// redisIsFull counts the list's own memory as free. Otherwise a backlog could
// fill Redis with a list that only scoring removes.
func (c *scoreCall) redisIsFull(ctx context.Context) (bool, error) {
	// A Redis that does not say is waited for.
	nodes, _ := c.writer.Store.Nodes(ctx)
	c.force = slices.ContainsFunc(nodes, func(node store.Node) bool {
		return slices.Contains(node.Shards, c.writer.Number) && node.UsedBytes-int64(c.list.bytes) < node.LimitBytes
	})
	return c.force, nil
}

func (c *scoreCall) confirm(reply []any) error {
	for i, board := range c.planned.Boards {
		if saturations := reply[i].(int64) + int64(board.saturations); saturations > 0 {
			c.writer.Store.CountSaturations(board.name, int(saturations))
		}
	}
	return nil
}
