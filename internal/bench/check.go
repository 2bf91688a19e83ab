package main

import (
	"fmt"
	"time"

	"rollrank/internal/model"
	"rollrank/internal/testenv"
)

// expect folds series of gifts into the boards of a workload.
func (b *bench) expect(w workload, series ...[]gift) *model.Model {
	zone := b.began.Location()
	expected := model.New(
		b.streamers(w),
		model.Board{Name: "gifters", Window: "day", Zone: zone},
		model.Board{Name: "rooms", Window: "day", Zone: zone},
		model.Board{Name: "today", Window: "day", Zone: zone, Ties: "first"},
	)
	for _, gifts := range series {
		for i := range gifts {
			if !gifts[i].like {
				expected.Add(w.event(&gifts[i]))
			}
		}
	}
	return expected
}

func (b *bench) streamers(w workload) model.Board {
	return model.Board{Name: "streamers", Window: fmt.Sprintf("%dd", w.boards.days), Zone: b.began.Location()}
}

func (w workload) event(g *gift) model.Event {
	event := model.Event{ID: string(g.id[:]), Time: time.UnixMilli(g.millis)}
	streamer := model.Entry{Board: "streamers", Member: g.anchorID(), Amount: g.value()}
	if w.traffic.format == streakFormat {
		event.Streak = &model.Streak{Key: g.streakID(), Count: int64(g.quantity)}
		streamer.Amount, streamer.PerIncrease = int64(g.price), true
	}
	event.Entries = []model.Entry{streamer}
	if w.boards.four {
		event.Entries = append(event.Entries,
			model.Entry{Board: "gifters", Member: g.userID(), Amount: g.value()},
			model.Entry{Board: "rooms", Scope: g.roomID(), Member: g.userID(), Amount: g.value()},
			model.Entry{Board: "today", Member: g.anchorID(), Amount: g.value()})
	}
	return event
}

// check holds Redis against the model, in every period that the consumer must have.
func (r *run) check(expected *model.Model) {
	board := r.streamers(r.workload)
	oldestKept, tomorrow := board.Label(time.Now().AddDate(0, 0, -7)), board.Label(r.started.AddDate(0, 0, 1))
	incremental := r.consumer == product && (r.workload.strategy == "incremental" || r.workload.boards.days > 7)
	testenv.Must(r.t, expected.Compare(r.ctx, r.store.client, model.View{
		Namespace: r.store.namespace,
		Present:   func(_, label string) bool { return label >= oldestKept && (!incremental || label <= tomorrow) },
	}))
}
