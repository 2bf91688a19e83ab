package engine

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"rollrank/internal/test/model"
	"rollrank/internal/test/testenv"
	"rollrank/ranking"
	"rollrank/ranking/store"
	"rollrank/ranking/upkeep"
)

func wantRefused(t *testing.T, err error, cause string) {
	t.Helper()
	if !errors.Is(err, store.ErrRefused) || !strings.Contains(err.Error(), cause) {
		t.Fatalf("got %v, want a refusal that names %q", err, cause)
	}
}

func TestAChangeOfStoredMeaningIsRefusedAndChangesNothing(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	for cause, change := range map[string]func(*store.Options){
		"window: 7d in Redis, 6d here": func(o *store.Options) { o.Boards[0].Window.Length = 6 },
		"timezone":                     func(o *store.Options) { o.Boards[0].Zone = time.FixedZone("Asia/Shanghai", 8*3600) },
		"op":                           func(o *store.Options) { o.Boards[0].Op = ranking.OpMax },
		"decimals":                     func(o *store.Options) { o.Boards[0].Decimals = 2 },
		"ties":                         func(o *store.Options) { o.Boards[0].Ties = ranking.TiesFirst },
		"scope":                        func(o *store.Options) { o.Boards[0].Scoped = true },
		"2 shards":                     func(o *store.Options) { o.Redis.Shards = 1 },
		"rollrank drop g":              func(o *store.Options) { o.Boards[0].Name = "other" },
		`keep the name "a"`:            func(o *store.Options) { o.Sources[0].Name = "renamed" },
	} {
		t.Run(cause, func(t *testing.T) {
			testenv.Must(t, server.Client.FlushAll(t.Context()).Err())
			r := newRig(t, server, plainBoard("g", "7d"))
			if cause == "2 shards" {
				document := server.Client.HGet(t.Context(), "rollrank:state", "document").Val()
				server.Client.HSet(t.Context(), "rollrank:state", "document", strings.Replace(document, `"shards":1`, `"shards":2`, 1))
			}
			stamp := server.Client.HGet(t.Context(), "rollrank:state", "stamp").Val()
			change(&r.options)
			wantRefused(t, r.restart(), cause)
			if server.Client.HGet(t.Context(), "rollrank:state", "stamp").Val() != stamp {
				t.Fatal("the refused configuration changed the state")
			}
		})
	}
}

func TestAnInstanceThatLacksABoardWritesNothingUntilItIsDropped(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	r := newRig(t, server, plainBoard("g", "7d"))
	older, events := r.store, r.crowd("e", 3)
	r.wait(time.Hour)
	r.options.Boards = append(r.options.Boards, incrementalBoard("added", ranking.OpMax, true))
	r.model = model.New(modelBoards(r.options.Boards)...)
	testenv.Must(t, r.restart())
	if state, _ := r.store.BoardProgress(1); !state.CompleteFrom.Equal(christmas.Add(time.Hour)) {
		t.Fatalf("the added board is complete from %s", state.CompleteFrom)
	}
	wantRefused(t, r.own(older).count(t.Context(), events), `board "added"`)
	r.count(r.crowd("e", 3)...)
	r.check()

	testenv.Must(t, upkeep.Drop(t.Context(), older, "added"))
	testenv.Must(t, older.Join(t.Context()))
	testenv.Must(t, r.store.Join(t.Context()))
	r.expect(ranking.Applied, r.gift("after", "m", 1, christmas))
	if left := server.Client.Keys(t.Context(), "*added*").Val(); len(left) > 0 {
		t.Fatalf("%v are left of the dropped board", left)
	}
}

func TestAnInstanceThatLacksASourceOfItsTopicWritesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.Redis(t), plainBoard("g", "7d"))
	older := r.store
	r.options.Sources = append(r.options.Sources, ranking.Source{Name: "c", Topics: []string{"a"}})
	testenv.Must(t, r.restart())
	wantRefused(t, r.own(older).Verify(t.Context()), `source "c"`)

	// Nor may it take the source off the list by starting again, or read one of its topics without it.
	for _, sources := range [][]ranking.Source{r.options.Sources[:2], {r.options.Sources[0], r.options.Sources[1], {Name: "c", Topics: []string{"c"}}}} {
		r.options.Sources = sources
		wantRefused(t, r.restart(), "drop --source c")
	}
	testenv.Must(t, upkeep.DropSource(t.Context(), older, "c"))
	testenv.Must(t, r.own(older).Verify(t.Context()))
	testenv.Must(t, r.restart())
}

func TestAnotherConsumersKeysAreRefusedOrAdopted(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	rooms := plainBoard("rooms", "day")
	rooms.Scoped = true
	r := newRig(t, server, plainBoard("g", "7d"), rooms)
	testenv.Must(t, server.Client.FlushAll(t.Context()).Err())
	for _, key := range []string{"g:20231225", "rooms:room:1:20231225", "g:settings"} {
		server.Client.ZAdd(t.Context(), key, redis.Z{Member: "m1", Score: 10})
		server.Client.Expire(t.Context(), key, time.Hour)
	}
	wantRefused(t, r.restart(), "kafka.start: committed")

	testenv.Must(t, r.store.Register(t.Context(), store.Origin{Adopted: true}))
	r.write(r.gift("e", "m1", 5, christmas))
	for _, key := range []string{"g:20231225", "rooms:room:1:20231225"} {
		if score, ttl := server.Client.ZScore(t.Context(), key, "m1").Val(), server.Client.TTL(t.Context(), key).Val(); score != 15 || ttl > 0 {
			t.Errorf("%s has score %v and TTL %v, want 15 and none", key, score, ttl)
		}
	}
	r.wait(30 * oneDay)
	r.upkeep()
	if left := server.Client.Keys(t.Context(), "*:2023*").Val(); len(left) > 0 || server.Client.TTL(t.Context(), "g:settings").Val() <= 0 {
		t.Fatalf("%v are left after keep, or a key that is no board's was touched", left)
	}
}

func TestAnEvictingOrNewerRedisIsRefused(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t, "--maxmemory", "100mb", "--maxmemory-policy", "volatile-lru")
	r := newRig(t, server, plainBoard("g", "7d"))
	server.Client.HSet(t.Context(), "rollrank:state", "format", "3")
	wantRefused(t, r.restart(), "upgrade")
	server.Client.ConfigSet(t.Context(), "maxmemory-policy", "allkeys-lru")
	wantRefused(t, r.restart(), "allkeys-lru")
}
