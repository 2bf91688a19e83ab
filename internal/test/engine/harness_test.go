// Package engine tests the store, the write path and upkeep together, on real Redis.
package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"

	"rollrank/internal/test/model"
	"rollrank/internal/test/testenv"
	"rollrank/lua"
	"rollrank/ranking"
	"rollrank/ranking/store"
	"rollrank/ranking/upkeep"
)

// rig is a Store on a real Redis beside the model, under a clock that the test moves.
type rig struct {
	t       testenv.T
	client  redis.UniversalClient
	options store.Options
	store   *store.Store
	model   *model.Model
	metrics *prometheus.Registry
	now     atomic.Pointer[time.Time]
	// beforeScript runs before each script call of the Store, and may fail it.
	beforeScript func(script string) error
	oneHook      sync.Mutex
}

var christmas = time.Date(2023, 12, 25, 12, 0, 0, 0, time.UTC)

func plainBoard(name, window string) ranking.Board {
	parsed, err := ranking.ParseWindow(window)
	if err != nil {
		panic(err)
	}
	return ranking.Board{
		Name: name, Window: parsed, Zone: time.UTC, Strategy: ranking.AutoStrategy(parsed),
		Op: ranking.OpSum, Order: ranking.OrderDesc, Ties: ranking.TiesMember, Keep: 7 * 24 * time.Hour,
	}
}

func newRig(t testenv.T, server *testenv.RedisServer, boards ...ranking.Board) *rig {
	return newRigAt(t, server.Client, store.RedisConfig{URL: server.URL, Namespace: "rollrank"}, christmas, boards)
}

func newRigAt(t testenv.T, client redis.UniversalClient, config store.RedisConfig, now time.Time, boards []ranking.Board) *rig {
	r := &rig{t: t, client: client}
	r.now.Store(&now)
	r.options = store.Options{
		Redis: config, Boards: boards, DedupWindow: 48 * time.Hour, Clock: func() time.Time { return *r.now.Load() },
		Sources: []ranking.Source{{Name: "a", Topics: []string{"a"}}, {Name: "b", Topics: []string{"b"}}},
	}
	r.options.Logger = slog.New(slog.NewTextHandler(testLog{t}, nil))
	r.model = model.New(modelBoards(boards)...)
	testenv.Must(t, r.restart())
	return r
}

// isFiltered goes by the name, since a where is no part of a ranking.Board.
func isFiltered(board ranking.Board) bool { return strings.HasPrefix(board.Name, "where_") }

func modelBoards(boards []ranking.Board) []model.Board {
	var converted []model.Board
	for _, b := range boards {
		converted = append(converted, model.Board{
			Name: b.Name, Window: b.Window.String(), Zone: b.Zone, Op: string(b.Op), Order: string(b.Order), Ties: string(b.Ties),
			From: b.From, Until: b.Until, Banned: slices.Collect(maps.Keys(b.Banned)), Filtered: isFiltered(b),
		})
	}
	return converted
}

// open is another process with the rig's present options.
func (r *rig) open() *store.Store {
	options := r.options
	options.Boards, options.Sources = slices.Clone(options.Boards), slices.Clone(options.Sources)
	for i := range options.Sources {
		for _, board := range options.Boards {
			if isFiltered(board) {
				options.Sources[i].Filtered = append(slices.Clip(options.Sources[i].Filtered), board.Name)
			}
		}
	}
	db, err := store.Open(options)
	testenv.Must(r.t, err)
	r.t.Cleanup(func() { _ = db.Close() })
	return db
}

func (r *rig) restart() error {
	r.metrics = prometheus.NewRegistry()
	r.options.Metrics = r.metrics
	r.store = r.open()
	r.options.Metrics = nil
	r.store.Client().AddHook(scriptHook{r})
	return r.store.Register(context.Background(), store.Origin{})
}

func (r *rig) wait(duration time.Duration) { r.now.Store(new(r.now.Load().Add(duration))) }

// gift is an event for every board.
func (r *rig) gift(id, member string, amount int64, at time.Time) model.Event {
	event := model.Event{Source: "a", ID: id, Time: at}
	for _, board := range r.options.Boards {
		entry := model.Entry{Board: board.Name, Member: member, Amount: amount}
		if board.Scoped {
			entry.Scope = "room:" + member[len(member)-1:]
		}
		event.Entries = append(event.Entries, entry)
	}
	return event
}

// crowd is one gift, dated now, from each of many members.
func (r *rig) crowd(prefix string, members int) []model.Event {
	events := make([]model.Event, members)
	for i := range events {
		events[i] = r.gift(fmt.Sprint(prefix, i), fmt.Sprint("m", i), int64(i%97+1), *r.now.Load())
	}
	return events
}

// write counts events in the Store alone, on a partition that no test watches.
func (r *rig) write(events ...model.Event) []ranking.Outcome {
	r.t.Helper()
	o, err := takeOver(context.Background(), r.store, ranking.Partition{Topic: "side"}, onlyPartition)
	testenv.Must(r.t, err)
	testenv.Must(r.t, o.count(context.Background(), events))
	return o.outcomes
}

