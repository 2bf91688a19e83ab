package engine

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"rollrank/internal/test/model"
	"rollrank/internal/test/testenv"
	"rollrank/lua"
	"rollrank/ranking"
	"rollrank/ranking/store"
)

// writeAt writes events as the records that follow the position in Redis.
func (r *rig) writeAt(ctx context.Context, events []model.Event) error {
	return r.own(r.store).count(ctx, events)
}

func (r *rig) wantOffset(want int64) {
	r.t.Helper()
	positions, err := r.store.Positions(context.Background(), []ranking.Partition{onlyPartition})
	testenv.Must(r.t, err)
	if got := positions.Earliest(onlyPartition).Offset; got != want {
		r.t.Fatalf("the position is %d, want %d", got, want)
	}
}

func wantRewound(t *testing.T, err error) {
	t.Helper()
	if !errors.Is(err, store.ErrRewound) {
		t.Fatalf("got %v, want ErrRewound", err)
	}
}

// beforeCall does something just before the nth call of a script from now.
func (r *rig) beforeCall(script lua.Script, nth int, do func()) {
	r.beforeScript = func(name string) error {
		if name == script.Name {
			if nth--; nth == 0 {
				do()
			}
		}
		return nil
	}
}

func (r *rig) addToModel(events []model.Event) {
	for _, event := range events {
		r.model.Add(event)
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
	r.beforeScript = func(script string) error {
		if script == lua.AddScores.Name {
			calls++
		}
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

func TestAFrameAfterACampaignLeavesTheOneBeforeItsIncrease(t *testing.T) {
	t.Parallel()
	server, board := testenv.Redis(t), plainBoard("g", "all")
	board.Until = christmas
	r := newRig(t, server, board)
	r.count(r.gift("gift", "ann", 1, christmas.Add(-time.Hour)), r.frame("bob", 1, christmas.Add(-time.Second)), r.frame("bob", 2, christmas))
	wantScore(t, server, "g:all", "bob", 10)
}

func TestAnAmountOfZeroLeavesTheTieTimeAlone(t *testing.T) {
	t.Parallel()
	for name, perWrite := range map[string]int{"together": 6, "one by one": 1} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, board := testenv.Redis(t), plainBoard("g", "day")
			board.Ties = ranking.TiesFirst
			r := newRig(t, server, board)
			var events []model.Event
			for i, member := range []string{"ann", "bob", "ann", "cy", "di", "cy"} {
				events = append(events, r.gift(fmt.Sprint(i), member, []int64{5, 5, 0, 0, 0, 0}[i], christmas.Add(time.Duration(i)*time.Minute)))
			}
			for some := range slices.Chunk(events, perWrite) {
				r.count(some...)
			}
			got := server.Client.ZRangeArgs(t.Context(), redis.ZRangeArgs{Key: "g:20231225", Start: 0, Stop: -1, Rev: true}).Val()
			if want := []string{"ann", "bob", "cy", "di"}; !slices.Equal(got, want) {
				t.Fatalf("the order is %v, want %v", got, want)
			}
		})
	}
}

func TestWideEventsAreWrittenInShortCallsThatKeepABoardsDaysTogether(t *testing.T) {
	t.Parallel()
	var boards []ranking.Board
	for i := range 12 {
		board := plainBoard(fmt.Sprint("g", i), "366d")
		board.Strategy = ranking.StrategyFanout
		boards = append(boards, board)
	}
	r := newRig(t, testenv.Redis(t), boards...)
	var keysOfCalls []int
	r.store.Client().AddHook(testenv.AfterCommand(func(cmd redis.Cmder) {
		if _, taken := cmd.(*redis.Cmd); taken && cmd.Args()[1] == lua.AddScores.Hash() {
			keysOfCalls = append(keysOfCalls, cmd.Args()[2].(int))
		}
	}))
	r.count(r.crowd("e", 3)...)
	// The state, the hash of lists, the list and the board's index come first.
	if least, most := slices.Min(keysOfCalls), slices.Max(keysOfCalls); least != 4+366 || most != least {
		t.Fatalf("the calls had from %d to %d keys, want one board's days each", least, most)
	}
	r.check()
}

func TestAMemberWithManyPeriodsIsWrittenOverSeveralCalls(t *testing.T) {
	t.Parallel()
	board := plainBoard("g", "168h")
	board.Keep, board.Ties = ranking.KeepForever, ranking.TiesFirst
	r := newRig(t, testenv.Redis(t), board)
	var events []model.Event
	for i := range 1500 {
		events = append(events, r.gift(fmt.Sprint(i), fmt.Sprint("m", i%2), int64(i), christmas.Add(-time.Duration(i*7919%700)*time.Hour)))
	}
	r.count(events...)
	r.check()
}

// Short streaks whose frames mostly agree, but now and then differ in order, date, price or where.
func TestFramesOfOneBatchCountAsInTheirOrder(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	for seed := range uint64(*historySeeds) {
		testenv.Must(t, server.Client.FlushAll(t.Context()).Err())
		random, timed, campaign := rand.New(rand.NewPCG(seed, 3)), plainBoard("timed", "hour"), plainBoard("campaign", "all")
		timed.Ties, campaign.From, campaign.Until = ranking.TiesFirst, christmas.Add(-20*time.Second), christmas.Add(20*time.Second)
		r := newRig(t, server, timed, campaign, plainBoard("where_end", "day"), incrementalBoard("best", ranking.OpMax, false))
		var frames []model.Event
		for streak := range 600 {
			at, count := christmas.Add(time.Duration(random.IntN(80)-40)*time.Second), int64(0)
			for range 1 + random.IntN(6) {
				at, count = at.Add(pick(random, 0, time.Second, time.Second, -time.Second)), max(count+pick[int64](random, 1, 1, 2, 0, -1), 0)
				frame := r.frame(fmt.Sprint("m", streak), count, at)
				frame.Entries[0].Amount = pick[int64](random, 10, 10, 10, 10, 10, 7)
				frames = append(frames, pick(random, frame, frame, frame, frame, failingWhere(frame)))
			}
		}
		for some := range slices.Chunk(frames, 700) {
			r.count(some...)
		}
		r.check()
	}
}
