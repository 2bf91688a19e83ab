package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"rollrank/internal/model"
	"rollrank/internal/testenv"
	"rollrank/ranking"
	"rollrank/ranking/store"
	"rollrank/ranking/write"
)

var onlyPartition = ranking.Partition{Topic: "a"}

// writeAt writes events as the records that follow the position in Redis.
func (r *rig) writeAt(ctx context.Context, events []model.Event) error {
	from, err := r.store.Positions(ctx, []ranking.Partition{onlyPartition})
	testenv.Must(r.t, err)
	batch := batchOf(r.store, from, events)
	batch.Advance(onlyPartition, max(from.Earliest(onlyPartition).Offset, 0)+int64(len(events)), 0)
	_, err = write.Write(ctx, r.store, batch, nil)
	return err
}

func (r *rig) wantOffset(want int64) {
	r.t.Helper()
	positions, err := r.store.Positions(context.Background(), []ranking.Partition{onlyPartition})
	testenv.Must(r.t, err)
	if got := positions.Earliest(onlyPartition).Offset; got != want {
		r.t.Fatalf("the position is %d, want %d", got, want)
	}
}

// wantRewound writes a first batch, which must be turned down and leave no position.
func (r *rig) wantRewound(ctx context.Context, events []model.Event) {
	r.t.Helper()
	if err := r.writeAt(ctx, events); !errors.Is(err, store.ErrRewound) {
		r.t.Fatalf("got %v, want ErrRewound", err)
	}
	r.wantOffset(store.NoPosition.Offset)
}

// beforeCall does something just before the nth script call from now.
func (r *rig) beforeCall(nth int, do func()) {
	r.beforeScript = func(string) error {
		if nth--; nth == 0 {
			do()
		}
		return nil
	}
}

func (r *rig) addToModel(events []model.Event) {
	for _, event := range events {
		r.model.Add(event)
	}
}

func TestALateCopyOfAnyCallChangesNothing(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	r := newRig(t, server, plainBoard("g", "7d"))
	var calls [][]any
	r.store.Client().AddHook(testenv.AfterCommand(func(cmd redis.Cmder) {
		r.oneHook.Lock()
		defer r.oneHook.Unlock()
		if strings.HasPrefix(cmd.Name(), "eval") && cmd.Err() == nil {
			calls = append(calls, slices.Clone(cmd.Args()))
		}
	}))
	events := r.crowd("e", 1000)
	testenv.Must(t, r.writeAt(t.Context(), events))
	r.addToModel(events)
	if len(calls) < 3 {
		t.Fatalf("the batch took %d calls, too few to test a chain", len(calls))
	}
	changes := server.Info("rdb_changes_since_last_save")
	for _, call := range calls {
		testenv.Must(t, server.Client.Do(t.Context(), call...).Err())
	}
	if after := server.Info("rdb_changes_since_last_save"); after != changes {
		t.Fatalf("the copies took Redis from %s changes to %s", changes, after)
	}
	r.wantOffset(1000)
	r.check()
}

func TestCallsLostInMidBatchKeepThePositionFromMoving(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	r := newRig(t, server, plainBoard("g", "7d"))
	events, snapshot := r.crowd("e", 1000), server.Snapshot()
	r.beforeCall(3, func() { server.Restore(snapshot) })
	r.wantRewound(t.Context(), events)
	testenv.Must(t, r.writeAt(t.Context(), events))
	r.addToModel(events)
	r.check()
}

func TestABatchFromAnotherPositionWritesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.Redis(t), plainBoard("g", "7d"))
	stale := batchOf(r.store, store.Positions{onlyPartition: {store.NoPosition}}, r.crowd("stale", 5))
	stale.Advance(onlyPartition, 5, 0)
	events := r.crowd("e", 3)
	testenv.Must(t, r.writeAt(t.Context(), events))
	r.addToModel(events)
	if _, err := write.Write(t.Context(), r.store, stale, nil); !errors.Is(err, store.ErrRewound) {
		t.Fatalf("got %v, want ErrRewound", err)
	}
	r.wantOffset(3)
	r.check()
}

