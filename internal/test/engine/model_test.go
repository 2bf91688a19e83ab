package engine

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"rollrank/internal/test/model"
	"rollrank/internal/test/testenv"
	"rollrank/ranking"
	"rollrank/ranking/store"
)

var historySeeds = flag.Int("seeds", 2, "random histories for each window")

// history draws a random life of one deployment: events, repeats, batch cuts,
// clock steps, interrupted upkeep, restarts and changes of strategy.
type history struct {
	*rig
	random *rand.Rand
	period time.Duration
	sent   []model.Event
	// sharded events must agree with their copies on member and scope.
	sharded bool
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

var periodLengths = map[ranking.Unit]time.Duration{
	ranking.UnitHour: time.Hour, ranking.UnitDay: 24 * time.Hour, ranking.UnitWeek: 7 * 24 * time.Hour, ranking.UnitMonth: 30 * 24 * time.Hour, ranking.UnitAll: 24 * time.Hour,
}

// everyKind has a board for each op, tie rule and strategy of a window.
func everyKind(t *testing.T, random *rand.Rand, window string, start time.Time) []ranking.Board {
	zone, err := time.LoadLocation(pick(random, "UTC", "Asia/Shanghai", "America/New_York", "America/Santiago", "Australia/Lord_Howe", "Asia/Kolkata"))
	testenv.Must(t, err)
	var boards []ranking.Board
	for _, op := range []ranking.Op{ranking.OpSum, ranking.OpMax, ranking.OpMin, ranking.OpLatest} {
		for _, ties := range []ranking.Ties{ranking.TiesMember, ranking.TiesFirst} {
			board := plainBoard(fmt.Sprintf("%s_%s", op, ties), window)
			period := periodLengths[board.Window.Unit]
			board.Zone, board.Op, board.Ties, board.Strategy = zone, op, ties, ranking.StrategyFanout
			board.Order, board.Scoped = pick(random, ranking.OrderDesc, ranking.OrderAsc), random.IntN(3) == 0
			board.Keep = pick(random, 0, period, 3*period+time.Minute, ranking.KeepForever)
			if random.IntN(4) == 0 {
				board.Banned = map[string]bool{"m1": true}
			}
			if board.Window.Unit != ranking.UnitAll && random.IntN(4) == 0 {
				board.From, board.Until = start.Add(-period/2), start.Add(4*period)
			}
			if random.IntN(3) > 0 {
				board.Name = "where_" + board.Name
			}
			boards = append(boards, board)
			if board.Window.Rolling() {
				board.Name, board.Strategy = board.Name+"_twin", ranking.StrategyIncremental
				boards = append(boards, board)
			}
		}
	}
	return boards
}

// event passes the where of some boards, which may differ from one copy to the next.
func (h *history) event() model.Event {
	event := h.unfiltered()
	h.sent = append(h.sent, event)
	passes := map[string]bool{}
	event.Entries = slices.DeleteFunc(slices.Clone(event.Entries), func(entry model.Entry) bool {
		name := strings.TrimSuffix(entry.Board, "_twin")
		if _, drawn := passes[name]; !drawn {
			passes[name] = name == h.options.Boards[0].Name || !strings.HasPrefix(name, "where_") || h.random.IntN(2) == 0
		}
		return !passes[name]
	})
	return event
}

func (h *history) unfiltered() model.Event {
	length := h.options.Boards[0].Window.Length
	age := time.Duration(h.random.Int64N(int64(pick(h.random, time.Second, h.period, 3*h.period, time.Duration(length+2)*h.period))))
	at := h.now.Load().Add(pick(h.random, 0, 0, 0, time.Hour) - age).Truncate(pick(h.random, time.Microsecond, time.Second, time.Hour))
	id, member := fmt.Sprint("e", len(h.sent)), fmt.Sprint("m", h.random.IntN(12))
	amount := pick(h.random, 0, 1, 1, 2, 5, -1, -5, h.random.Int64N(1<<40), -h.random.Int64N(1<<40))
	if len(h.sent) > 0 && h.random.IntN(5) == 0 {
		copied := pick(h.random, h.sent...)
		if h.sharded || copied.Streak != nil || h.random.IntN(2) == 0 {
			copied.Time = pick(h.random, copied.Time, at)
			return copied
		}
		id = copied.ID
	}
	event := h.gift(id, member, amount, at)
	event.Source = pick(h.random, "a", "b")
	if h.random.IntN(3) == 0 {
		event.Streak = &model.Streak{Key: fmt.Sprint(member, "/", h.random.IntN(2)), Count: 1 + h.random.Int64N(20)}
		for i := range event.Entries {
			event.Entries[i].PerIncrease = h.options.Boards[i].Op == ranking.OpSum
		}
	}
	return event
}

func (h *history) step() {
	switch h.random.IntN(10) {
	case 0, 1:
		length := h.options.Boards[0].Window.Length
		h.wait(time.Duration(h.random.Int64N(int64(pick(h.random, h.period, h.period, 3*h.period, time.Duration(min(length+3, 12))*h.period)))))
	case 2, 3:
		h.upkeepUntilKilled(h.random.Int32N(40))
	case 4:
		h.check()
	case 5:
		if board := &h.options.Boards[h.random.IntN(len(h.options.Boards))]; board.Window.Rolling() {
			board.Strategy = pick(h.random, ranking.StrategyFanout, ranking.StrategyIncremental)
		}
		testenv.Must(h.t, h.restart())
	default:
		events := make([]model.Event, 1+h.random.IntN(pick(h.random, 3, 40)))
		for i := range events {
			events[i] = h.event()
		}
		h.count(events...)
	}
}

// checkTwins goes beyond the model: both strategies store the very same doubles.
func (h *history) checkTwins() {
	for _, shard := range h.store.Shards() {
		for i := 0; i+1 < len(h.options.Boards) && h.options.Boards[i].Window.Rolling(); i += 2 {
			board, twin := &h.options.Boards[i], &h.options.Boards[i+1]
			scope := map[bool]string{true: "room:0"}[board.Scoped]
			read := func(board *ranking.Board) []redis.Z {
				members, err := h.client.ZRangeWithScores(context.Background(), shard.Keys.Board(board, scope, board.PeriodAt(*h.now.Load())), 0, -1).Result()
				testenv.Must(h.t, err)
				return members
			}
			if !slices.Equal(read(board), read(twin)) {
				h.t.Fatalf("%s has %v and its twin %v", board.Name, read(board), read(twin))
			}
		}
	}
}

func runHistory(t *testing.T, client redis.UniversalClient, config store.RedisConfig, window string, seed int) {
	random := rand.New(rand.NewPCG(uint64(seed), uint64(len(window))<<8|uint64(window[0])))
	// Days before a year end with a week 53, a leap day, and the clock changes of both hemispheres.
	start, err := time.Parse(time.DateOnly, pick(random, "2020-12-29", "2024-02-27", "2024-03-08", "2024-04-04", "2024-09-05", "2024-11-01"))
	testenv.Must(t, err)
	boards := everyKind(t, random, window, start)
	h := &history{
		rig: newRigAt(t, client, config, start, boards), random: random,
		period: periodLengths[boards[0].Window.Unit], sharded: config.Shards > 1,
	}
	for range 40 {
		h.step()
	}
	h.check()
	h.checkTwins()
}

func TestEveryKindOfBoardEqualsTheModel(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	for _, window := range []string{"2d", "7d", "30d", "3h", "24h", "hour", "day", "week", "month", "all"} {
		for seed := range *historySeeds {
			t.Run(fmt.Sprintf("%s/seed=%d", window, seed), func(t *testing.T) {
				testenv.Must(t, server.Client.FlushAll(t.Context()).Err())
				runHistory(t, server.Client, store.RedisConfig{URL: server.URL, Namespace: "rollrank"}, window, seed)
			})
		}
	}
}

func TestShardedBoardsEqualTheModel(t *testing.T) {
	t.Parallel()
	cluster := testenv.Cluster(t)
	for _, window := range []string{"7d", "day"} {
		for seed := range *historySeeds {
			t.Run(fmt.Sprintf("%s/seed=%d", window, seed), func(t *testing.T) {
				for _, master := range cluster.Masters {
					testenv.Must(t, master.Client.FlushAll(t.Context()).Err())
				}
				runHistory(t, cluster.Client, store.RedisConfig{URL: cluster.URL, Mode: store.ModeCluster, Shards: 3, Namespace: "rollrank"}, window, seed)
			})
		}
	}
}
