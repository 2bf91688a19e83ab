package main

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"rollrank/internal/model"
	"rollrank/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestTrafficIsAsDescribed(t *testing.T) {
	const events = 200_000
	plain, now := workloads(events)[0].traffic, nowAtNoon(t)
	gifts := plain.generate(now)
	if !slices.Equal(gifts, plain.generate(now)) {
		t.Error("the same traffic gave other events")
	}
	var near, far, first float64
	lastSeen := map[uuid.UUID]int{}
	for i, g := range gifts {
		if earlier, repeat := lastSeen[g.id]; repeat && i-earlier <= 100 {
			near++
		} else if repeat {
			far++
		}
		lastSeen[g.id] = i
		if g.anchor == 0 {
			first++
		}
		if at := time.UnixMilli(g.millis).In(now.Location()); at.Day() != now.Day() || at.After(now) {
			t.Fatalf("event %d is dated %v, at %v", i, at, now)
		}
	}
	// The 100,000th harmonic number is 12.09.
	for name, ratio := range map[string]float64{"near repeats": near / 0.005, "far repeats": far / 0.005, "the first member": first * 12.09} {
		if math.Abs(ratio/events-1) > 0.1 {
			t.Errorf("%s: %.2f times the stated share", name, ratio/events)
		}
	}
}

func TestBothConsumersMatchTheModel(t *testing.T) {
	var table strings.Builder
	chosen := []string{"30d", "four-boards", "nested", "avro", "streaks"}
	o := options{workloads: strings.Join(chosen, ","), events: 2000, repeat: 1, dedupWindow: time.Second}
	testenv.Must(t, runAll(t.Context(), t, o, &table))
	if ratios := strings.Count(table.String(), "×"); ratios != len(chosen) {
		t.Errorf("%d ratios for %d workloads:\n%s", ratios, len(chosen), &table)
	}
}

func TestEmptyBoardsFailTheCheck(t *testing.T) {
	b, w := &bench{ctx: t.Context(), began: nowAtNoon(t)}, workloads(10)[0]
	err := testenv.Run(func(t testenv.T) {
		b.newRun(t, w, baseline).check(b.expect(w, w.traffic.generate(b.began)))
	})
	if err == nil || !strings.Contains(err.Error(), model.ErrDiffers.Error()) {
		t.Errorf("got %v, want a difference from the model", err)
	}
}
