package upkeep

import (
	"context"
	"strconv"

	"rollrank/lua"
	"rollrank/ranking"
	"rollrank/ranking/ledger"
	"rollrank/ranking/store"
)

// purge frees the memory of the generations that are forgotten.
func (sh shard) purge(ctx context.Context, current *store.View, name string) error {
	source := current.State.Sources[name]
	oldest := source.OldestRemembered()
	if source.Purged == oldest {
		return nil
	}
	goal, table := strconv.Itoa(oldest)+"|", sh.Ledger(name)
	ids, err := sh.resumeJob(ctx, current, lua.ForgetIDs.Name+":"+name, goal)
	if err == nil {
		err = forgetIDs(ctx, ids, table, source)
	}
	if err != nil {
		return err
	}

	keys := []string{sh.Keys.State()}
	for hash := range ranking.StreakHashes {
		keys = append(keys, sh.Keys.Streaks(name, hash))
	}
	streaks, err := sh.resumeJob(ctx, current, lua.ForgetStreaks.Name+":"+name, goal)
	for err == nil && streaks.place() != jobDone {
		err = streaks.step(ctx, lua.ForgetStreaks, keys, streaks.place(), oldest)
	}
	if err == nil {
		current, err = sh.Swap(ctx, current, store.Change{
			Spent: []store.FieldChange{ids.spent(), streaks.spent()},
			Edit:  func(state *store.State) { state.Sources[name].Purged = oldest },
		})
	}
	if err != nil {
		return err
	}
	// Shrinking would move entries behind a purge that is under way.
	return sh.ShrinkLedger(ctx, current, table)
}

func forgetIDs(ctx context.Context, work *job, table *ledger.Ledger, source *store.SourceState) error {
	if err := table.LoadSize(ctx); err != nil {
		return err
	}
	return table.InSteps(ctx, func() bool { return work.place() != jobDone }, func(step int64) error {
		first, _ := strconv.ParseInt(work.place(), 10, 64)
		call := &ledger.Call{Keys: []string{work.shard.Keys.State()}, Arguments: work.arguments(nil, nil)}
		own := len(call.Arguments) - 2
		edit, next, err := table.Forget(ctx, call, first, step, source.Generation, source.Generation-source.OldestRemembered())
		if err != nil {
			return err
		}
		call.Arguments[own], call.Arguments[own+1] = jobDone, store.ToJSON(edit)
		if next > 0 {
			call.Arguments[own] = next
		}
		if err = work.call(ctx, lua.ForgetIDs, call.Keys, call.Arguments); err == nil {
			edit.Applied()
		}
		return err
	})
}
