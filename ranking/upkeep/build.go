package upkeep

import (
	"context"
	"fmt"
	"strings"

	"rollrank/lua"
	"rollrank/ranking"
	"rollrank/ranking/store"
)

// keysPerBuildCall bounds the keys declared for a call, which walks as many of their scopes as it has time for.
const keysPerBuildCall = 1000

type buildPlan struct {
	Board  store.BoardRules `json:"board"`
	Length int              `json:"length"`
	Walks  []walkPlan       `json:"walks"`
	Node   string           `json:"node"`
	Cursor string           `json:"cursor"`
}

type walkPlan struct {
	Walked store.SetPlan `json:"walked"`
	Set    store.SetPlan `json:"set"`
}

// build keeps an incremental board's windows whole up to the next period's.
// Opening comes first: from then on writers keep a window current, and the job
// has only to bring in what came before.
func (sh shard) build(ctx context.Context, current *store.View, number int) (err error) {
	board := &sh.Store.Options().Boards[number]
	if current.Boards[number] == nil {
		return nil
	}
	if next := board.PeriodAt(sh.Store.Now()) + 1; current.Boards[number].Opened < next {
		current, err = sh.Swap(ctx, current, store.Change{Edit: func(state *store.State) { state.Boards[board.Name].Opened = next }})
	}
	for err == nil && current.Boards[number].Built < current.Boards[number].Opened {
		current, err = sh.buildNext(ctx, current, number)
	}
	return err
}

func (sh shard) buildNext(ctx context.Context, current *store.View, number int) (*store.View, error) {
	board, listed := &sh.Store.Options().Boards[number], current.Boards[number]
	window := listed.Built + 1
	job, err := sh.resumeJob(ctx, current, "build:"+board.Name, fmt.Sprintf("%d %d|", listed.CompleteFrom.UnixMicro(), window))
	for more := true; err == nil && more; {
		more, err = sh.buildSome(ctx, job, board, window)
	}
	if err != nil {
		return nil, err
	}
	return sh.Swap(ctx, current, store.Change{Spent: []store.FieldChange{job.spent()}, Edit: func(state *store.State) {
		built := state.Boards[board.Name]
		built.Built = window
		if built.Opened == ranking.AfterAllPeriods && window >= built.LastToBuild {
			built.Built, built.LastToBuild = ranking.AfterAllPeriods, 0
		}
	}})
}

// buildSome makes the job's next call, and reports whether there was one to make.
func (sh shard) buildSome(ctx context.Context, job *job, board *ranking.Board, window ranking.Period) (bool, error) {
	plan := buildPlan{Board: store.RulesOf(board, 2), Length: board.Window.Length, Cursor: "0"}
	// Every member of a window is in its newest bucket or in the window before.
	newest, before := store.PeriodRange(ranking.BucketSet, window, window), store.PeriodRange(ranking.WindowSet, window-1, window-1)
	reached := ""
	if place := strings.SplitN(job.place(), " ", 3); len(place) == 3 {
		plan.Node, plan.Cursor, reached = place[0], place[1], place[2]
	}
	if plan.Cursor == "0" {
		newest, before = newest.After(reached), before.After(reached)
	} else {
		newest, before = newest.From(reached), before.From(reached)
	}
	keysPerWalk := (board.Window.Length + 3) * board.KeysPerSet()
	sets, err := sh.ListSets(ctx, board.Name, max(keysPerBuildCall/keysPerWalk, 1), newest, before)
	if err != nil || len(sets) == 0 {
		return false, err
	}
	keys := []string{sh.Keys.State(), sh.Keys.Index(board.Name)}
	for _, set := range sets {
		walk := walkPlan{Walked: store.SetPlan{Bucket: set.Kind == ranking.BucketSet, Entry: set.IndexEntry()}}
		keys, walk.Set = store.PlanSet(sh.Keys, keys, board, ranking.SetRef{Kind: ranking.WindowSet, Period: window, Scope: set.Scope})
		walk.Walked.Key = len(keys) + 1
		keys = sh.Keys.AppendSet(keys, board, ranking.SetRef{Kind: ranking.WindowSet, Period: window - 1, Scope: set.Scope})
		for period := window - ranking.Period(board.Window.Length); period <= window; period++ {
			if period == window && set.Kind == ranking.BucketSet {
				walk.Walked.Key = len(keys) + 1
			}
			keys = sh.Keys.AppendSet(keys, board, ranking.SetRef{Kind: ranking.BucketSet, Period: period, Scope: set.Scope})
		}
		plan.Walks = append(plan.Walks, walk)
	}
	return true, job.step(ctx, lua.BuildWindow, keys, store.ToJSON(&plan))
}
