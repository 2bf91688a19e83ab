package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"rollrank/internal/test/model"
	"rollrank/internal/test/testenv"
	"rollrank/lua"
	"rollrank/ranking"
	"rollrank/ranking/ledger"
	"rollrank/ranking/store"
	"rollrank/ranking/upkeep"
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

func (r *rig) ledger() *ledger.Ledger {
	ids := r.store.Shards()[0].Ledger("a")
	testenv.Must(r.t, ids.LoadSize(context.Background()))
	return ids
}

func TestTheLedgerFindsEveryIDAsItGrowsForgetsAndShrinks(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	r := newRig(t, server, plainBoard("g", "all"))
	testenv.Must(t, r.writeAt(t.Context(), nil))
	old := r.idsOf("old", 60_000)
	r.expectAll(ranking.Applied, old)
	r.live(r.options.DedupWindow/2, 0)
	recent := r.idsOf("recent", 8000)
	r.expectAll(ranking.Applied, recent)
	r.expectAll(ranking.Duplicate, slices.Concat(old, recent))
	grown, pages := r.ledger().Size, len(server.Client.Keys(t.Context(), "rollrank:ledger:*").Val())

	r.live(r.options.DedupWindow*3/4, 0)
	r.wantIDs(8000)
	r.expectAll(ranking.Duplicate, recent)
	r.expectAll(ranking.TooLate, old[:3000])
	if shrunk, left := r.ledger().Size, len(server.Client.Keys(t.Context(), "rollrank:ledger:*").Val()); shrunk.Buckets > grown.Buckets/4 || left > pages/2 {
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
	for _, room := range []int{1_300_000, 2_300_000} {
		testenv.Must(t, shard.GrowLedger(t.Context(), shard.View(), r.ledger(), room))
		r.expectAll(ranking.Duplicate, gifts)
	}
	for _, key := range server.Client.Keys(t.Context(), "rollrank:ledger:*").Val() {
		if bytes := server.Client.MemoryUsage(t.Context(), key).Val(); bytes > 2<<20+1000 {
			t.Fatalf("%s takes %d bytes", key, bytes)
		}
	}
	testenv.Must(t, shard.ShrinkLedger(t.Context(), shard.View(), r.ledger()))
	r.expectAll(ranking.Duplicate, gifts)
	if size := r.ledger().Size; size.Buckets != 256 {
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
		r.write(r.idsOf("grows", 20_000)...)
	}
}

func TestADamagedLedgerCountsNothing(t *testing.T) {
	t.Parallel()
	const page = "rollrank:ledger:a:170"
	for name, spoil := range map[string][]any{
		"a deleted page":     {"DEL", page},
		"a page of zeros":    {"SET", page, make([]byte, 170*768)},
		"a deleted overflow": {"DEL", page + ":overflow"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := testenv.Redis(t)
			r := newRig(t, server, plainBoard("g", "day"))
			// These fill the ledger's first buckets, with no room made for more.
			gifts := r.idsOf("e", 12_000)
			r.count(gifts...)
			testenv.Must(t, server.Client.Do(t.Context(), spoil...).Err())
			_, err := r.ledger().Look(t.Context(), []ranking.Fingerprint{{0}, {1}, {2}, {3}, {4}, {5}, {6}, {7}, {8}, {9}, {10}, {11}})
			if err == nil || !strings.Contains(err.Error(), spoil[1].(string)+" has been deleted or changed") {
				t.Fatalf("got %v, want the key's name", err)
			}
		})
	}
}

// Both read the ledger before either writes it, as do instances that get copies of an event at the same moment.
func TestOfTwoWritersThatFindAnIDNewOneIsTurnedDown(t *testing.T) {
	t.Parallel()
	for name, meanwhile := range map[string]func(*rig, *store.Store){
		"at the same size": func(*rig, *store.Store) {},
		"once it has grown": func(_ *rig, db *store.Store) {
			shard := db.Shards()[0]
			testenv.Must(t, shard.GrowLedger(t.Context(), shard.View(), shard.Ledger("a"), 50_000))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, testenv.Redis(t), plainBoard("g", "day"))
			gifts, other := r.crowd("e", 3), r.open()
			testenv.Must(t, other.Join(t.Context()))
			r.beforeCall(lua.DedupEvents, 1, func() {
				meanwhile(r, other)
				testenv.Must(t, r.own(other).count(t.Context(), gifts))
			})
			r.expectAll(ranking.Duplicate, gifts)
			r.addToModel(gifts)
			r.check()
		})
	}
}

func TestWritersGrowthAndForgettingShareALedger(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.Redis(t), plainBoard("g", "all"))
	testenv.Must(t, r.writeAt(t.Context(), r.idsOf("forgotten", 10_000)))
	r.live(r.options.DedupWindow, 0)
	r.wait(r.options.DedupWindow / 4)
	gifts := r.idsOf("e", 30_000)
	for i := range gifts {
		gifts[i].Source = []string{"a", "a", "b"}[i%3]
	}
	partitions := []ranking.Partition{{Topic: "x"}, {Topic: "y"}, {Topic: "z"}}
	var instances errgroup.Group
	for i, partition := range partitions {
		db := r.open()
		testenv.Must(t, db.Join(t.Context()))
		o, err := takeOver(t.Context(), db, partition, partitions...)
		testenv.Must(t, err)
		instances.Go(func() (err error) {
			for some := range slices.Chunk(gifts, 1000<<i) {
				err = cmp.Or(err, o.count(t.Context(), some))
			}
			return err
		})
	}
	testenv.Must(t, upkeep.Run(t.Context(), r.store, nil))
	testenv.Must(t, instances.Wait())
	r.wantIDs(20_000)
	if got := r.client.ZScore(t.Context(), "g:all", "m").Val(); got != 40_000 {
		t.Fatalf("the score is %v, want 40000", got)
	}
}
