package engine

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"rollrank/internal/testenv"
	"rollrank/lua"
)

// leastToSift is the width from which a batch may be taken for a replay.
const leastToSift, sampleSize = 10_000, 256

func TestAWideBatchCountsItsNewEventsAtAnyShareOfRepeats(t *testing.T) {
	t.Parallel()
	for _, fresh := range []int{0, 500, leastToSift} {
		t.Run(fmt.Sprint(fresh, " new"), func(t *testing.T) {
			t.Parallel()
			r := newRig(t, testenv.Redis(t), plainBoard("g", "day"))
			counted, events := r.crowd("e", leastToSift), r.crowd("new", fresh)
			for i := range events {
				// The same ID in another source is another event.
				events[i].Source, events[i].ID = "b", counted[i].ID
			}
			r.count(counted...)
			r.count(slices.Concat(counted[:100], events, counted)...)
			r.check()
		})
	}
}

func TestAReplayIsNotPassedOnceRedisHasLostWhatItRepeats(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	r := newRig(t, server, plainBoard("g", "day"))
	events, snapshot := r.crowd("e", leastToSift), server.Snapshot()
	r.count(events...)
	r.beforeCall(5, func() { server.Restore(snapshot) })
	r.wantRewound(t.Context(), events)
	testenv.Must(t, r.writeAt(t.Context(), events))
	r.wantOffset(leastToSift)
	r.check()
}

func TestLateCopiesOfLookupsDoNotHideThatRedisLostWhatTheyFound(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	r := newRig(t, server, plainBoard("g", "day"))
	events := r.crowd("e", leastToSift)
	// What the sample finds survives, so only the later answers change.
	for i := range sampleSize {
		r.count(events[i*len(events)/sampleSize])
	}
	snapshot := server.Snapshot()
	r.count(events...)
	const sampleAndLookups = 1 + leastToSift/(1000)
	taken := func(cmd *redis.Cmd) bool { return strings.HasPrefix(fmt.Sprint(cmd.Val()), "ok|") }
	var copies [][]any
	r.store.Client().AddHook(testenv.AfterCommand(func(cmd redis.Cmder) {
		if call, ok := cmd.(*redis.Cmd); !ok || !taken(call) {
			return
		}
		if copies = append(copies, slices.Clone(cmd.Args())); len(copies) != sampleAndLookups {
			return
		}
		server.Restore(snapshot)
		lua.ApplyEvents.Load(t.Context(), server.Client)
		// Replies can pass each other, so a copy may need another turn.
		waiting := slices.Clone(copies)
		for range sampleAndLookups {
			waiting = slices.DeleteFunc(waiting, func(call []any) bool { return taken(server.Client.Do(t.Context(), call...)) })
		}
		if len(waiting) > 0 {
			t.Errorf("Redis turned down %d copies, so the chain was not rebuilt", len(waiting))
		}
	}))
	r.wantRewound(t.Context(), events)
}
