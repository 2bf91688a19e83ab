package ranking

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"time"
)

const (
	// generationsPerWindow sets the ledger's peak at 9/8 of the IDs of one dedup window.
	generationsPerWindow = 8
	// mostGenerations fits the byte that tags each ID. At the limit, the newest generation stays open.
	mostGenerations = 250
)

// generation is the IDs that were counted in one stretch of time.
type generation struct {
	Number   int       `json:"number"`
	ClosedAt time.Time `json:"closed_at"`
	// Due has where each partition ended when the dedup window had passed. A copy of
	// one of the IDs may be waiting anywhere before that, however long the backlog.
	Due map[string]logEnd `json:"due,omitempty"`
}

type logEnd struct {
	Offset  int64  `json:"offset"`
	TopicID string `json:"topic_id"`
}

func (s *sourceState) oldestRemembered() int {
	if len(s.Closed) > 0 {
		return s.Closed[0].Number
	}
	return s.Generation
}

func (s *sourceState) bringBackTo(now time.Time) {
	s.OpenedAt = now
	for i := range s.Closed {
		if s.Closed[i].ClosedAt.After(now) {
			s.Closed[i].ClosedAt = now
		}
	}
}

// rotate closes the present generation of a ledger when its time is up, and
// forgets those that no copy of an event can need any more.
func (sh *shard) rotate(ctx context.Context, current *view, name string, ends LogEnds) (err error) {
	source, now := current.state.Sources[name], sh.store.Now()
	if source == nil {
		return nil
	}
	// A time left by a clock that has since been put back would hold up the rotation until it came.
	span, atLatest := sh.store.options.DedupWindow/generationsPerWindow, latest(now, sh.store.localNow())
	if source.OpenedAt.After(atLatest.Add(span)) {
		current, err = sh.swap(ctx, current, swap{edit: func(state *state) { state.Sources[name].bringBackTo(atLatest) }})
	} else if now.Sub(source.OpenedAt) >= span && source.Generation-source.Purged < mostGenerations {
		current, err = sh.swap(ctx, current, swap{edit: func(state *state) {
			source := state.Sources[name]
			source.Closed = append(source.Closed, generation{Number: source.Generation, ClosedAt: now})
			source.Generation, source.OpenedAt = source.Generation+1, now
		}})
	}
	if err == nil {
		current, err = sh.forgetPassed(ctx, current, name, ends)
	}
	if err == nil {
		err = sh.purge(ctx, current, name)
	}
	return err
}

func (sh *shard) forgetPassed(ctx context.Context, current *view, name string, logEnds LogEnds) (*view, error) {
	source := current.state.Sources[name]
	cutoff := sh.store.surelyNow().Add(-sh.store.options.DedupWindow)
	if len(source.Closed) == 0 || source.Closed[0].ClosedAt.After(cutoff) {
		return current, nil
	}
	var ends map[Partition]Position
	if topics := sh.store.topicsOf(name, source); logEnds != nil && len(topics) > 0 {
		var err error
		if ends, err = logEnds(ctx, topics); err != nil {
			return nil, err
		}
	}
	partitions := slices.Collect(maps.Keys(ends))
	positions, err := sh.positions(ctx, partitions)
	if err != nil {
		return nil, err
	}

	closed, horizon, changed := slices.Clone(source.Closed), source.Horizon, false
	var change swap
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
			change.reached = append(change.reached, leastOffset{Field: partition.field(), Offset: due[partition.String()].Offset})
		}
		field := latestField(name, closed[i].Number)
		held, err := sh.store.readField(ctx, sh.keys.state(), field)
		if err != nil {
			return nil, err
		}
		newest, _ := strconv.ParseInt(cmp.Or(held, "-1"), 10, 64)
		horizon, forgotten, changed = max(horizon, newest), forgotten+1, true
		change.spent = append(change.spent, fieldChange{Field: field, From: held})
	}
	if !changed {
		return current, nil
	}
	change.edit = func(state *state) {
		state.Sources[name].Closed, state.Sources[name].Horizon = closed[forgotten:], horizon
	}
	return sh.swap(ctx, current, change)
}

// dueAt keeps the ends seen first, but not past a log that was since truncated or replaced.
func dueAt(seen map[string]logEnd, ends map[Partition]Position) map[string]logEnd {
	due := make(map[string]logEnd, len(ends))
	for partition, position := range ends {
		end := logEnd{Offset: position.Offset, TopicID: position.TopicID}
		if earlier, ok := seen[partition.String()]; ok && earlier.TopicID == end.TopicID {
			end.Offset = min(end.Offset, earlier.Offset)
		}
		due[partition.String()] = end
	}
	return due
}

// topicsOf joins both lists, which differ while a deploy changes them.
func (s *Store) topicsOf(name string, listed *sourceState) []string {
	topics := slices.Clone(listed.Topics)
	for _, source := range s.options.Sources {
		if source.Name == name {
			topics = append(topics, source.Topics...)
		}
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

// purge frees the memory of the generations that are forgotten.
func (sh *shard) purge(ctx context.Context, current *view, name string) error {
	source := current.state.Sources[name]
	oldest := source.oldestRemembered()
	if source.Purged == oldest {
		return nil
	}
	change := swap{edit: func(state *state) { state.Sources[name].Purged = oldest }}
	for _, work := range []struct {
		script script
		key    string
	}{{forgetIDs, sh.keys.ledger(name)}, {forgetStreaks, sh.keys.streaks(name)}} {
		job, err := sh.resumeJob(ctx, current, work.script.name+":"+name, strconv.Itoa(oldest)+"|")
		for err == nil && job.place() != jobDone {
			err = job.step(ctx, work.script, []string{sh.keys.state(), work.key}, cmp.Or(job.place(), "0"), oldest, source.Generation)
		}
		if err != nil {
			return err
		}
		change.spent = append(change.spent, job.spent())
	}
	_, err := sh.swap(ctx, current, change)
	return err
}
