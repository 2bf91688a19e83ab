package engine

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"rollrank/internal/test/model"
	"rollrank/internal/test/testenv"
	"rollrank/lua"
	"rollrank/ranking"
	"rollrank/ranking/store"
	"rollrank/ranking/upkeep"
)

func addInFormat1(buckets map[string]string, id ranking.Fingerprint, generation int) {
	bucket := strconv.Itoa(int(binary.LittleEndian.Uint32(id[:]) % (1 << 18)))
	buckets[bucket] += string(append(id[2:], byte(generation)))
}

// inFormat1 is the sample of format 1, with many more IDs and streaks written as that format has them.
func inFormat1(t *testing.T, server *testenv.RedisServer) (r *rig, counted []model.Event) {
	r, counted = formatSample(t, server, "1")
	testenv.Must(t, server.Client.FlushAll(t.Context()).Err())
	loadSample(t, server, "1")
	buckets, streaks := server.Client.HGetAll(t.Context(), "rollrank:ids:a").Val(), map[string]string{}
	for i := range 4000 {
		event := r.frame(fmt.Sprint("extra", i), 2, christmas)
		converted := convert(&r.options, &event)
		addInFormat1(buckets, converted.ID, i%2)
		streaks[string(converted.Streak.Key[:])] = "2 0"
		counted = append(counted, event)
	}
	testenv.Must(t, server.Client.HSet(t.Context(), "rollrank:ids:a", buckets).Err())
	testenv.Must(t, server.Client.HSet(t.Context(), "rollrank:streaks:a", streaks).Err())
	return r, counted
}

func wantMigrated(t *testing.T, server *testenv.RedisServer, r *rig, counted []model.Event) {
	t.Helper()
	r.wantOffset(3)
	r.wantIDs(int64(len(counted)))
	r.expectAll(ranking.Duplicate, counted)
	r.check()
	for i := 0; i < 4000; i += 40 {
		member := fmt.Sprint("extra", i)
		r.write(r.frame(member, 3, christmas))
		wantScore(t, server, "plain:20231225", member, 10)
	}
	if server.Client.Exists(t.Context(), "rollrank:ids:a", "rollrank:streaks:a").Val() > 0 || server.Client.HExists(t.Context(), "rollrank:positions", "chain:a/0").Val() {
		t.Fatal("keys of format 1 are left")
	}
	// Each ID keeps its generation, so the older half is forgotten first.
	r.live(r.options.DedupWindow, 3)
	r.wantIDs(2000 + 100)
}

func TestAMigrationGoesOnAfterCrashesAndRollbacks(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	r, counted := inFormat1(t, server)
	var snapshot testenv.Snapshot
	starts := 0
	testenv.Eventually(t, func() error {
		calls := 0
		r.beforeScript = func(string) error {
			if calls++; calls > 7 {
				return errKilled
			}
			return nil
		}
		switch starts++; starts {
		case 2:
			snapshot = server.Snapshot()
		case 4:
			server.Restore(snapshot)
		}
		err := r.restart()
		if err != nil && r.store.Writable() == nil {
			t.Fatal("the store takes writes in mid-migration")
		}
		return err
	})
	if r.beforeScript = nil; starts < 6 {
		t.Fatalf("the migration took %d starts, too few to test it", starts)
	}
	wantMigrated(t, server, r, counted)
}

func TestAMigrationIsNotEndedOnceRedisHasLostSomeOfIt(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	r, counted := inFormat1(t, server)
	var snapshot testenv.Snapshot
	r.beforeCall(lua.MigrateIDs, 3, func() {
		snapshot = server.Snapshot()
		r.beforeCall(lua.SwapState, 1, func() { server.Restore(snapshot) })
	})
	testenv.Eventually(t, r.restart)
	wantMigrated(t, server, r, counted)
}

func TestSeveralInstancesMigrateAFullRedisTogether(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	r, counted := inFormat1(t, server)
	testenv.Must(t, server.Client.ConfigSet(t.Context(), "maxmemory", "1").Err())
	var instances errgroup.Group
	for range 3 {
		db := r.open()
		instances.Go(func() error { return db.Join(t.Context()) })
	}
	testenv.Must(t, instances.Wait())
	testenv.Must(t, server.Client.ConfigSet(t.Context(), "maxmemory", "0").Err())
	testenv.Must(t, r.restart())
	wantMigrated(t, server, r, counted)
}

func TestAnIDOfFormat1IsTakenByEveryFilter(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	r, counted := inFormat1(t, server)
	r.options.Sources[0].Filtered = []string{"plain", "best"}
	testenv.Must(t, r.restart())
	r.expectAll(ranking.Duplicate, counted)
	r.write(r.frame("extra1", 3, christmas))
	wantScore(t, server, "plain:20231225", "extra1", 10)
}

func TestAnUpgradeThatCannotWorkChangesNothing(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	r, _ := inFormat1(t, server)
	changes := server.Info("rdb_changes_since_last_save")
	testenv.Must(t, server.Client.ACLSetUser(t.Context(), "default", "-setrange", "-rpush").Err())
	if err := r.restart(); !store.IsAccessDenied(err) || !strings.Contains(err.Error(), "+rpush +setrange") {
		t.Fatalf("got %v, want the missing rights", err)
	}
	testenv.Must(t, server.Client.ACLSetUser(t.Context(), "default", "+@all").Err())
	r.options.Boards = r.options.Boards[:1]
	wantRefused(t, r.restart(), "lacks it")
	if after := server.Info("rdb_changes_since_last_save"); after != changes {
		t.Fatalf("Redis went from %s changes to %s", changes, after)
	}

	// A command of the new release leaves the format to the service.
	testenv.Must(t, upkeep.Drop(t.Context(), r.store, "best"))
	if format := server.Client.HGet(t.Context(), "rollrank:state", "format").Val(); format != "1" {
		t.Fatalf("drop has left format %s", format)
	}
}
