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
	sources []ranking.Source
	shards  []ranking.Keyspace
	now     time.Time
	banned  []map[string]bool
	// firstLine is where each ID was counted, and marks each streak's highest count.
	firstLine map[remembered]int
	marks     map[remembered]int64
}

// remembered is a fingerprint in the ledger of one source on one shard.
type remembered struct {
	source, shard int
	fingerprint   ranking.Fingerprint
}

// New starts a Run at a fixed time.
func New(dryRun *mapping.DryRun, boards []ranking.Board, sources []ranking.Source, shards []ranking.Keyspace, now time.Time) *Run {
	run := &Run{
		DryRun: dryRun, boards: boards, sources: sources, shards: shards, now: now,
		firstLine: map[remembered]int{}, marks: map[remembered]int64{},
	}
	for _, board := range boards {
		banned := map[string]bool{}
		for _, member := range board.Banned {
			banned[member] = true
		}
		run.banned = append(run.banned, banned)
	}
	return run
}

// Record judges the events of the record on a line of the sample.
func (r *Run) Record(line int, record *kgo.Record) (events []Event) {
	for _, result := range r.Map(record, r.now) {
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
		events = append(events, event)
	}
	return events
}

func (r *Run) count(mapped *ranking.Event, event *Event) {
	event.Time = time.UnixMicro(mapped.Micros).UTC()
	event.Outcome, event.Cause = Filtered, "campaigns and bans keep it off every board"
	increases, repeated := map[int]int64{}, 0
	for _, entry := range mapped.Entries {
		shard := ranking.ShardOf(entry.Scope, entry.Member, len(r.shards))
		if _, admitted := increases[shard]; !admitted {
			id := remembered{source: mapped.Source, shard: shard, fingerprint: mapped.ID}
			if line, seen := r.firstLine[id]; seen {
				repeated = line
				continue
			}
			r.firstLine[id], increases[shard] = event.Line, r.raiseMark(mapped, shard)
		}
		if entry.PerIncrease {
			entry.Amount *= increases[shard]
		}
		r.enter(&entry, r.shards[shard], event)
	}
	if repeated > 0 {
		event.Outcome, event.Cause = Duplicate, fmt.Sprintf("its ID was counted on line %d", repeated)
	}
}

// raiseMark returns the frame's increase.
func (r *Run) raiseMark(mapped *ranking.Event, shard int) int64 {
	key := remembered{source: mapped.Source, shard: shard, fingerprint: mapped.Streak.Key}
	increase := max(mapped.Streak.Count-r.marks[key], 0)
	r.marks[key] += increase
	return increase
}

func (r *Run) enter(entry *ranking.Entry, shard ranking.Keyspace, event *Event) {
	board := &r.boards[entry.Board]
	write := Write{
		Board: board.Name, Scope: string(entry.Scope), Member: string(entry.Member), Op: board.Op, Units: entry.Amount,
		Amount: ranking.Score{Units: entry.Amount, Decimals: board.Decimals}.String(),
	}
	first := board.PeriodAt(event.Time)
	for period := max(first, board.NewestExpired(r.now)+1); period < first+ranking.Period(board.Window.Length); period++ {
		write.Keys = append(write.Keys, shard.Board(board, write.Scope, period))
	}
	skip := Skip{Board: board.Name}
	switch {
	case !board.InCampaign(event.Time):
		skip.Cause = "it is dated outside from and until"
	case r.banned[entry.Board][write.Member]:
		skip.Cause = fmt.Sprintf("%q is banned", write.Member)
	case len(write.Keys) == 0:
		skip.Cause = fmt.Sprintf("%s for %q is past keep", write.Amount, write.Member)
		if event.Outcome != Applied {
			event.Outcome, event.Cause = Expired, "every period that it belongs to is past keep"
		}
	default:
		event.Outcome, event.Cause, event.Writes = Applied, "", append(event.Writes, write)
		return
	}
	event.Skips = append(event.Skips, skip)
}
