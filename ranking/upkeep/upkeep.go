// Package upkeep does the work that time brings: it builds windows, sweeps old
// periods, removes banned members and forgets event IDs.
package upkeep

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"rollrank/lua"
	"rollrank/ranking"
	"rollrank/ranking/ledger"
	"rollrank/ranking/store"
)

type shard struct{ *store.Shard }

// LogEnds reports, for each partition of some topics, the offset after its last record.
type LogEnds func(ctx context.Context, topics []string) (map[ranking.Partition]store.Position, error)

// Run does whatever has fallen due: it removes banned members, builds
// windows, sweeps periods past keep and rotates the ledgers. Every instance runs
// it. One that finds another at the same work leaves that work for its next run.
func Run(ctx context.Context, s *store.Store, ends LogEnds) error {
	failures := make([]error, len(s.Shards()))
	// One shard that fails must not hold up the others.
	_ = s.EachShard(ctx, func(ctx context.Context, sh *store.Shard) error {
		failures[sh.Number] = shard{sh}.upkeep(ctx, ends)
		return nil
	})
	return errors.Join(failures...)
}

func (sh shard) upkeep(ctx context.Context, ends LogEnds) error {
	current, err := sh.Refresh(ctx)
	if err != nil {
		return err
	}
	var failures []error
	attempt := func(what string, task func(*store.View) error) {
		current := sh.View()
		if current.Unwritable != nil {
			return
		}
		if err := task(current); err != nil && !errors.Is(err, store.ErrOvertaken) {
			failures = append(failures, fmt.Errorf("%s: %w", what, err))
		}
	}
	attempt("remove banned members", func(current *store.View) error { return sh.removeBanned(ctx, current) })
	for number := range sh.Store.Options().Boards {
		name := sh.Store.Options().Boards[number].Name
		attempt("build board "+name, func(current *store.View) error { return sh.build(ctx, current, number) })
		attempt("sweep board "+name, func(current *store.View) error { return sh.sweep(ctx, current, number) })
	}
	for name := range current.State.Sources {
		attempt("rotate the ledger of "+name, func(current *store.View) error { return sh.rotate(ctx, current, name, ends) })
	}
	return errors.Join(failures...)
}

// job is this instance's hold on work that lua/shared_job.lua describes.
type job struct {
	shard        shard
	stateVersion string
	field        string
	// goal starts the progress of this work, and not that of any other under the field.
	goal     string
	progress string
}

const jobDone = "done"

func (sh shard) resumeJob(ctx context.Context, current *store.View, name, goal string) (*job, error) {
	resumed := &job{shard: sh, stateVersion: current.Version, field: "job:" + name, goal: goal}
	var err error
	resumed.progress, err = sh.Store.ReadField(ctx, sh.Keys.State(), resumed.field)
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
func (j *job) step(ctx context.Context, script lua.Script, keys []string, arguments ...any) error {
	return j.call(ctx, script, keys, j.arguments(arguments...))
}

// arguments puts those that every job's script starts with in front of its own.
func (j *job) arguments(own ...any) []any {
	return append([]any{j.stateVersion, j.field, j.progress, j.goal}, own...)
}

func (j *job) call(ctx context.Context, script lua.Script, keys []string, arguments []any) error {
	progress, err := j.shard.Store.Call(ctx, script, keys, arguments...).Text()
	if progress == store.ReplyConflict {
		return ledger.ErrConflict
	}
	j.progress = progress
	return store.OrOvertaken(err)
}

// spent lets a swap hold only if Redis still has all of the job's work.
func (j *job) spent() store.FieldChange { return store.FieldChange{Field: j.field, From: j.progress} }
