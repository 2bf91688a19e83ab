package upkeep

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"rollrank/ranking"
	"rollrank/ranking/store"
)

// GenerationsPerWindow sets the ledger's peak at 17/16 of the IDs of one dedup window.
const GenerationsPerWindow = 16

// rotate closes the present generation of a ledger when its time is up, and
// forgets those that no copy of an event can need any more.
func (sh shard) rotate(ctx context.Context, current *store.View, name string, ends LogEnds) (err error) {
	source, now := current.State.Sources[name], sh.Store.Now()
	if source == nil {
		return nil
	}
	// A time left by a clock that has since been put back would hold up the rotation until it came.
	span, atLatest := sh.Store.Options().DedupWindow/GenerationsPerWindow, slices.MaxFunc([]time.Time{now, sh.Store.LocalNow()}, time.Time.Compare)
	if source.OpenedAt.After(atLatest.Add(span)) {
		current, err = sh.Swap(ctx, current, store.Change{Edit: func(state *store.State) { state.Sources[name].BringBackTo(atLatest) }})
	} else if now.Sub(source.OpenedAt) >= span && source.CanCloseGeneration() {
		current, err = sh.Swap(ctx, current, store.Change{Edit: func(state *store.State) { state.Sources[name].CloseGeneration(now) }})
	}
	if err == nil {
		current, err = sh.forgetPassed(ctx, current, name, ends)
	}
	if err == nil {
		err = sh.purge(ctx, current, name)
	}
	return err
}

func (sh shard) forgetPassed(ctx context.Context, current *store.View, name string, logEnds LogEnds) (*store.View, error) {
	source := current.State.Sources[name]
	cutoff := sh.Store.SurelyNow().Add(-sh.Store.Options().DedupWindow)
	if len(source.Closed) == 0 || source.Closed[0].ClosedAt.After(cutoff) {
		return current, nil
	}
	var ends map[ranking.Partition]store.Position
	if topics := topicsOf(sh.Store, name, source); logEnds != nil && len(topics) > 0 {
		var err error
		if ends, err = logEnds(ctx, topics); err != nil {
			return nil, err
		}
	}
	partitions := slices.Collect(maps.Keys(ends))
	positions, err := sh.Positions(ctx, partitions)
	if err != nil {
		return nil, err
	}

	closed, horizon, changed := slices.Clone(source.Closed), source.Horizon, false
	var change store.Change
	forgotten := 0
	for i := 0; i < len(closed) && !closed[i].ClosedAt.After(cutoff); i++ {
		due, passed := dueAt(closed[i].Due, ends), i == forgotten
		changed = changed || !maps.Equal(due, closed[i].Due)
		closed[i].Due = due
		for j, partition := range partitions {
			end := due[partition.String()]
			passed = passed && positions[j].TopicID == end.TopicID && positions[j].Offset >= end.Offset
		}
		if !passed {
			continue
		}
		for _, partition := range partitions {
			change.Reached = append(change.Reached, store.LeastOffset{Field: store.PositionField(partition), Offset: due[partition.String()].Offset})
		}
		field := store.LatestField(name, closed[i].Number)
		held, err := sh.Store.ReadField(ctx, sh.Keys.State(), field)
		if err != nil {
			return nil, err
		}
		newest, _ := strconv.ParseInt(cmp.Or(held, "-1"), 10, 64)
		horizon, forgotten, changed = max(horizon, newest), forgotten+1, true
		change.Spent = append(change.Spent, store.FieldChange{Field: field, From: held})
	}
	if !changed {
		return current, nil
	}
	change.Edit = func(state *store.State) {
		state.Sources[name].Closed, state.Sources[name].Horizon = closed[forgotten:], horizon
	}
	return sh.Swap(ctx, current, change)
}

// dueAt keeps the ends seen first, but not past a log that was since truncated or replaced.
func dueAt(seen map[string]store.LogEnd, ends map[ranking.Partition]store.Position) map[string]store.LogEnd {
	due := make(map[string]store.LogEnd, len(ends))
	for partition, position := range ends {
		end := store.LogEnd{Offset: position.Offset, TopicID: position.TopicID}
		if earlier, ok := seen[partition.String()]; ok && earlier.TopicID == end.TopicID {
			end.Offset = min(end.Offset, earlier.Offset)
		}
		due[partition.String()] = end
	}
	return due
}

// topicsOf joins both lists, which differ while a deploy changes them.
func topicsOf(s *store.Store, name string, listed *store.SourceState) []string {
	topics := slices.Clone(listed.Topics)
	for _, source := range s.Options().Sources {
		if source.Name == name {
			topics = append(topics, source.Topics...)
		}
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}
