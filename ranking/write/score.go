package write

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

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
	var sending sync.WaitGroup
	defer sending.Wait()
	// Each call is sent while Redis runs the one before, so that Redis never waits for a round trip.
	var previous *scoreCall
	for from != allScored {
		current := w.View()
		if current.Unwritable != nil {
			return current.Unwritable
		}
		call, first := &scoreCall{writer: w, list: list, boards: boards, from: from}, make(chan *redis.Cmd, 1)
		call.planned, call.to = planScores(w.Shard, current, list, boards, from, allScored, scoreBudget)
		call.firstReply, call.pipelined = first, previous != nil
		sending.Go(func() { first <- call.send(ctx) })
		if err := previous.settle(ctx); err != nil {
			return err
		}
		previous, from = call, call.to
	}
	if err := previous.settle(ctx); err != nil {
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
	writer   *shardWriter
	list     *pendingList
	boards   []boardSums
	from, to progress
	planned  *scorePlan
	// firstReply is to the first sending. A pipelined one may reach Redis ahead of the call before it.
	firstReply chan *redis.Cmd
	pipelined  bool
	// force is "force" for the next sending to write on a full Redis.
	force string
}

func (c *scoreCall) send(ctx context.Context) *redis.Cmd {
	return c.writer.Store.Call(ctx, lua.AddScores, c.planned.keys, store.ToJSON(c.planned), c.force)
}

// settle returns once Redis has taken the call, if there is one.
func (c *scoreCall) settle(ctx context.Context) error {
	if c == nil {
		return nil
	}
	reply := <-c.firstReply
	return c.writer.untilTaken(ctx, func(current *store.View) error {
		mayHaveOvertaken := reply != nil && c.pipelined
		if reply == nil {
			var reached progress
			if c.planned, reached = planScores(c.writer.Shard, current, c.list, c.boards, c.from, c.to, 2*scoreBudget); reached != c.to {
				// The state has changed so that the cells no longer fit one call.
				return store.ErrRewound
			}
			reply = c.send(ctx)
		}
		saturations, err := resultOf(reply)
		reply, c.force = nil, ""
		switch {
		case err == nil:
			c.countSaturations(saturations)
		case mayHaveOvertaken && errors.Is(err, store.ErrRewound):
			return errTryAgain
		case redis.IsOOMError(err) && c.fitsWithoutList(ctx):
			c.force = "force"
			return errTryAgain
		}
		return err
	})
}

// fitsWithoutList counts the list's own memory as free. Otherwise a backlog could
// fill Redis with a list that only scoring removes.
func (c *scoreCall) fitsWithoutList(ctx context.Context) bool {
	// A Redis that does not say is waited for.
	nodes, _ := c.writer.Store.Nodes(ctx)
	return slices.ContainsFunc(nodes, func(node store.Node) bool {
		return slices.Contains(node.Shards, c.writer.Number) && node.UsedBytes-int64(c.list.bytes) < node.LimitBytes
	})
}

func (c *scoreCall) countSaturations(reply []any) {
	for i, board := range c.planned.Boards {
		if saturations := int(reply[i].(int64)) + board.saturations; saturations > 0 {
			c.writer.Store.CountSaturations(board.name, saturations)
		}
	}
}
