package upkeep

import (
	"context"
	"strconv"

	"rollrank/lua"
	"rollrank/ranking"
	"rollrank/ranking/store"
)

// purge frees the memory of the generations that are forgotten.
func (sh shard) purge(ctx context.Context, current *store.View, name string) (*store.View, error) {
	source := current.State.Sources[name]
	oldest := source.OldestRemembered()
	if source.Purged == oldest {
		return current, nil
	}
	goal := strconv.Itoa(oldest) + "|"
	ids, err := sh.resumeJob(ctx, current, lua.ForgetIDs.Name+":"+name, goal)
	for err == nil && ids.place() != jobDone {
		bucket, _ := strconv.ParseInt(ids.place(), 10, 64)
		keys := []string{sh.Keys.State()}
		ledger := sh.PlanLedger(&keys, name)
		ledger.Declare(bucket)
		err = ids.step(ctx, lua.ForgetIDs, keys, store.ToJSON(ledger), bucket, oldest, source.Generation)
	}
	if err != nil {
		return nil, err
	}

	keys := []string{sh.Keys.State()}
	for hash := range ranking.StreakHashes {
		keys = append(keys, sh.Keys.Streaks(name, hash))
	}
	streaks, err := sh.resumeJob(ctx, current, lua.ForgetStreaks.Name+":"+name, goal)
	for err == nil && streaks.place() != jobDone {
		err = streaks.step(ctx, lua.ForgetStreaks, keys, streaks.place(), oldest)
	}
	if err != nil {
		return nil, err
	}
	return sh.Swap(ctx, current, store.Change{
		Spent: []store.FieldChange{ids.spent(), streaks.spent()},
		Edit:  func(state *store.State) { state.Sources[name].Purged = oldest },
	})
}

// shrink gives back the buckets that a ledger no longer needs. It follows a whole
// purge, since it would move entries behind one that is under way.
func (sh shard) shrink(ctx context.Context, purged *store.View, name string) error {
	size, err := sh.LedgerSize(ctx, name)
	if err != nil {
		return err
	}
	return sh.ShrinkLedger(ctx, purged, name, size)
}
