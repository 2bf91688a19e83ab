package ranking

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"rollrank/internal/testenv"
)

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
	events, snapshot, calls := r.crowd("e", leastToSift), server.Snapshot(), 0
	r.count(events...)
	r.beforeScript = func(string) error {
		if calls++; calls == 5 {
			server.Restore(snapshot)
		}
		return nil
	}
	if err := r.writeAt(t.Context(), events); !errors.Is(err, ErrRewound) {
		t.Fatalf("got %v, want ErrRewound", err)
	}
	r.wantOffset(NoPosition.Offset)
	testenv.Must(t, r.writeAt(t.Context(), events))
	r.wantOffset(leastToSift)
	r.check()
}
