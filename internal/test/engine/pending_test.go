package engine

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"rollrank/internal/test/model"
	"rollrank/internal/test/testenv"
	"rollrank/lua"
	"rollrank/ranking"
	"rollrank/ranking/upkeep"
)

// killFrom fails the nth call of a script and all later ones, as the death of its sender would.
func killFrom(script lua.Script, nth int, kill func()) func(string) error {
	return func(name string) error {
		if name == script.Name {
			nth--
		}
		if nth > 0 {
			return nil
		}
		kill()
		return errKilled
	}
}

func TestALateCopyOfAnyCallChangesNothing(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	r := newRig(t, server, plainBoard("g", "7d"))
	var calls [][]any
	r.store.Client().AddHook(testenv.AfterCommand(func(cmd redis.Cmder) {
		if strings.HasPrefix(cmd.Name(), "eval") && cmd.Err() == nil {
			calls = append(calls, slices.Clone(cmd.Args()))
		}
	}))
	events := r.crowd("e", 3500)
	testenv.Must(t, r.writeAt(t.Context(), events))
	r.addToModel(events)
	changes := server.Info("rdb_changes_since_last_save")
	for _, call := range calls {
		testenv.Must(t, server.Client.Do(t.Context(), call...).Err())
	}
	if after := server.Info("rdb_changes_since_last_save"); after != changes || len(calls) < 10 {
		t.Fatalf("the copies of %d calls took Redis from %s changes to %s", len(calls), changes, after)
	}
	r.wantOffset(3500)
	r.check()
}

func TestABatchFromAnotherPositionWritesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.Redis(t), plainBoard("g", "7d"))
	stale, events := r.own(r.store), r.crowd("e", 3)
	testenv.Must(t, r.writeAt(t.Context(), events))
	r.addToModel(events)
	wantRewound(t, stale.count(t.Context(), r.crowd("stale", 5)))
	r.wantOffset(3)
	r.check()
}

func TestTheNextOwnerFinishesAListWhereverItsWriterDied(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	for calls, finished := 1, false; !finished; calls++ {
		testenv.Must(t, server.Client.FlushAll(t.Context()).Err())
		r := newRig(t, server, plainBoard("g", "3d"), incrementalBoard("best", ranking.OpMax, true))
		events := append(r.crowd("e", 250), r.frame("m1", 2, christmas), r.frame("m1", 5, christmas.Add(-oneDay)))
		r.addToModel(events)
		ctx, kill := context.WithCancel(t.Context())
		r.beforeScript = killFrom(lua.AddScores, calls, kill)
		finished = r.writeAt(ctx, events) == nil
		if r.beforeScript = nil; finished && calls < 4 {
			t.Fatalf("the list took %d calls, too few to test", calls-1)
		}
		scored, err := r.store.ScoredPositions(t.Context(), []ranking.Partition{onlyPartition})
		testenv.Must(t, err)
		if got := scored.Earliest(onlyPartition).Offset; (got == int64(len(events))) != finished {
			t.Fatalf("the boards claim the records before %d, and the list is finished: %t", got, finished)
		}
		r.own(r.store)
		r.wantOffset(int64(len(events)))
		r.check()
		wantNoLists(t, r)
	}
}

func wantNoLists(t *testing.T, r *rig) {
	t.Helper()
	if left := r.client.Keys(t.Context(), "*pending*").Val(); len(left) > 0 {
		t.Fatalf("%v are left", left)
	}
}

func TestAListIsLeftToItsWriterUnlessNobodyOwnsItsPartitions(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	r := newRig(t, server, plainBoard("g", "day"))
	testenv.Must(t, r.own(r.store).leavePending(t.Context(), r.crowd("e", 1)))
	other := ranking.Partition{Topic: "b"}
	_, err := takeOver(t.Context(), r.store, other, onlyPartition)
	testenv.Must(t, err)
	wantScore(t, server, "g:20231225", "m0", 0)
	_, err = takeOver(t.Context(), r.store, other)
	testenv.Must(t, err)
	wantScore(t, server, "g:20231225", "m0", 1)
}

func TestSeveralInstancesFinishOneListOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.Redis(t), plainBoard("g", "7d"))
	events, former := r.crowd("e", 3000), r.own(r.store)
	testenv.Must(t, former.leavePending(t.Context(), events))
	var instances errgroup.Group
	for range 3 {
		db := r.open()
		testenv.Must(t, db.Join(t.Context()))
		instances.Go(func() error {
			_, err := takeOver(t.Context(), db, onlyPartition)
			return err
		})
	}
	// It is turned down if another is first.
	_, _ = former.Score(t.Context())
	testenv.Must(t, instances.Wait())
	r.addToModel(events)
	r.check()
	wantNoLists(t, r)
}

func TestARollbackToBetweenTheStepsIsNoticed(t *testing.T) {
	t.Parallel()
	for name, notice := range map[string]func(*rig, *owner) error{
		"without traffic":  func(_ *rig, o *owner) error { return o.Verify(t.Context()) },
		"by the next call": func(r *rig, o *owner) error { return o.count(t.Context(), r.crowd("next", 1)) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := testenv.Redis(t)
			r := newRig(t, server, plainBoard("g", "7d"))
			events, writer := r.crowd("e", 10), r.own(r.store)
			testenv.Must(t, writer.leavePending(t.Context(), events))
			snapshot := server.Snapshot()
			_, err := writer.Score(t.Context())
			testenv.Must(t, err)
			r.restore(server, snapshot)
			wantRewound(t, notice(r, writer))
			r.own(r.store)
			r.addToModel(events)
			r.check()
		})
	}
}

// restore also lets the store find that its connections are dead.
func (r *rig) restore(server *testenv.RedisServer, snapshot testenv.Snapshot) {
	server.Restore(snapshot)
	testenv.Eventually(r.t, func() error { return r.store.Refresh(context.Background()) })
}

// The writer is told that its frame adds 2. Redis then loses the frame before, and a late copy of the call makes it add 5.
func TestSumsThatDifferFromTheListAreNotWritten(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	r := newRig(t, server, plainBoard("g", "day"))
	r.count(r.gift("opens the ledger", "m", 1, christmas))
	snapshot := server.Snapshot()
	r.count(r.frame("ann", 3, christmas))
	var call []any
	r.store.Client().AddHook(testenv.AfterCommand(func(cmd redis.Cmder) {
		if cmd.Name() == "evalsha" && cmd.Args()[1] == lua.DedupEvents.Hash() {
			call = slices.Clone(cmd.Args())
		}
	}))
	writer := r.own(r.store)
	testenv.Must(t, writer.leavePending(t.Context(), []model.Event{r.frame("ann", 5, christmas)}))
	r.restore(server, snapshot)
	testenv.Must(t, lua.DedupEvents.Load(t.Context(), server.Client).Err())
	testenv.Must(t, server.Client.Do(t.Context(), call...).Err())

	_, err := writer.Score(t.Context())
	wantRewound(t, err)
	r.own(r.store)
	wantScore(t, server, "g:20231225", "ann", 50)
}

func TestARecordOfSeveralCallsIsNotPassedOnceRedisHasLostOne(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	r := newRig(t, server, plainBoard("g", "day"))
	testenv.Must(t, r.writeAt(t.Context(), r.crowd("before", 1)))
	writer, snapshot, events := r.own(r.store), server.Snapshot(), r.crowd("e", 2)
	writer.batch.Add(convert(&r.options, &events[0]), onlyPartition, writer.offset)
	testenv.Must(t, writer.count(t.Context(), nil))
	r.restore(server, snapshot)
	wantRewound(t, writer.count(t.Context(), events[1:]))
	r.wantOffset(1)
}