func TestACallThatCannotFinishWritesNothing(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string][]any{
		"a key of the wrong type": {"SET", "second:20231231", "text"},
		"another program's key":   {"ZADD", "second:20231231", 5, "m1"},
		"no right to ZADD":        {"ACL", "SETUSER", "default", "-zadd"},
		"no memory":               {"CONFIG", "SET", "maxmemory", "1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := testenv.Redis(t)
			r := newRig(t, server, plainBoard("first", "day"), plainBoard("second", "7d"))
			testenv.Must(t, server.Client.Do(t.Context(), spoil...).Err())
			changes := server.Info("rdb_changes_since_last_save")
			ctx, giveUp := context.WithCancel(t.Context())
			defer giveUp()
			r.beforeCall(3, giveUp)
			if err := r.writeAt(ctx, r.crowd("e", 3)); !errors.Is(err, context.Canceled) {
				t.Fatalf("got %v, want the write to wait until it is cancelled", err)
			}
			if after := server.Info("rdb_changes_since_last_save"); after != changes {
				t.Fatalf("Redis went from %s changes to %s", changes, after)
			}
		})
	}
}

func TestOldEventsOfOneMemberShareACallOnALongWindow(t *testing.T) {
	t.Parallel()
	board := plainBoard("g", "365d")
	board.Keep = ranking.KeepForever
	r := newRig(t, testenv.Redis(t), board)
	var events []model.Event
	for i := range 500 {
		events = append(events, r.gift(fmt.Sprint(i), fmt.Sprint("m", i%2), 1, christmas.AddDate(-2, 0, 0)))
	}
	calls := 0
	r.beforeScript = func(string) error {
		calls++
		return nil
	}
	r.count(events...)
	// The second call is sent again if it overtakes the first.
	if calls > 3 {
		t.Fatalf("two members took %d calls", calls)
	}
	r.check()
}

func TestATotalStopsAtTheLargestExactScore(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	r := newRig(t, server, plainBoard("g", "day"))
	r.write(r.gift("1", "up", ranking.MaxScore-1, christmas), r.gift("2", "down", -ranking.MaxScore, christmas), r.gift("3", "exact", ranking.MaxScore-1, christmas))
	r.write(r.gift("4", "up", 2, christmas), r.gift("5", "down", -ranking.MaxScore, christmas), r.gift("6", "exact", 1, christmas))
	got := server.Client.ZMScore(t.Context(), "g:20231225", "up", "down", "exact").Val()
	if want := []float64{ranking.MaxScore, -ranking.MaxScore, ranking.MaxScore}; !slices.Equal(got, want) {
		t.Fatalf("the scores are %f, want %f", got, want)
	}
	if saturated := r.counter("rollrank_saturated_scores_total"); saturated != 2 {
		t.Fatalf("%v saturations were counted, want 2", saturated)
	}
}

func TestTheFirstToAScoreLeadsAtTheStatedResolution(t *testing.T) {
	t.Parallel()
	board := plainBoard("g", "7d")
	board.Ties = ranking.TiesFirst
	server := testenv.Redis(t)
	r := newRig(t, server, board)
	var want []string
	for _, tie := range []struct {
		points int64
		gap    time.Duration
	}{{8e9, time.Second}, {8e6, time.Millisecond}, {1, time.Microsecond}, {0, time.Microsecond}, {-8e6, time.Millisecond}, {-8e9, time.Second}} {
		// Redis's own order would put z first.
		early, late := fmt.Sprint("a", tie.points), fmt.Sprint("z", tie.points)
		r.count(r.gift(late, late, tie.points, christmas.Add(tie.gap)))
		r.count(r.gift(early, early, tie.points, christmas))
		want = append(want, early, late)
	}
	// A member who was once too large for a fraction gets its exact time back.
	r.count(r.gift("big", "a1", ranking.MaxScore-1, christmas))
	r.check()
	r.count(r.gift("refund", "a1", 1-ranking.MaxScore, christmas))
	r.check()
	if got := server.Client.ZRangeArgs(t.Context(), redis.ZRangeArgs{Key: "g:20231225", Start: 0, Stop: -1, Rev: true}).Val(); !slices.Equal(got, want) {
		t.Fatalf("the order is %v, want %v", got, want)
	}
}

func TestMembersAndScopesStayAsTheyAreWritten(t *testing.T) {
	t.Parallel()
	board := plainBoard("g", "30d")
	board.Scoped = true
	r := newRig(t, testenv.Redis(t), board)
	for i, text := range []string{"007", "1e3", `"\`, "a b\x00c\n", "{tag}", "观众😀\u2028", "<&>", "x:20231225", "*"} {
		event := r.gift(fmt.Sprint(i), "m", 1, christmas)
		event.Entries[0].Member, event.Entries[0].Scope = text, text
		r.count(event)
	}
	r.wait(72 * time.Hour)
	r.check()
}
