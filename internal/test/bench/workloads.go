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
	// noBaseline is for what the baseline cannot do, or would take many minutes over.
	noBaseline bool
	// shareOf names an earlier workload, of whose rate this one's is also given as a share.
	shareOf string
}

type kind int

const (
	drainKind kind = iota
	coldKind
	warmKind
	latencyKind
	ledgerKind
)

// streamersBoard has the name that peers write.
const streamersBoard = "gift_list_cache"

// boardSet is a rolling board of streamers, and perhaps more.
type boardSet struct {
	// length is in days, unless hourly.
	length int
	hourly bool
	// copies is how many more boards are the same as the streamers'.
	copies int
	four   bool
}

func (s boardSet) window() string {
	if s.hourly {
		return fmt.Sprintf("%dh", s.length)
	}
	return fmt.Sprintf("%dd", s.length)
}

func (s boardSet) period() time.Duration {
	if s.hourly {
		return time.Hour
	}
	return 24 * time.Hour
}

func (s boardSet) streamerNames() []string {
	names := []string{streamersBoard}
	for i := range s.copies {
		names = append(names, fmt.Sprintf("copy_%d", i+1))
	}
	return names
}

const headline = "fanout,incremental,30d"

// workloads lists the cases for a backlog of some size. Those that share a
// backlog stand together, so that it can be deleted early.
func workloads(events int) []workload {
	plain := traffic{events: events, members: 100_000, repeats: 0.01, format: flatFormat}
	define := func(name, about string, change func(*workload)) workload {
		w := workload{name: name, about: about, traffic: plain, boards: boardSet{length: 7}, strategy: "auto"}
		change(&w)
		return w
	}
	besidePeers := func(k kind) func(*workload) {
		return func(w *workload) {
			w.kind, w.strategy, w.noBaseline = k, "fanout", true
			w.traffic.events, w.traffic.utc = 3*events, true
		}
	}
	const week = 7 * 24 * time.Hour
	hours := boardSet{length: 168, hourly: true}
	return []workload{
		define("fanout", "7 days, `fanout`", func(w *workload) { w.strategy = "fanout" }),
		define("incremental", "7 days, `incremental`", func(w *workload) { w.strategy = "incremental" }),
		define("30d", "30 days, `auto`", func(w *workload) { w.boards.length = 30 }),
		define("365d", "365 days, `auto`", func(w *workload) { w.boards.length = 365 }),
		define("four-boards", "Four boards: streamers, gifters, by room, `ties: first`", func(w *workload) { w.boards.four, w.shareOf = true, "fanout" }),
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
		define("week", "A week of backlog", func(w *workload) { w.traffic.age = week }),
		define("168h", "168 hours, fresh events", func(w *workload) { w.boards, w.traffic.age, w.noBaseline = hours, time.Minute, true }),
		define("168h-week", "168 hours, a week of backlog", func(w *workload) {
			w.boards, w.traffic.age, w.noBaseline, w.shareOf = hours, week, true, "168h"
		}),
		define("wide", "Three events on 250 boards of 366 days, `fanout`", func(w *workload) {
			w.boards, w.strategy, w.noBaseline = boardSet{length: 366, copies: 249}, "fanout", true
			w.traffic.events, w.traffic.repeats, w.traffic.uniform = 3, 0, true
		}),
		define("10x", "Ten times the events", func(w *workload) { w.traffic.events *= 10 }),
		define("cold", "Three times the events, from process start to complete boards", besidePeers(coldKind)),
		define("warm", "Three times the events, on a running consumer that has counted nine times", besidePeers(warmKind)),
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

func (w workload) forPeers() bool { return w.kind == coldKind || w.kind == warmKind }

// forBaseline drops what makes no difference to the baseline, so that cases
// which share its run compare equal.
func (w workload) forBaseline() workload {
	w.name, w.about, w.strategy = "", "", ""
	return w
}