// count counts events in the Store and the model, which must agree on the repeats.
func (r *rig) count(events ...model.Event) {
	r.t.Helper()
	for i, outcome := range r.write(events...) {
		if first := r.model.Add(events[i]); first == (outcome == ranking.Duplicate) {
			r.t.Fatalf("event %s has outcome %d, and the model says first copy: %t", events[i].ID, outcome, first)
		}
	}
}

func (r *rig) expect(want ranking.Outcome, event model.Event) {
	r.t.Helper()
	if got := r.write(event)[0]; got != want {
		r.t.Fatalf("event %s has outcome %d, want %d", event.ID, got, want)
	}
}

// endlessBacklog keeps every ID remembered.
func endlessBacklog(context.Context, []string) (map[ranking.Partition]store.Position, error) {
	return map[ranking.Partition]store.Position{{Topic: "unread"}: {Offset: 1}}, nil
}

func (r *rig) upkeep() {
	r.t.Helper()
	testenv.Must(r.t, upkeep.Run(context.Background(), r.store, endlessBacklog))
}

var errKilled = errors.New("killed")

// upkeepUntilKilled lets some script calls through, and reports whether more were wanted.
func (r *rig) upkeepUntilKilled(calls int32) bool {
	r.t.Helper()
	var made atomic.Int32
	r.beforeScript = func(string) error {
		if made.Add(1) > calls {
			return errKilled
		}
		return nil
	}
	defer func() { r.beforeScript = nil }()
	err := upkeep.Run(context.Background(), r.store, endlessBacklog)
	if !errors.Is(err, errKilled) {
		testenv.Must(r.t, err)
	}
	return err != nil
}

// check brings the upkeep up to date and holds Redis against the model: every
// period from keep ago to the next one is exact, and none before it is left.
func (r *rig) check() {
	r.t.Helper()
	r.upkeep()
	now, oldest, newest := *r.now.Load(), map[string]string{}, map[string]string{}
	for i, board := range modelBoards(r.options.Boards) {
		if keep := r.options.Boards[i].Keep; keep != ranking.KeepForever {
			oldest[board.Name] = board.Label(now.Add(-keep))
		}
		next := now
		for i := 0; i < 32*24 && board.Label(next) == board.Label(now); i++ {
			next = next.Add(time.Hour)
		}
		newest[board.Name] = board.Label(next)
	}
	testenv.Must(r.t, r.model.Compare(context.Background(), r.client, model.View{
		Present: func(board, label string) bool { return label >= oldest[board] && label <= newest[board] },
	}))
	for key := range r.model.Sets() {
		for _, shard := range r.store.Shards() {
			if key.Label < oldest[key.Board] && r.client.Exists(context.Background(), shard.Keys.Tag()+key.String()).Val() != 0 {
				r.t.Fatalf("%s is past keep and still there", key)
			}
		}
	}
}

type scriptHook struct{ rig *rig }

func (scriptHook) DialHook(next redis.DialHook) redis.DialHook { return next }

func (scriptHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (h scriptHook) before(script string) error {
	h.rig.oneHook.Lock()
	defer h.rig.oneHook.Unlock()
	if h.rig.beforeScript == nil {
		return nil
	}
	return h.rig.beforeScript(script)
}

func (h scriptHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		for _, script := range []lua.Script{
			lua.DedupEvents, lua.AddScores, lua.ResizeLedger, lua.BuildWindow, lua.ForgetIDs, lua.ForgetStreaks,
			lua.RemoveMembers, lua.RemoveSets, lua.SwapState, lua.MigrateIDs, lua.MigrateStreaks,
		} {
			if cmd.Name() == "evalsha" && cmd.Args()[1] == script.Hash() {
				if err := h.before(script.Name); err != nil {
					return err
				}
			}
		}
		return next(ctx, cmd)
	}
}

// counter adds up the series of one of the store's counters.
func (r *rig) counter(name string) (sum float64) {
	families, err := r.metrics.Gather()
	testenv.Must(r.t, err)
	for _, family := range families {
		for _, series := range family.GetMetric() {
			if family.GetName() == name {
				sum += series.GetCounter().GetValue()
			}
		}
	}
	return sum
}

// frame is a running total of 10 points a step, for every board.
func (r *rig) frame(member string, count int64, at time.Time) model.Event {
	event := r.gift(member+"'s combo", member, 10, at)
	event.Streak = &model.Streak{Key: event.ID, Count: count}
	for i := range event.Entries {
		event.Entries[i].PerIncrease = r.options.Boards[i].Op == ranking.OpSum
	}
	return event
}

func wantScore(t *testing.T, server *testenv.RedisServer, key, member string, want float64) {
	t.Helper()
	if got := server.Client.ZScore(t.Context(), key, member).Val(); got != want {
		t.Fatalf("%s has %v in %s, want %v", member, got, key, want)
	}
}

type testLog struct{ t testenv.T }

func (l testLog) Write(line []byte) (int, error) {
	l.t.Logf("%s", bytes.TrimSpace(line))
	return len(line), nil
}