func TestAPositionWaitsForTheLetterOfALateEvent(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.Redis(t), plainBoard("g", "all"))
	gift := r.gift("gift", "m", 1, christmas)
	testenv.Must(t, r.writeAt(t.Context(), []model.Event{gift}))
	r.live(2*r.options.DedupWindow, 1)
	writer := r.own(r.store)
	testenv.Must(t, writer.read(t.Context(), []model.Event{gift}))
	_, err := writer.Dedup(t.Context(), writer.batch, func([]ranking.Outcome) error { return errKilled })
	if !errors.Is(err, errKilled) {
		t.Fatalf("got %v, want the failure of the letter", err)
	}
	r.wantOffset(1)
}

func TestPendingSumsOfADroppedBoardStayOffItsSuccessor(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	r := newRig(t, server, plainBoard("g", "day"), plainBoard("kept", "day"))
	testenv.Must(t, r.own(r.store).leavePending(t.Context(), r.crowd("e", 1)))
	testenv.Must(t, upkeep.Drop(t.Context(), r.store, "g"))
	testenv.Must(t, r.restart())
	r.own(r.store)
	wantScore(t, server, "g:20231225", "m0", 0)
	wantScore(t, server, "kept:20231225", "m0", 1)
}

func TestPendingSumsAllowForWindowsBuiltAndBansMadeMeanwhile(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.Redis(t), incrementalBoard("sum", ranking.OpSum, false))
	events := r.crowd("e", 20)
	testenv.Must(t, r.own(r.store).leavePending(t.Context(), events))
	r.options.Boards[0].Banned = map[string]bool{"m1": true}
	r.model = model.New(modelBoards(r.options.Boards)...)
	testenv.Must(t, r.restart())
	r.wait(oneDay)
	r.upkeep()
	r.own(r.store)
	r.addToModel(events)
	r.check()
}

func TestACallThatCannotFinishWritesNothing(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]struct {
		script lua.Script
		spoil  []any
	}{
		"no right to SETRANGE":    {lua.DedupEvents, []any{"ACL", "SETUSER", "default", "-setrange"}},
		"no memory for IDs":       {lua.DedupEvents, []any{"CONFIG", "SET", "maxmemory", "1"}},
		"a key of the wrong type": {lua.AddScores, []any{"SET", "second:20231231", "text"}},
		"another program's key":   {lua.AddScores, []any{"ZADD", "second:20231231", 5, "m1"}},
		"no right to UNLINK":      {lua.AddScores, []any{"ACL", "SETUSER", "default", "-unlink"}},
		"no memory for scores":    {lua.AddScores, []any{"CONFIG", "SET", "maxmemory", "1"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := testenv.Redis(t)
			r := newRig(t, server, plainBoard("first", "day"), plainBoard("second", "7d"))
			r.write(r.gift("opens the ledger", "m", 1, christmas.Add(-oneDay)))
			ctx, giveUp := context.WithCancel(t.Context())
			defer giveUp()
			var changes string
			kill := killFrom(fault.script, 4, giveUp)
			r.beforeScript = func(script string) error {
				if script == fault.script.Name && changes == "" {
					testenv.Must(t, server.Client.Do(t.Context(), fault.spoil...).Err())
					changes = server.Info("rdb_changes_since_last_save")
				}
				return kill(script)
			}
			if err := r.writeAt(ctx, r.crowd("e", 3)); !errors.Is(err, context.Canceled) {
				t.Fatalf("got %v, want the write to wait until it is cancelled", err)
			}
			if after := server.Info("rdb_changes_since_last_save"); after != changes {
				t.Fatalf("Redis went from %s changes to %s", changes, after)
			}
		})
	}
}

func TestABacklogPassesThroughARedisThatItsListFills(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	r := newRig(t, server, plainBoard("g", "day"))
	log := r.crowd("e", 20_000)
	for i := range log {
		log[i].Entries[0].Member = strings.Repeat("m", 500)
	}
	r.addToModel(log)
	used, _ := strconv.Atoi(server.Info("used_memory"))
	testenv.Must(t, server.Client.ConfigSet(t.Context(), "maxmemory", strconv.Itoa(used+5<<20)).Err())
	owners := 0
	testenv.Eventually(t, func() error {
		owners++
		o := r.own(r.store)
		return o.count(t.Context(), log[o.offset:])
	})
	if owners < 2 {
		t.Fatal("the list never filled Redis")
	}
	r.check()
}

