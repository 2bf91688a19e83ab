package engine

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"rollrank/internal/test/model"
	"rollrank/internal/test/testenv"
	"rollrank/ranking"
	"rollrank/ranking/store"
	"rollrank/ranking/upkeep"
)

const oneDay = 24 * time.Hour

func incrementalBoard(name string, op ranking.Op, scoped bool) ranking.Board {
	board := plainBoard(name, "3d")
	board.Strategy, board.Op, board.Scoped, board.Keep = ranking.StrategyIncremental, op, scoped, oneDay
	if op != ranking.OpSum {
		board.Ties = ranking.TiesFirst
	}
	return board
}

func TestABuildTakesLateEventsRestartsAndOtherServers(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	r := newRig(t, server, incrementalBoard("sum", ranking.OpSum, false), incrementalBoard("best", ranking.OpMax, true))
	for day := range 3 {
		r.count(r.crowd(fmt.Sprint("day", day, "-"), 3000-1000*day)...)
		r.wait(oneDay)
		interruptions := 0
		for r.upkeepUntilKilled(2) {
			interruptions++
			for age := range 4 {
				member := fmt.Sprint("m", interruptions*37+age*1000)
				r.count(r.gift(fmt.Sprint("late", day, member), member, 1000, r.now.Load().Add(-time.Duration(age)*oneDay)))
			}
			// A restarted server hashes differently, so a scan cursor from before is wrong.
			if interruptions == 2 {
				server.Stop()
				server.Start()
			}
			testenv.Must(t, r.restart())
		}
		if interruptions < 4 {
			t.Fatalf("the build was interrupted %d times, too few to test it", interruptions)
		}
		r.check()
	}
	r.wait(10 * oneDay)
	r.check()
	for _, key := range server.Client.Keys(t.Context(), "*").Val() {
		if !strings.HasSuffix(key, ":state") && !strings.HasSuffix(key, ":positions") && !strings.Contains(key, ":ledger:a:") {
			t.Errorf("%s is left after every period has passed", key)
		}
	}
}

func TestTheNextWindowIsReadyBeforeMidnight(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	r := newRig(t, server, plainBoard("g", "30d"))
	r.count(r.gift("leaves", "old", 5, christmas.AddDate(0, 0, -28)), r.gift("stays", "new", 7, christmas))
	r.wait(oneDay)
	r.upkeep()
	if got := server.Client.ZRangeWithScores(t.Context(), "g:20231227", 0, -1).Val(); len(got) != 1 || got[0].Member != "new" || got[0].Score != 7 {
		t.Fatalf("tomorrow's window is %v, want new with 7", got)
	}
}

func TestASlowWriterCannotBringBackASweptPeriod(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.Redis(t), plainBoard("g", "7d"))
	slow := r.open()
	testenv.Must(t, slow.Join(t.Context()))
	events := r.crowd("e", 10)
	writer := r.own(slow)
	testenv.Must(t, writer.leavePending(t.Context(), events))
	r.wait(10 * oneDay)
	r.upkeep()
	_, err := writer.Score(t.Context())
	testenv.Must(t, err)
	if r.client.Exists(t.Context(), "g:20231225").Val() != 0 {
		t.Fatal("a swept period is back")
	}
	r.addToModel(events)
	r.check()
}

func TestOneClockThatJumpsAheadRemovesNothing(t *testing.T) {
	t.Parallel()
	for name, jump := range map[string]func(*store.Options){
		"Redis's": func(o *store.Options) {
			o.LocalClock, o.Clock = o.Clock, func() time.Time { return christmas.AddDate(1, 0, 0) }
		},
		"the machine's": func(o *store.Options) { o.LocalClock = func() time.Time { return christmas.AddDate(1, 0, 0) } },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, testenv.Redis(t), plainBoard("g", "7d"))
			events := r.crowd("e", 10)
			r.count(events...)
			jump(&r.options)
			testenv.Must(t, r.restart())
			for range 2 {
				testenv.Must(t, upkeep.Run(t.Context(), r.store, nil))
			}
			r.count(events...)
			r.check()
		})
	}
}

func TestABanClearsEveryPeriodAlsoBehindAnOlderInstance(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.Redis(t), incrementalBoard("sum", ranking.OpSum, false), incrementalBoard("best", ranking.OpMax, true))
	events, older := r.crowd("e", 3000), r.store
	r.write(events...)
	for i := range r.options.Boards {
		r.options.Boards[i].Banned = map[string]bool{}
		for member := range 1500 {
			r.options.Boards[i].Banned[fmt.Sprint("m", 2*member)] = true
		}
	}
	r.model = model.New(modelBoards(r.options.Boards)...)
	r.addToModel(events)
	testenv.Must(t, r.restart())
	r.check()

	r.expect(ranking.Banned, r.gift("skipped", "m2", 1, christmas))
	testenv.Must(t, r.own(older).count(t.Context(), []model.Event{r.gift("slips in", "m2", 1, christmas)}))
	r.wait(oneDay)
	r.check()
}

func TestManyScopesAreBuiltAndSweptWithoutAScan(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	r := newRig(t, server, incrementalBoard("rooms", ranking.OpSum, true))
	events := r.crowd("e", 3000)
	for i := range events {
		events[i].Entries[0].Scope = fmt.Sprint(i)
	}
	testenv.Must(t, server.Client.ConfigResetStat(t.Context()).Err())
	r.count(events...)
	r.wait(2 * oneDay)
	r.upkeep()
	if stats := server.Client.Info(t.Context(), "commandstats").Val(); strings.Contains(stats, "cmdstat_scan:") || strings.Contains(stats, "cmdstat_keys:") {
		t.Fatalf("the keyspace was walked:\n%s", stats)
	}
	r.check()
}
