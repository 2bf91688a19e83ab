package ranking

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// LogEnds reports, for each partition of some topics, the offset after its last record.
type LogEnds func(ctx context.Context, topics []string) (map[Partition]Position, error)

// Upkeep does whatever has fallen due: it removes banned members, builds
// windows, sweeps periods past keep and rotates the ledgers. Every instance runs
// it. One that finds another at the same work leaves that work for its next run.
func (s *Store) Upkeep(ctx context.Context, ends LogEnds) error {
	failures := make([]error, len(s.shards))
	// One shard that fails must not hold up the others.
	_ = s.eachShard(ctx, func(ctx context.Context, shard *shard) error {
		failures[shard.number] = shard.upkeep(ctx, ends)
		return nil
	})
	return errors.Join(failures...)
}

func (sh *shard) upkeep(ctx context.Context, ends LogEnds) error {
	current, err := sh.refresh(ctx)
	if err != nil {
		return err
	}
	var failures []error
	attempt := func(what string, task func(*view) error) {
		current := sh.view.Load()
		if current.unwritable != nil {
			return
		}
		if err := task(current); err != nil && !errors.Is(err, errOvertaken) {
			failures = append(failures, fmt.Errorf("%s: %w", what, err))
		}
	}
	attempt("remove banned members", func(current *view) error { return sh.removeBanned(ctx, current) })
	for number := range sh.store.options.Boards {
		name := sh.store.options.Boards[number].Name
		attempt("build board "+name, func(current *view) error { return sh.build(ctx, current, number) })
		attempt("sweep board "+name, func(current *view) error { return sh.sweep(ctx, current, number) })
	}
	for name := range current.state.Sources {
		attempt("rotate the ledger of "+name, func(current *view) error { return sh.rotate(ctx, current, name, ends) })
	}
	return errors.Join(failures...)
}

// job is this instance's hold on work that lua/shared_job.lua describes.
type job struct {
	shard *shard
	stamp string
	field string
	// goal starts the progress of this work, and not that of any other under the field.
	goal     string
	progress string
}

const jobDone = "done"

func (sh *shard) resumeJob(ctx context.Context, current *view, name, goal string) (*job, error) {
	resumed := &job{shard: sh, stamp: current.stamp, field: "job:" + name, goal: goal}
	var err error
	resumed.progress, err = sh.store.readField(ctx, sh.keys.state(), resumed.field)
	return resumed, err
}

// place is how far the work has got, and empty at its start.
func (j *job) place() string {
	if place, ours := strings.CutPrefix(j.progress, j.goal); ours {
		return place
	}
	return ""
}

// step makes one call. keys starts with the state's.
func (j *job) step(ctx context.Context, script script, keys []string, arguments ...any) error {
	arguments = append([]any{j.stamp, j.field, j.progress, j.goal}, arguments...)
	progress, err := j.shard.store.call(ctx, script, keys, arguments...).Text()
	j.progress = progress
	return orOvertaken(err)
}

// spent lets a swap hold only if Redis still has all of the job's work.
func (j *job) spent() fieldChange { return fieldChange{Field: j.field, From: j.progress} }