func (r *rig) countRestOfLog(ctx context.Context, log []model.Event, partition, other ranking.Partition) error {
	o, err := takeOver(ctx, r.store, partition, other)
	for err == nil && int(o.offset) < len(log) {
		err = o.count(ctx, log[o.offset:min(int(o.offset)+2500, len(log))])
	}
	return err
}

// Two owners read copies of the same events. At random calls they die, or Redis goes back to an earlier call.
func TestRandomDeathsAndRollbacksEndExact(t *testing.T) {
	t.Parallel()
	for seed := range *historySeeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			server, random := testenv.Redis(t), rand.New(rand.NewPCG(uint64(seed), 2))
			r := newRig(t, server, plainBoard("g", "3d"), incrementalBoard("where_best", ranking.OpMax, true))
			partitions, logs := []ranking.Partition{onlyPartition, {Topic: "a", Number: 1}}, make([][]model.Event, 2)
			for i := range 6000 {
				member := fmt.Sprint("m", random.IntN(150))
				event := pick(random, r.gift(fmt.Sprint(i), member, int64(i), christmas), r.frame(member, random.Int64N(9), christmas))
				for range 1 + random.IntN(2) {
					partition := random.IntN(2)
					logs[partition] = append(logs[partition], event)
				}
				r.model.Add(event)
			}
			snapshots, faults := []testenv.Snapshot{server.Snapshot()}, 0
			consume := func(ctx context.Context, i int) error {
				return r.countRestOfLog(ctx, logs[i], partitions[i], partitions[1-i])
			}
			for faults < 10 {
				ctx, kill := context.WithCancel(t.Context())
				r.beforeScript = func(string) error {
					switch random.IntN(12) {
					case 0:
						kill()
						faults++
					case 1:
						snapshots = append(snapshots, server.Snapshot())
					case 2:
						snapshots = snapshots[:max(len(snapshots)-random.IntN(2), 1)]
						server.Restore(snapshots[len(snapshots)-1])
						faults++
					}
					return nil
				}
				var owners errgroup.Group
				for i := range partitions {
					owners.Go(func() error { return consume(ctx, i) })
				}
				if owners.Wait() == nil {
					r.restore(server, snapshots[len(snapshots)/2])
					snapshots = snapshots[:len(snapshots)/2+1]
				}
				kill()
			}
			r.beforeScript = nil
			for i := range partitions {
				testenv.Eventually(t, func() error { return consume(t.Context(), i) })
			}
			r.check()
			wantNoLists(t, r)
		})
	}
}

// Whichever of two frames with one count gets through before a crash, the replay may read them the other way round.
func TestFramesOfEqualCountLoseNothingInABrokenOffBatch(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.Redis(t), plainBoard("g", "day"))
	var frames []model.Event
	for i := range 3000 {
		frame := r.frame(fmt.Sprint("m", i/2), 5, christmas)
		frame.ID = fmt.Sprint(i)
		frames = append(frames, frame)
	}
	ctx, kill := context.WithCancel(t.Context())
	r.beforeScript = killFrom(lua.DedupEvents, 3, kill)
	if r.writeAt(ctx, frames) == nil {
		t.Fatal("the batch took too few calls to be broken off")
	}
	r.beforeScript = nil
	slices.Reverse(frames)
	testenv.Must(t, r.writeAt(t.Context(), frames))
	r.addToModel(frames)
	r.check()
}

func TestAReplayIsNotPassedOnceRedisHasLostTheIDsThatItFound(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	r := newRig(t, server, plainBoard("g", "day"))
	r.count(r.gift("opens the ledger", "m", 1, christmas))
	events, snapshot := r.crowd("e", 10), server.Snapshot()
	// As after a batch that was broken off, their IDs are recorded and their own position has not moved.
	r.count(events...)
	r.beforeCall(lua.DedupEvents, 1, func() { r.restore(server, snapshot) })
	testenv.Must(t, r.writeAt(t.Context(), events))
	r.check()
}
