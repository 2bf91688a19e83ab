// Command bench runs rollrank and other consumers on the same events, each with
// a fresh Redis, checks them all against the model, and prints a Markdown table.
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

	"rollrank/internal/test/model"
	"rollrank/internal/test/testenv"
)

type options struct {
	workloads      string
	events, repeat int
	skipBaseline   bool
	dedupWindow    time.Duration
	profileDir     string
	// others are those of -compare and -peer.
	others []consumer
}

const peerHelp = "`name=command` of another program, to run on cold and warm; repeatable.\n" +
	"It is one process, with BROKERS, TOPIC, GROUP, REDIS_URL and an empty STATE_DIR in its environment.\n" +
	"It reads with isolation.level=read_committed, drops repeats of event_id, and adds value to anchor_id\n" +
	"in " + streamersBoard + ":YYYYMMDD for the UTC day of timestamp and the next six"

func main() {
	var o options
	flag.StringVar(&o.workloads, "workloads", headline, "names, separated by commas, or all")
	flag.IntVar(&o.events, "events", 2_000_000, "events in the backlog")
	flag.IntVar(&o.repeat, "repeat", 1, "runs of each consumer; the median one is shown")
	flag.BoolVar(&o.skipBaseline, "skip-baseline", false, "leave out the baseline consumer")
	flag.DurationVar(&o.dedupWindow, "dedup-window", 20*time.Second, "dedup.window of ledger-memory, which lasts four times as long")
	flag.Func("redis-server", "the redis-server or valkey-server `binary`", func(path string) error {
		return os.Setenv(testenv.EnvRedisServer, path)
	})
	flag.Func("compare", "`name=binary` of another build of rollrank, to run on every workload; repeatable", func(value string) error {
		return o.addConsumer(rollrankProgram, value)
	})
	flag.Func("peer", peerHelp, func(value string) error { return o.addConsumer(peerProgram, value) })
	flag.StringVar(&o.profileDir, "cpu-profile", "", "`folder` for a CPU profile of rollrank's last run of each backlog, as WORKLOAD-CONSUMER.prof")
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
	consumers []consumer

	// These are slow to make, so runs share them.
	backlogs     map[traffic]backlog
	tallies      map[traffic]tally
	spareHistory *history
	modelled     workload
	lastModel    *model.Model
	baselines    map[workload]result

	results map[entry]result
}

// entry is a row of the table.
type entry struct {
	workload string
	consumer consumer
}

func runAll(ctx context.Context, t testenv.T, o options, out io.Writer) error {
	if o.events < 1000 || o.repeat < 1 || o.dedupWindow < time.Second {
		return errors.New("the least that can be measured is -events 1000, -repeat 1 and -dedup-window 1s")
	}
	chosen, err := choose(workloads(o.events), o.workloads)
	if err != nil {
		return err
	}
	for _, c := range o.others {
		if !slices.ContainsFunc(chosen, c.canRun) {
			return fmt.Errorf("%s has nothing to run: a peer needs -workloads cold or warm", c.name)
		}
	}
	b := &bench{
		options: o, ctx: ctx, consumers: o.buildConsumers(t), kafka: testenv.Kafka(t), registry: startRegistry(t), began: nowAtNoon(t),
		backlogs: map[traffic]backlog{}, tallies: map[traffic]tally{}, baselines: map[workload]result{}, results: map[entry]result{},
	}
	fmt.Fprintf(out, "%s events, %d partitions; %s; %s on %s/%s, %d cores; median of %d.\n",
		thousands(float64(o.events)), partitions, redisVersion(t), runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), o.repeat)

	var failures []error
	for i, w := range chosen {
		if i == 0 || w.kind.header() != chosen[i-1].kind.header() {
			fmt.Fprintln(out, w.kind.header())
		}
		if err := b.compare(w); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", w.name, err))
		}
		fmt.Fprint(out, b.rows(w))
		if ctx.Err() != nil {
			break
		}
		b.discardBacklogs(chosen[i+1:])
	}
	return errors.Join(failures...)
}

// compare alternates the consumers, so that a slow spell of the machine falls on
// all of them. One that fails gets no result, and the others go on.
func (b *bench) compare(w workload) error {
	var running []consumer
	for _, c := range b.consumers {
		if known, ok := b.baselines[w.forBaseline()]; ok && c.program == baselineProgram {
			b.results[entry{w.name, c}] = known
		} else if c.canRun(w) {
			running = append(running, c)
		}
	}
	var failures []error
	results := map[consumer][]result{}
	for round := range b.repeat {
		for _, c := range running {
			if len(results[c]) < round || b.ctx.Err() != nil {
				continue
			}
			err := testenv.Run(func(t testenv.T) { results[c] = append(results[c], b.newRun(t, w, c).measure()) })
			if err != nil {
				failures = append(failures, fmt.Errorf("%s: %w", c.name, err))
			}
		}
	}
	for c, measured := range results {
		if len(measured) < b.repeat {
			continue
		}
		b.results[entry{w.name, c}] = median(measured)
		if c.program == baselineProgram {
			b.baselines[w.forBaseline()] = median(measured)
		}
	}
	return errors.Join(append(failures, b.ctx.Err())...)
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
