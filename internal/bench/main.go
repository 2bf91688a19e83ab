// Command bench runs rollrank and a baseline consumer on the same events, each
// with a fresh Redis, checks both against the model, and prints a Markdown table.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"
	"time"
	_ "time/tzdata"

	"rollrank/internal/testenv"
)

type options struct {
	workloads      string
	events, repeat int
	skipBaseline   bool
	dedupWindow    time.Duration
}

func main() {
	var o options
	flag.StringVar(&o.workloads, "workloads", headline, "names, separated by commas, or all")
	flag.IntVar(&o.events, "events", 2_000_000, "events in the backlog")
	flag.IntVar(&o.repeat, "repeat", 1, "runs of each consumer; the median one is shown")
	flag.BoolVar(&o.skipBaseline, "skip-baseline", false, "run rollrank alone")
	flag.DurationVar(&o.dedupWindow, "dedup-window", 20*time.Second, "dedup.window of ledger-memory, which lasts four times as long")
	flag.Func("redis-server", "the redis-server or valkey-server `binary`", func(path string) error {
		return os.Setenv(testenv.EnvRedisServer, path)
	})
	flag.Usage = usage
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	err := testenv.Run(func(t testenv.T) { testenv.Must(t, runAll(ctx, t, o, os.Stdout)) })
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func usage() {
	fmt.Fprintln(os.Stderr, "Flags:")
	flag.PrintDefaults()
	fmt.Fprintln(os.Stderr, "\nWorkloads:")
	for _, w := range workloads(0) {
		fmt.Fprintf(os.Stderr, "  %-14s %s\n", w.name, w.about)
	}
}

// bench is what the runs of one invocation share.
type bench struct {
	options
	ctx      context.Context
	kafka    *testenv.KafkaClient
	registry string
	// began is in the boards' zone. Backlogs are dated up to it.
	began     time.Time
	backlogs  map[traffic]backlog
	baselines map[workload]result
}

func runAll(ctx context.Context, t testenv.T, o options, out io.Writer) error {
	if o.events < 1000 || o.repeat < 1 || o.dedupWindow < time.Second {
		return errors.New("the least that can be measured is -events 1000, -repeat 1 and -dedup-window 1s")
	}
	chosen, err := choose(workloads(o.events), o.workloads)
	if err != nil {
		return err
	}
	testenv.Binary(t)
	testenv.Build(t, baselinePackage)
	b := &bench{
		options: o, ctx: ctx, kafka: testenv.Kafka(t), registry: startRegistry(t), began: nowAtNoon(t),
		backlogs: map[traffic]backlog{}, baselines: map[workload]result{},
	}
	fmt.Fprintf(out, "%s events, %d partitions; %s; %s on %s/%s, %d cores; median of %d.\n",
		thousands(float64(o.events)), partitions, redisVersion(t), runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), o.repeat)

	var failures []error
	for i, w := range chosen {
		if i == 0 || w.kind.header() != chosen[i-1].kind.header() {
			fmt.Fprintln(out, w.kind.header())
		}
		if ours, theirs, err := b.compare(w); err != nil {
			t.Logf("%s failed", w.name)
			failures = append(failures, fmt.Errorf("%s: %w", w.name, err))
		} else {
			fmt.Fprint(out, w.rows(ours, theirs))
		}
		if ctx.Err() != nil {
			break
		}
		b.discardBacklogs(chosen[i+1:])
	}
	return errors.Join(failures...)
}

// compare alternates the consumers, so that a slow spell of the machine falls on both.
func (b *bench) compare(w workload) (ours, theirs result, err error) {
	theirs, known := b.baselines[w.forBaseline()]
	consumers := []consumer{product, baseline}
	if known || b.skipBaseline {
		consumers = consumers[:1]
	}
	results := map[consumer][]result{}
	for range b.repeat {
		for _, c := range consumers {
			err := testenv.Run(func(t testenv.T) { results[c] = append(results[c], b.newRun(t, w, c).measure()) })
			if err != nil {
				return ours, theirs, fmt.Errorf("%s: %w", c, err)
			}
		}
	}
	if len(results[baseline]) > 0 {
		theirs = median(results[baseline])
		b.baselines[w.forBaseline()] = theirs
	}
	return median(results[product]), theirs, nil
}

func (r *run) measure() result {
	switch r.workload.kind {
	case latencyKind:
		return r.latency()
	case ledgerKind:
		return r.ledgerMemory()
	default:
		return r.drain()
	}
}

func median(results []result) result {
	slices.SortFunc(results, func(x, y result) int { return cmp.Compare(x.figure, y.figure) })
	return results[len(results)/2]
}

// nowAtNoon is the present in a zone where it is about noon, so that no midnight
// comes in the next eleven hours.
func nowAtNoon(t testenv.T) time.Time {
	now := time.Now()
	// These zones are named for their hours behind UTC.
	zone, err := time.LoadLocation(fmt.Sprintf("Etc/GMT%+d", now.UTC().Hour()-12))
	testenv.Must(t, err)
	return now.In(zone)
}

func redisVersion(t testenv.T) string {
	server := testenv.Redis(t)
	defer server.Kill()
	if version := server.Info("valkey_version"); version != "" {
		return "Valkey " + version
	}
	return "Redis " + server.Info("redis_version")
}
