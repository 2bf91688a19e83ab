package ranking

import (
	"context"
	"fmt"
	"strings"
)

// keysPerBuildCall bounds the keys declared for a call, which walks as many of their scopes as it has time for.
const keysPerBuildCall = 1000

type buildPlan struct {
	Board  boardRules `json:"board"`
	Length int        `json:"length"`
	Walks  []walkPlan `json:"walks"`
	Node   string     `json:"node"`
	Cursor string     `json:"cursor"`
}

type walkPlan struct {
	Walked setPlan `json:"walked"`
	Set    setPlan `json:"set"`
}

// build keeps an incremental board's windows whole up to the next period's.
// Opening comes first: from then on writers keep a window current, and the job
// has only to bring in what came before.
func (sh *shard) build(ctx context.Context, current *view, number int) (err error) {
	board := &sh.store.options.Boards[number]
	if current.boards[number] == nil {
		return nil
	}
	if next := board.PeriodAt(sh.store.Now()) + 1; current.boards[number].Opened < next {
		current, err = sh.swap(ctx, current, swap{edit: func(state *state) { state.Boards[board.Name].Opened = next }})
	}
	for err == nil && current.boards[number].Built < current.boards[number].Opened {
		current, err = sh.buildNext(ctx, current, number)
	}
	return err
}

func (sh *shard) buildNext(ctx context.Context, current *view, number int) (*view, error) {
	board, listed := &sh.store.options.Boards[number], current.boards[number]
	window := listed.Built + 1
	job, err := sh.resumeJob(ctx, current, "build:"+board.Name, fmt.Sprintf("%d %d|", listed.CompleteFrom.UnixMicro(), window))
	for more := true; err == nil && more; {
		more, err = sh.buildSome(ctx, job, board, window)
	}
	if err != nil {
		return nil, err
	}
	return sh.swap(ctx, current, swap{spent: []fieldChange{job.spent()}, edit: func(state *state) {
		built := state.Boards[board.Name]
		built.Built = window
		if built.Opened == afterAllPeriods && window >= built.LastToBuild {
			built.Built, built.LastToBuild = afterAllPeriods, 0
		}
	}})
}

// buildSome makes the job's next call, and reports whether there was one to make.
func (sh *shard) buildSome(ctx context.Context, job *job, board *Board, window Period) (bool, error) {
	plan := buildPlan{Board: rulesOf(board, 2), Length: board.Window.Length, Cursor: "0"}
	// Every member of a window is in its newest bucket or in the window before.
	newest, before := periodRange(bucketSet, window, window), periodRange(windowSet, window-1, window-1)
	reached := ""
	if place := strings.SplitN(job.place(), " ", 3); len(place) == 3 {
		plan.Node, plan.Cursor, reached = place[0], place[1], place[2]
	}
	if plan.Cursor == "0" {
		newest, before = newest.after(reached), before.after(reached)
	} else {
		newest, before = newest.from(reached), before.from(reached)
	}
	keysPerWalk := (board.Window.Length + 3) * board.keysPerSet()
	sets, err := sh.listSets(ctx, board.Name, max(keysPerBuildCall/keysPerWalk, 1), newest, before)
	if err != nil || len(sets) == 0 {
		return false, err
	}
	keys := []string{sh.keys.state(), sh.keys.index(board.Name)}
	for _, set := range sets {
		walk := walkPlan{Walked: setPlan{Bucket: set.kind == bucketSet, Entry: set.indexEntry()}}
		keys, walk.Set = sh.keys.planSet(keys, board, setRef{kind: windowSet, period: window, scope: set.scope})
		walk.Walked.Key = len(keys) + 1
		keys = sh.keys.appendSet(keys, board, setRef{kind: windowSet, period: window - 1, scope: set.scope})
		for period := window - Period(board.Window.Length); period <= window; period++ {
			if period == window && set.kind == bucketSet {
				walk.Walked.Key = len(keys) + 1
			}
			keys = sh.keys.appendSet(keys, board, setRef{kind: bucketSet, period: period, scope: set.scope})
		}
		plan.Walks = append(plan.Walks, walk)
	}
	return true, job.step(ctx, buildWindow, keys, toJSON(&plan))
}
