package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"rollrank/internal/model"
	"rollrank/internal/testenv"
	"rollrank/ranking"
	"rollrank/ranking/store"
	"rollrank/ranking/upkeep"
	"rollrank/ranking/write"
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
	r.expect(write.Duplicate, gift)
	straggler := r.gift("straggler", "m", 1, christmas.Add(-time.Hour))
	r.expect(write.Applied, straggler)

	r.live(r.options.DedupWindow/upkeep.GenerationsPerWindow, 2)
	r.wantIDs(1)
	if server.Client.Exists(t.Context(), "rollrank:streaks:a").Val() != 0 {
		t.Error("the streak's mark outlived its IDs")
	}
	r.expect(write.TooLate, gift)
	r.expect(write.TooLate, gift)
	r.expect(write.Duplicate, straggler)
	r.expect(write.Applied, r.gift("newer", "m", 1, christmas.Add(time.Microsecond)))
	r.expect(write.Expired, r.gift("ancient", "m", 1, christmas.AddDate(-1, 0, 0)))
	otherSource := gift
	otherSource.Source = "b"
	r.expect(write.Applied, otherSource)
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
	r.live(40*r.options.DedupWindow, 2)
	r.expect(write.Duplicate, gift)

	testenv.Must(t, r.writeAt(t.Context(), []model.Event{gift}))
	r.live(time.Hour, 3)
	r.expect(write.TooLate, gift)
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
	r.expect(write.Duplicate, gift)
}

func TestABatchReadBeforeTheLedgerForgotIsReadAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.Redis(t), plainBoard("g", "7d"))
	gift := r.gift("gift", "m", 1, christmas)
	testenv.Must(t, r.writeAt(t.Context(), []model.Event{gift}))
	paused := r.open()
	testenv.Must(t, paused.Join(t.Context()))
	batch := batchOf(paused, nil, []model.Event{gift})
	r.live(2*r.options.DedupWindow, 1)
	if _, err := write.Write(t.Context(), paused, batch, nil); !errors.Is(err, store.ErrRewound) {
		t.Fatalf("got %v, want ErrRewound", err)
	}
}

func TestGenerationsWrapWithoutLosingAnID(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.Redis(t), plainBoard("g", "all"))
	testenv.Must(t, r.writeAt(t.Context(), nil))
	var gifts []model.Event
	// A forgotten generation costs a walk of the ledger, so the quiet ones go in bulk.
	r.live(245*r.options.DedupWindow/upkeep.GenerationsPerWindow, 1)
	for i := range 24 {
		gifts = append(gifts, r.gift(fmt.Sprint(i), "m", 1, *r.now.Load()))
		r.expect(write.Applied, gifts[i])
		r.live(time.Hour, 0)
		r.expect(write.Duplicate, gifts[max(i+1-upkeep.GenerationsPerWindow, 0)])
	}
	r.wantIDs(upkeep.GenerationsPerWindow)
}

func TestTheLedgerFindsEveryIDAsItGrows(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	r := newRig(t, server, plainBoard("g", "day"))
	gifts := r.crowd("e", 5000)
	r.count(gifts...)
	// Each step claims more IDs than there are, so that the next write splits buckets.
	for i, buckets := range []int{270_000, 524_288, 600_000} {
		testenv.Must(t, server.Client.HSet(t.Context(), "rollrank:ids:a", "ids", buckets*12-1).Err())
		gifts = append(gifts, r.gift(fmt.Sprint("step", i), "m", 1, christmas))
		r.count(gifts[len(gifts)-1])
		if got, _ := server.Client.HGet(t.Context(), "rollrank:ids:a", "buckets").Int(); got != buckets {
			t.Fatalf("the ledger has %d buckets, want %d", got, buckets)
		}
		if at := slices.IndexFunc(r.write(gifts...), func(outcome write.Outcome) bool { return outcome != write.Duplicate }); at >= 0 {
			t.Fatalf("ID %s was lost on the way to %d buckets", gifts[at].ID, buckets)
		}
	}
	r.check()
}
