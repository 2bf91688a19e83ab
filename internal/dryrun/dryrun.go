// Package dryrun works out what sample records would do to empty boards,
// connecting to nothing.
package dryrun

import (
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"rollrank/internal/mapping"
	"rollrank/ranking"
)

// Outcome is what would become of an event, named as in the metrics.
type Outcome string

// The outcomes.
const (
	Applied      Outcome = "applied"
	Duplicate    Outcome = "duplicate"
	Filtered     Outcome = "filtered"
	Expired      Outcome = "expired"
	DeadLettered Outcome = "dead_lettered"
)

// Event is the verdict on one event.
type Event struct {
	Line    int            `json:"line"`
	Source  string         `json:"source,omitempty"`
	Outcome Outcome        `json:"outcome"`
	Reason  mapping.Reason `json:"reason,omitempty"`
	Cause   string         `json:"cause,omitempty"`
	Time    time.Time      `json:"time,omitzero"`
	Writes  []Write        `json:"writes,omitempty"`
	Skips   []Skip         `json:"skips,omitempty"`
}

// Write is what an event would bring to one board.
type Write struct {
	Board  string     `json:"board"`
	Scope  string     `json:"scope,omitempty"`
	Member string     `json:"member"`
	Op     ranking.Op `json:"op"`
	// Amount is as people read it, and Units as Redis holds it.
	Amount string `json:"amount"`
	Units  int64  `json:"units"`
	// Keys are the kept periods that would show it, oldest first.
	Keys []string `json:"keys"`
}

// Skip is a board that wanted the event, but would not change.
type Skip struct {
	Board string `json:"board"`
	Cause string `json:"cause"`
}

// Run follows IDs and streaks from one record to the next, as Redis would.
type Run struct {
	*mapping.DryRun
	boards  []ranking.Board
	gates   []ranking.Gate
	sources []ranking.Source
	shards  []ranking.Keyspace
	now     time.Time
	// firstLine is where each ID was counted, and highestCount is each streak's.
	firstLine    map[remembered]int
	highestCount map[remembered]int64
}

// filter is the boards that take the same copies of a source's events on one shard.
type filter struct {
	source, shard int
	// board is empty for all those without a where.
	board string
}

type remembered struct {
	filter
	fingerprint ranking.Fingerprint
}

// New starts a Run at a fixed time.
func New(dryRun *mapping.DryRun, boards []ranking.Board, sources []ranking.Source, shards []ranking.Keyspace, now time.Time) *Run {
	return &Run{
		DryRun: dryRun, boards: boards, gates: ranking.NewGates(boards), sources: sources, shards: shards, now: now,
		firstLine: map[remembered]int{}, highestCount: map[remembered]int64{},
	}
}

// Record passes visit the verdict on each event of the record on a line of the sample.
func (r *Run) Record(line int, record *kgo.Record, visit func(Event)) {
	r.Map(record, r.now, func(result *mapping.Result) {
		event := Event{Line: line}
		if !result.Filtered || slices.Contains(r.sources[result.Event.Source].Topics, record.Topic) {
			event.Source = r.sources[result.Event.Source].Name
		}
		for _, board := range result.Skipped {
			event.Skips = append(event.Skips, Skip{Board: r.boards[board].Name, Cause: "its member or scope is missing or empty"})
		}
		switch {
		case result.Rejection != nil:
			event.Outcome, event.Reason, event.Cause = DeadLettered, result.Rejection.Reason, result.Rejection.Cause
		case result.Filtered:
			event.Outcome, event.Cause = Filtered, result.FilterCause
		default:
			r.count(&result.Event, &event)
		}
		visit(event)
	})
}

func (r *Run) count(mapped *ranking.Event, event *Event) {
	event.Time = time.UnixMicro(mapped.Micros).UTC()
	verdicts, outcome, repeated := map[filter]verdict{}, ranking.Passed, 0
	for _, entry := range mapped.Entries {
		name := r.boards[entry.Board].Name
		// Every event takes its ID for the boards without a where, even one that skips them.
		taker := filter{source: mapped.Source, shard: ranking.ShardOf(entry.Scope, entry.Member, len(r.shards))}
		judged := r.judge(verdicts, taker, mapped, event.Line)
		if slices.Contains(r.sources[mapped.Source].Filtered, name) {
			taker.board = name
			judged = r.judge(verdicts, taker, mapped, event.Line)
		}
		if judged.repeats {
			outcome, repeated = max(outcome, ranking.Duplicate), judged.line
			event.Skips = append(event.Skips, Skip{Board: name, Cause: repeatCause(repeated)})
			continue
		}
		if entry.PerIncrease {
			entry.Amount *= judged.increase
		}
		outcome = max(outcome, r.enter(&entry, mapped.Micros, r.shards[taker.shard], event))
	}
	switch outcome {
	case ranking.Duplicate:
		event.Outcome, event.Cause = Duplicate, repeatCause(repeated)
		event.Skips = event.Skips[:len(event.Skips)-len(mapped.Entries)]
	case ranking.Expired:
		event.Outcome, event.Cause = Expired, "every period that it belongs to is past keep"
	case ranking.Applied:
		event.Outcome = Applied
	default:
		event.Outcome, event.Cause = Filtered, "campaigns and bans keep it off every board"
	}
}

func repeatCause(line int) string { return fmt.Sprintf("its ID was counted on line %d", line) }

// verdict is a filter's on one copy of an event.
type verdict struct {
	// repeats says that the filter took another copy, on line.
	repeats  bool
	line     int
	increase int64
}

// judge asks a filter once for each event, and keeps its answer in verdicts.
func (r *Run) judge(verdicts map[filter]verdict, taker filter, event *ranking.Event, line int) verdict {
	judged, asked := verdicts[taker]
	if asked {
		return judged
	}
	id, streak := remembered{filter: taker, fingerprint: event.ID}, remembered{filter: taker, fingerprint: event.Streak.Key}
	if judged.line, judged.repeats = r.firstLine[id]; !judged.repeats {
		highest := r.highestCount[streak]
		judged.increase = ranking.Raise(&highest, event.Streak.Count)
		r.firstLine[id], r.highestCount[streak] = line, highest
	}
	verdicts[taker] = judged
	return judged
}

// enter adds what the first copy of an event does to one board.
func (r *Run) enter(entry *ranking.Entry, micros int64, shard ranking.Keyspace, event *Event) ranking.Outcome {
	board := &r.boards[entry.Board]
	write := Write{
		Board: board.Name, Scope: string(entry.Scope), Member: string(entry.Member), Op: board.Op, Units: entry.Amount,
		Amount: ranking.Score{Units: entry.Amount, Decimals: board.Decimals}.String(),
	}
	expired, skip := board.NewestExpired(r.now), Skip{Board: board.Name}
	first, outcome := r.gates[entry.Board].Admit(entry.Member, micros, board.OldestShown(expired))
	switch outcome {
	case ranking.OutsideCampaign:
		skip.Cause = "it is dated outside from and until"
	case ranking.Banned:
		skip.Cause = fmt.Sprintf("%q is banned", write.Member)
	case ranking.Expired:
		skip.Cause = fmt.Sprintf("%s for %q is past keep", write.Amount, write.Member)
	default:
		for period := max(first, expired+1); period < first+ranking.Period(board.Window.Length); period++ {
			write.Keys = append(write.Keys, shard.Board(board, write.Scope, period))
		}
		event.Writes = append(event.Writes, write)
		return outcome
	}
	event.Skips = append(event.Skips, skip)
	return outcome
}
