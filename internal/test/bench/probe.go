package main

import (
	"slices"
	"strconv"
	"time"

	"rollrank/internal/test/model"
	"rollrank/internal/test/testenv"
)

const (
	probedMembers   = 1000
	membersPerProbe = 100
)

// tally is what one day's traffic adds to the streamers' board.
type tally struct {
	scores map[string]model.Score
	// latest are the members of the last events, whose scores are the last to be final.
	latest []string
}

// tally keeps the model's sums and drops its IDs, which take gigabytes at full size.
func (b *bench) tally(w workload, tr traffic) tally {
	if made, ok := b.tallies[tr]; ok {
		return made
	}
	gifts := tr.generate(b.began)
	made := tally{scores: b.fold(w, gifts).Set(streamersBoard, "", b.began).Scores()}
	for i := len(gifts) - 1; i >= 0 && len(made.latest) < probedMembers; i-- {
		if member := gifts[i].anchorID(); !slices.Contains(made.latest, member) {
			made.latest = append(made.latest, member)
		}
	}
	b.tallies[tr] = made
	return made
}

// goal is the boards that a consumer is to reach.
type goal struct {
	expected *model.Model
	scores   map[string]model.Score
	probed   []string
}

// goal adds up some series, which must have different seeds so that they share no ID.
func (b *bench) goal(w workload, series ...traffic) goal {
	g := goal{expected: model.New(b.streamers(w))}
	for i, tr := range series {
		counted := b.tally(w, tr)
		for member, score := range counted.scores {
			entry := model.Entry{Board: streamersBoard, Member: member, Amount: score.Points}
			g.expected.Add(model.Event{Source: strconv.Itoa(i), ID: member, Time: b.began, Entries: []model.Entry{entry}})
		}
		g.probed = counted.latest
	}
	g.scores = g.expected.Set(streamersBoard, "", b.began).Scores()
	return g
}

// awaitBoards returns when the probed members have their points on every day's
// board. Scores only rise, so it asks about one group of members until that is complete.
func (r *run) awaitBoards(g goal) {
	board := r.streamers(r.workload)
	for day := range r.workload.boards.length {
		key := r.store.key(board.Name + ":" + board.Label(r.began.AddDate(0, 0, day)))
		for members := range slices.Chunk(g.probed, membersPerProbe) {
			r.await("points", func() (missing int64) {
				scores, err := r.store.client.ZMScore(r.ctx, key, members...).Result()
				testenv.Must(r.t, err)
				for i, member := range members {
					missing += max(0, g.scores[member].Points-int64(scores[i]))
				}
				return missing
			})
		}
	}
}

// overtime is how much longer a frozen consumer has to run before all of the
// boards match the model, since the probe sees only a sample. It thaws the consumer.
func (r *run) overtime(g goal) (extra time.Duration) {
	const limit = 5 * time.Second
	defer r.process.Thaw()
	for step := pollInterval; ; step *= 2 {
		err := r.compareBoards(g.expected)
		if err == nil || extra > limit {
			testenv.Must(r.t, err)
			return extra
		}
		thawed := time.Now()
		r.process.Thaw()
		time.Sleep(step)
		r.process.Freeze()
		extra += time.Since(thawed)
	}
}
