package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// workload is one named case.
type workload struct {
	name, about string
	kind        kind
	// traffic is the timed events.
	traffic traffic
	// before is counted first, off the clock, unless it is zero.
	before traffic
	boards boardSet
	// strategy is rollrank's for the streamers' board. The baseline has only one.
	strategy string
	redis    deployment
}

type kind int

const (
	drainKind kind = iota
	latencyKind
	ledgerKind
)

// boardSet is a board of streamers over some days, and perhaps three more.
type boardSet struct {
	days int
	four bool
}

const headline = "fanout,incremental,30d"

// workloads lists the cases for a backlog of some size. Those that share a
// backlog stand together, so that it can be deleted early.
func workloads(events int) []workload {
	plain := traffic{events: events, members: 100_000, repeats: 0.01, format: flatFormat}
	define := func(name, about string, change func(*workload)) workload {
		w := workload{name: name, about: about, traffic: plain, boards: boardSet{days: 7}, strategy: "auto"}
		change(&w)
		return w
	}
	return []workload{
		define("fanout", "7 days, `fanout`", func(w *workload) { w.strategy = "fanout" }),
		define("incremental", "7 days, `incremental`", func(w *workload) { w.strategy = "incremental" }),
		define("30d", "30 days, `auto`", func(w *workload) { w.boards.days = 30 }),
		define("365d", "365 days, `auto`", func(w *workload) { w.boards.days = 365 }),
		define("four-boards", "Four boards: streamers, gifters, by room, `ties: first`", func(w *workload) { w.boards.four = true }),
		define("round-trip", "1 ms more round trip to Redis", func(w *workload) { w.redis = distant }),
		define("durable", "AOF and a replica", func(w *workload) { w.redis = durable }),
		define("cluster", "Cluster, 3 shards on 3 masters", func(w *workload) { w.redis = clustered }),
		define("replay", "A replay that is all repeats", func(w *workload) { w.before, w.traffic.again = plain, true }),
		define("full-ledger", "Ten times as many IDs already remembered", func(w *workload) {
			// One member, so that only the ledger differs from the plain case.
			w.before = traffic{events: 10 * events, members: 1, unkeyed: true, format: flatFormat, seed: 1}
		}),
		define("nested", "Nested JSON, a filter (drops 10%) and a product", func(w *workload) { w.traffic.format = nestedFormat }),
		define("avro", "Avro", func(w *workload) { w.traffic.format = avroFormat }),
		define("streaks", "Streaks of 1 to 9 frames", func(w *workload) { w.traffic.format = streakFormat }),
		define("1k-members", "1,000 members", func(w *workload) { w.traffic.members = 1000 }),
		define("1m-members", "1 million members", func(w *workload) { w.traffic.members = 1_000_000 }),
		define("uniform", "Uniform members", func(w *workload) { w.traffic.uniform = true }),
		define("hot", "One member has 90% of the events", func(w *workload) { w.traffic.hotShare = 0.9 }),
		define("no-key", "Records with no key", func(w *workload) { w.traffic.unkeyed = true }),
		define("repeats", "30% repeats", func(w *workload) { w.traffic.repeats = 0.3 }),
		define("week", "A week of backlog", func(w *workload) { w.traffic.age = 7 * 24 * time.Hour }),
		define("10x", "Ten times the events", func(w *workload) { w.traffic.events *= 10 }),
		define("latency", "Produce to visible, at 10,000 events/s", func(w *workload) {
			w.kind, w.traffic.repeats, w.traffic.events = latencyKind, 0, min(events, 30*latencyRate)
		}),
		define("ledger-memory", "Redis memory per ID, at its peak in steady rotation", func(w *workload) {
			w.kind, w.traffic.repeats, w.traffic.members = ledgerKind, 0, 100
		}),
	}
}

// choose picks workloads by name, separated by commas, or all.
func choose(all []workload, names string) ([]workload, error) {
	if names == "all" {
		return all, nil
	}
	wanted := strings.Split(names, ",")
	for _, name := range wanted {
		if !slices.ContainsFunc(all, func(w workload) bool { return w.name == name }) {
			return nil, fmt.Errorf("no workload is named %q: -help lists them", name)
		}
	}
	return slices.DeleteFunc(all, func(w workload) bool { return !slices.Contains(wanted, w.name) }), nil
}

// forBaseline drops what makes no difference to the baseline, so that cases
// which share its run compare equal.
func (w workload) forBaseline() workload {
	w.name, w.about, w.strategy = "", "", ""
	return w
}
