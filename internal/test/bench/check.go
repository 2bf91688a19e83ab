package main

import (
	"time"

	"rollrank/internal/test/model"
	"rollrank/internal/test/testenv"
)

// expect is fold, done once for the runs in a row that have the same events and boards.
func (b *bench) expect(w workload, series ...[]gift) *model.Model {
	key := workload{kind: w.kind, traffic: w.traffic, before: w.before, boards: w.boards}
	if b.modelled != key {
		b.modelled, b.lastModel = key, b.fold(w, series...)
	}
	return b.lastModel
}

// fold counts series of gifts on the boards of a workload.
func (b *bench) fold(w workload, series ...[]gift) *model.Model {
	zone, streamers, names := b.zone(w), b.streamers(w), w.boards.streamerNames()
	boards := []model.Board{
		{Name: "gifters", Window: "day", Zone: zone},
		{Name: "rooms", Window: "day", Zone: zone},
		{Name: "today", Window: "day", Zone: zone, Ties: "first"},
	}
	for _, streamers.Name = range names {
		boards = append(boards, streamers)
	}
	expected := model.New(boards...)
	for _, gifts := range series {
		for i := range gifts {
			if !gifts[i].like {
				expected.Add(w.event(&gifts[i], names))
			}
		}
	}
	return expected
}

func (b *bench) zone(w workload) *time.Location {
	if w.traffic.utc {
		return time.UTC
	}
	return b.began.Location()
}

func (b *bench) streamers(w workload) model.Board {
	return model.Board{Name: streamersBoard, Window: w.boards.window(), Zone: b.zone(w)}
}

func (w workload) event(g *gift, streamerBoards []string) model.Event {
	event := model.Event{ID: string(g.id[:]), Time: time.UnixMilli(g.millis)}
	streamer := model.Entry{Member: g.anchorID(), Amount: g.value()}
	if w.traffic.format == streakFormat {
		event.Streak = &model.Streak{Key: g.streakID(), Count: int64(g.quantity)}
		streamer.Amount, streamer.PerIncrease = int64(g.price), true
	}
	for _, streamer.Board = range streamerBoards {
		event.Entries = append(event.Entries, streamer)
	}
	if w.boards.four {
		event.Entries = append(event.Entries,
			model.Entry{Board: "gifters", Member: g.userID(), Amount: g.value()},
			model.Entry{Board: "rooms", Scope: g.roomID(), Member: g.userID(), Amount: g.value()},
			model.Entry{Board: "today", Member: g.anchorID(), Amount: g.value()})
	}
	return event
}

func (r *run) check(expected *model.Model) { testenv.Must(r.t, r.compareBoards(expected)) }

// compareBoards holds Redis against the model, in every period that the consumer must have.
func (r *run) compareBoards(expected *model.Model) error {
	w, board := r.workload, r.streamers(r.workload)
	oldestKept, next := board.Label(time.Now().AddDate(0, 0, -7)), board.Label(r.started.Add(w.boards.period()))
	incremental := r.consumer.program == rollrankProgram && (w.strategy == "incremental" || w.strategy == "auto" && w.boards.length > 7)
	return expected.Compare(r.ctx, r.store.client, model.View{
		Namespace: r.store.namespace,
		Present:   func(_, label string) bool { return label >= oldestKept && (!incremental || label <= next) },
	})
}
