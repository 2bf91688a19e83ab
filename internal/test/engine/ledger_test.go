package engine

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"rollrank/internal/model"
	"rollrank/internal/testenv"
	"rollrank/ranking"
	"rollrank/ranking/store"
)

// idsOf is gifts for one member, so that the work is the ledger's.
func (r *rig) idsOf(prefix string, count int) []model.Event {
	events := make([]model.Event, count)
	for i := range events {
		events[i] = r.gift(fmt.Sprint(prefix, i), "m", 1, *r.now.Load())
	}
	return events
}

func (r *rig) expectAll(want ranking.Outcome, events []model.Event) {
	r.t.Helper()
	if at := slices.IndexFunc(r.write(events...), func(outcome ranking.Outcome) bool { return outcome != want }); at >= 0 {
		r.t.Fatalf("event %s does not have outcome %d", events[at].ID, want)
	}
}

func (r *rig) ledgerSize() store.LedgerSize {
	size, err := r.store.Shards()[0].LedgerSize(context.Background(), "a")
	testenv.Must(r.t, err)
	return size
}

func TestTheLedgerFindsEveryIDAsItGrowsForgetsAndShrinks(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	r := newRig(t, server, plainBoard("g", "all"))
	testenv.Must(t, r.writeAt(t.Context(), nil))
	old := r.idsOf("old", 40_000)
	r.expectAll(ranking.Applied, old)
	r.live(r.options.DedupWindow/2, 0)
	recent := r.idsOf("recent", 8000)
	r.expectAll(ranking.Applied, recent)
	r.expectAll(ranking.Duplicate, slices.Concat(old, recent))
	grown, pages := r.ledgerSize(), len(server.Client.Keys(t.Context(), "rollrank:ledger:*").Val())

	r.live(r.options.DedupWindow*3/4, 0)
	r.wantIDs(8000)
	r.expectAll(ranking.Duplicate, recent)
	r.expectAll(ranking.TooLate, old[:3000])
	if shrunk, left := r.ledgerSize(), len(server.Client.Keys(t.Context(), "rollrank:ledger:*").Val()); shrunk.Buckets > grown.Buckets/4 || left > pages/2 {
		t.Fatalf("the ledger went from %+v in %d keys to %+v in %d", grown, pages, shrunk, left)
	}
}

func TestTheLedgerFindsEveryIDAcrossBothSizesOfPage(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	r := newRig(t, server, plainBoard("g", "day"))
	gifts := r.idsOf("e", 4000)
	r.expectAll(ranking.Applied, gifts)
	shard := r.store.Shards()[0]
	// Claiming more IDs than there are grows the ledger without the time to write them.
	for _, claimed := range []int64{1_300_000, 2_300_000} {
		testenv.Must(t, server.Client.HSet(t.Context(), "rollrank:state", "ids:a", claimed).Err())
		_, err := shard.GrowLedger(t.Context(), shard.View(), "a", r.ledgerSize())
		testenv.Must(t, err)
		r.expectAll(ranking.Duplicate, gifts)
	}
	for _, key := range server.Client.Keys(t.Context(), "rollrank:ledger:*").Val() {
		if bytes := server.Client.MemoryUsage(t.Context(), key).Val(); bytes > 2<<20+1000 {
			t.Fatalf("%s takes %d bytes", key, bytes)
		}
	}
	testenv.Must(t, server.Client.HSet(t.Context(), "rollrank:state", "ids:a", len(gifts)).Err())
	r.upkeep()
	r.expectAll(ranking.Duplicate, gifts)
	if size := r.ledgerSize(); size.Buckets > 500 {
		t.Fatalf("the ledger is still %+v", size)
	}
}

func TestIDsThatShareABucketAreAllRemembered(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.Redis(t), plainBoard("g", "all"))
	for _, want := range []ranking.Outcome{ranking.Applied, ranking.Duplicate} {
		writer := r.own(r.store)
		for i := range 600 {
			// Most of each is zero, as an unused entry is.
			id := ranking.Fingerprint{9: byte(i >> 8), 10: byte(i)}
			testenv.Must(t, writer.add(t.Context(), &ranking.Event{ID: id, Entries: []ranking.Entry{{Member: []byte("m")}}}))
		}
		testenv.Must(t, writer.count(t.Context(), nil))
		if !slices.Equal(writer.outcomes, slices.Repeat([]ranking.Outcome{want}, 600)) {
			t.Fatalf("the outcomes are %v, want %d", writer.outcomes, want)
		}
		r.write(r.idsOf("grows", 10_000)...)
	}
}
