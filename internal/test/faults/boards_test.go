package faults

import (
	"cmp"
	"fmt"
	"time"

	"rollrank/internal/test/model"
)

// board is one board, both as it is configured and as the model has it.
type board struct {
	model.Board
	source               source
	member, score, scope string
	incremental          bool
}

type source string

const (
	gifts  source = "gifts"
	combos source = "combos"
)

var sourceSettings = map[source]string{
	gifts:  "id: id, time: at",
	combos: "id: id, time: at, streak: {key: [id], count: count}",
}

var (
	streamers = board{Board: model.Board{Name: "streamers", Window: "7d"}, source: gifts, member: "anchor", score: "value"}
	regulars  = board{Board: model.Board{Name: "regulars", Window: "30d", Ties: "first"}, source: gifts, member: "user", score: "value", incremental: true}
	rooms     = board{Board: model.Board{Name: "rooms", Window: "3d", Op: "max"}, source: gifts, member: "user", score: "value", scope: "room", incremental: true}
	gifters   = board{Board: model.Board{Name: "gifters", Window: "day", Ties: "first"}, source: gifts, member: "user", score: "value"}
	allTime   = board{Board: model.Board{Name: "all_time", Window: "all"}, source: gifts, member: "anchor", score: "value"}
	streaks   = board{Board: model.Board{Name: "streaks", Window: "2d"}, source: combos, member: "anchor", score: "increase * value"}
	// newcomer is the board that a deploy adds.
	newcomer = board{Board: model.Board{Name: "newcomer", Window: "week"}, source: gifts, member: "room", score: "value"}

	usualBoards = []board{streamers, regulars, rooms, gifters, allTime, streaks}
)

func (b board) yaml(keep time.Duration) string {
	settings := fmt.Sprintf("window: %s, sources: [%s], member: %s, score: %q, op: %s, ties: %s, keep: %s",
		b.Window, b.source, b.member, b.score, cmp.Or(b.Op, "sum"), cmp.Or(b.Ties, "member"), keep)
	if b.scope != "" {
		settings += ", scope: " + b.scope
	}
	if b.incremental {
		settings += ", strategy: incremental"
	}
	return fmt.Sprintf("  %s: {%s}\n", b.Name, settings)
}

// eventOf is what a gift brings to some boards.
func eventOf(g gift, boards []board) model.Event {
	event := model.Event{Source: string(g.source), ID: g.ID, Time: time.UnixMilli(g.At)}
	if g.source == combos {
		event.Streak = &model.Streak{Key: g.ID, Count: g.Count}
	}
	fields := map[string]string{"anchor": g.Anchor, "user": g.User, "room": g.Room}
	for _, b := range boards {
		if b.source == g.source {
			event.Entries = append(event.Entries, model.Entry{
				Board: b.Name, Scope: fields[b.scope], Member: fields[b.member], Amount: g.Value, PerIncrease: g.source == combos,
			})
		}
	}
	return event
}
