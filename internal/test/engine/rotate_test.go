package engine

import (
	"context"
	"fmt"
	"testing"
	"time"

	"rollrank/internal/test/model"
	"rollrank/internal/test/testenv"
	"rollrank/ranking"
	"rollrank/ranking/store"
	"rollrank/ranking/upkeep"
)

func (r *rig) wantIDs(want int64) {
	r.t.Helper()
	sizes, err := r.store.LedgerSizes(context.Background())
	testenv.Must(r.t, err)
	if sizes[0] != want {
		r.t.Fatalf("the ledger holds %d IDs, want %d", sizes[0], want)
	}
}

// live lets time pass in steps, with upkeep after each, over a log that ends at end.
func (r *rig) live(duration time.Duration, end int64) {
	r.t.Helper()
	for step := r.options.DedupWindow / upkeep.GenerationsPerWindow; duration > 0; duration -= step {
		r.wait(step)
		testenv.Must(r.t, upkeep.Run(context.Background(), r.store, func(context.Context, []string) (map[ranking.Partition]store.Position, error) {
			return map[ranking.Partition]store.Position{onlyPartition: {Offset: end}}, nil
		}))
	}
}

func TestAnIDIsRememberedForTheWindowAndThenTooLate(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	r := newRig(t, server, plainBoard("g", "7d"))
	gift, frame := r.gift("gift", "m", 1, christmas), r.gift("frame", "m", 1, christmas)
	frame.Streak = &model.Streak{Key: "combo", Count: 1}
	testenv.Must(t, r.writeAt(t.Context(), []model.Event{gift, frame}))

	r.live(r.options.DedupWindow, 2)
	r.expect(ranking.Duplicate, gift)
	straggler := r.gift("straggler", "m", 1, christmas.Add(-time.Hour))
	r.expect(ranking.Applied, straggler)

	r.live(r.options.DedupWindow/upkeep.GenerationsPerWindow, 2)
	r.wantIDs(1)
	if len(server.Client.Keys(t.Context(), "rollrank:streaks:*").Val()) != 0 {
		t.Error("the streak outlived its IDs")
	}
	r.expect(ranking.TooLate, gift)
	r.expect(ranking.TooLate, gift)
	r.expect(ranking.Duplicate, straggler)
	r.expect(ranking.Applied, r.gift("newer", "m", 1, christmas.Add(time.Microsecond)))
	r.expect(ranking.Expired, r.gift("ancient", "m", 1, christmas.AddDate(-1, 0, 0)))
	otherSource := gift
	otherSource.Source = "b"
	r.expect(ranking.Applied, otherSource)
}

func TestRotationGoesOnAfterAClockIsPutBack(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.Redis(t), plainBoard("g", "all"))
	testenv.Must(t, r.writeAt(t.Context(), r.crowd("e", 1)))
	r.wait(365 * oneDay)
	r.upkeep()
	r.wait(-365 * oneDay)
	r.live(r.options.DedupWindow, 1)
	r.wantIDs(1)
	r.live(r.options.DedupWindow/2, 1)
	r.wantIDs(0)
}

func TestABacklogKeepsIDsHoweverOld(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.Redis(t), plainBoard("g", "all"))
	gift := r.gift("gift", "m", 1, christmas)
	testenv.Must(t, r.writeAt(t.Context(), []model.Event{gift}))
	// Long enough for a one-byte generation to wrap.
	r.live(20*r.options.DedupWindow, 2)
	r.expect(ranking.Duplicate, gift)

	testenv.Must(t, r.writeAt(t.Context(), []model.Event{gift}))
	r.live(time.Hour, 3)
	r.expect(ranking.TooLate, gift)
}

func TestARollbackJustBeforeForgettingKeepsTheIDs(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	r := newRig(t, server, plainBoard("g", "all"))
	gift := r.gift("gift", "m", 1, christmas)
	testenv.Must(t, r.writeAt(t.Context(), []model.Event{gift}))
	r.live(2*r.options.DedupWindow, 2)
	snapshot := server.Snapshot()
	testenv.Must(t, r.writeAt(t.Context(), []model.Event{gift}))
	r.beforeScript = func(string) error {
		r.beforeScript = nil
		server.Restore(snapshot)
		return nil
	}
	// The call may also fail on a connection to the old server, so the outcome is what counts.
	_ = upkeep.Run(t.Context(), r.store, func(context.Context, []string) (map[ranking.Partition]store.Position, error) {
		return map[ranking.Partition]store.Position{onlyPartition: {Offset: 2}}, nil
	})
	r.wantOffset(1)
	r.expect(ranking.Duplicate, gift)
}

func TestABatchReadBeforeTheLedgerForgotIsReadAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.Redis(t), plainBoard("g", "7d"))
	gift := r.gift("gift", "m", 1, christmas)
	testenv.Must(t, r.writeAt(t.Context(), []model.Event{gift}))
	paused := r.open()
	testenv.Must(t, paused.Join(t.Context()))
	writer := r.own(paused)
	testenv.Must(t, writer.read(t.Context(), []model.Event{gift}))
	r.live(2*r.options.DedupWindow, 1)
	wantRewound(t, writer.count(t.Context(), nil))
}

func TestGenerationsWrapWithoutLosingAnID(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.Redis(t), plainBoard("g", "all"))
	testenv.Must(t, r.writeAt(t.Context(), nil))
	var gifts []model.Event
	// A forgotten generation costs a walk of the ledger, so the quiet ones go in bulk.
	r.live(245*r.options.DedupWindow/upkeep.GenerationsPerWindow, 1)
	for i := range 40 {
		gifts = append(gifts, r.gift(fmt.Sprint(i), "m", 1, *r.now.Load()))
		r.expect(ranking.Applied, gifts[i])
		r.live(time.Hour, 0)
		r.expect(ranking.Duplicate, gifts[max(i+1-upkeep.GenerationsPerWindow, 0)])
	}
	r.wantIDs(upkeep.GenerationsPerWindow)
}
