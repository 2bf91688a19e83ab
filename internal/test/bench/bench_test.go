package main

import (
	"compress/gzip"
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"rollrank/internal/test/model"
	"rollrank/internal/test/testenv"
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

// baselineAsPeer is a -peer that keeps the boards as the flag's help says.
func baselineAsPeer(t *testing.T) string {
	return testenv.Build(t, baselinePackage) + ` -brokers "$BROKERS" -topics "$TOPIC" -group "$GROUP" -redis "${REDIS_URL#redis://}"`
}

func wantRows(t *testing.T, table string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(table) {
			t.Errorf("no row matches %s:\n%s", pattern, table)
		}
	}
}

// The three warm runs pass one topic on, so each has another series as its backlog.
func TestPeersAndOtherBuildsMatchTheModel(t *testing.T) {
	var table strings.Builder
	o := options{workloads: "cold,warm", events: 1000, repeat: 1, dedupWindow: time.Second, profileDir: t.TempDir()}
	testenv.Must(t, o.addConsumer(peerProgram, "other=TZ=UTC "+baselineAsPeer(t)))
	testenv.Must(t, o.addConsumer(rollrankProgram, "previous="+testenv.Binary(t)))
	testenv.Must(t, runAll(t.Context(), t, o, &table))
	wantRows(t, table.String(), `(?s)(\| other \| [\d,]+ \| [\d.]+×.*){2}`, `(?s)(\| previous \| [\d,]+ \| [\d.]+×.*){2}`)

	for _, name := range []string{"cold-rollrank.prof", "warm-previous.prof"} {
		file, err := os.Open(filepath.Join(o.profileDir, name))
		testenv.Must(t, err)
		unzipped, err := gzip.NewReader(file)
		testenv.Must(t, err)
		profile, err := io.ReadAll(unzipped)
		testenv.Must(t, err)
		testenv.Must(t, file.Close())
		if !strings.Contains(string(profile), "nanoseconds") {
			t.Errorf("%s is not a CPU profile", name)
		}
	}
}

func TestAFailedPeerLeavesTheOtherResults(t *testing.T) {
	var table strings.Builder
	o := options{workloads: "cold", events: 1000, repeat: 1, dedupWindow: time.Second}
	testenv.Must(t, o.addConsumer(peerProgram, "quits=true"))
	// The probe passes it, since it looks only at the seven right days.
	testenv.Must(t, o.addConsumer(peerProgram, "eight-days="+baselineAsPeer(t)+" -days 8"))
	err := runAll(t.Context(), t, o, &table)
	if err == nil || !strings.Contains(err.Error(), "quits ended") || !strings.Contains(err.Error(), "extra key") {
		t.Errorf("got %v, want one peer's end and the other's extra key", err)
	}
	wantRows(t, table.String(), `\| rollrank \| \d`, `\| quits \| failed`, `\| eight-days \| failed`)
}

func TestAnEarlyStopOfTheClockIsMadeUp(t *testing.T) {
	b := &bench{ctx: t.Context(), began: nowAtNoon(t), kafka: testenv.Kafka(t), backlogs: map[traffic]backlog{}, tallies: map[traffic]tally{}}
	chosen, err := choose(workloads(1000), "cold")
	testenv.Must(t, err)
	w := chosen[0]
	r := b.newRun(t, w, consumer{program: peerProgram, command: baselineAsPeer(t)})
	g := b.goal(w, w.traffic)
	r.start(b.backlog(t, w.traffic).topic)
	r.process.Freeze()
	if extra := r.overtime(g); extra < pollInterval {
		t.Errorf("a consumer that was frozen at its start got %v more", extra)
	}
	r.check(g.expected)
}

func TestSharesWideBoardsAndLatency(t *testing.T) {
	var table strings.Builder
	o := options{workloads: "fanout,four-boards,168h,168h-week,wide,latency", events: 1000, repeat: 1, dedupWindow: time.Second, skipBaseline: true}
	testenv.Must(t, runAll(t.Context(), t, o, &table))
	wantRows(t, table.String(), "Four boards.*% of `fanout`", "a week of backlog.*% of `168h`", `250 boards.* ms \| [\d.]+ ms`,
		`Redis CPU [\d.]+ s; peak RSS [1-9]\d* MiB`)
}

func TestBadConsumersAreRefused(t *testing.T) {
	o := options{workloads: "fanout", events: 1000, repeat: 1, dedupWindow: time.Second}
	testenv.Must(t, o.addConsumer(peerProgram, "other=true"))
	for _, value := range []string{"true", "=true", "name=", "other=true", "baseline=true", "old=" + filepath.Join(t.TempDir(), "missing")} {
		if o.addConsumer(rollrankProgram, value) == nil {
			t.Errorf("-compare %s was accepted", value)
		}
	}
	if runAll(t.Context(), t, o, io.Discard) == nil {
		t.Error("a peer was accepted with no workload that it can run")
	}
}

func TestEmptyBoardsFailTheCheck(t *testing.T) {
	b, w := &bench{ctx: t.Context(), began: nowAtNoon(t)}, workloads(10)[0]
	err := testenv.Run(func(t testenv.T) {
		b.newRun(t, w, consumer{program: baselineProgram}).check(b.expect(w, w.traffic.generate(b.began)))
	})
	if err == nil || !strings.Contains(err.Error(), model.ErrDiffers.Error()) {
		t.Errorf("got %v, want a difference from the model", err)
	}
}
