package consumer

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"

	"rollrank/internal/test/testenv"
	"rollrank/ranking"
	"rollrank/ranking/store"
	"rollrank/ranking/write"
)

// recordingWriter notes what a session does, in order, and fails one kind of step.
type recordingWriter struct {
	steps   []string
	failing string
	due     bool
	batches int64
	scored  int64
}

var errStep = errors.New("the step failed")

func (w *recordingWriter) step(name string) error {
	if w.steps = append(w.steps, name); name == w.failing {
		return errStep
	}
	return nil
}

func (w *recordingWriter) Dedup(_ context.Context, _ *write.Batch, onLate func([]ranking.Outcome) error) ([]ranking.Outcome, error) {
	outcomes := []ranking.Outcome{ranking.Applied, ranking.TooLate}
	w.batches++
	if err := w.step("dedup"); err != nil {
		return nil, err
	}
	return outcomes, onLate(outcomes)
}

func (w *recordingWriter) ScoreIsDue() bool             { return w.due }
func (w *recordingWriter) Verify(context.Context) error { return nil }

func (w *recordingWriter) Score(context.Context) (store.Positions, error) {
	if w.scored == w.batches {
		return nil, nil
	}
	w.scored = w.batches
	return positionsAt(w.batches, gifts), w.step("score")
}

func runSession(t *testing.T, w *recordingWriter, batches ...*batch) (steps string, err error) {
	progress := &progress{confirmed: store.Positions{}}
	s := &session{
		writer: w, handover: handover{full: make(chan *batch, len(batches))}, progress: progress,
		metrics: newMetrics(prometheus.NewRegistry(), &store.Options{}, progress),
		commit:  func(moved store.Positions) { _ = w.step(fmt.Sprint("commit ", moved.Earliest(gifts).Offset)) },
		publish: func(_ context.Context, letters []*kgo.Record) (err error) {
			for _, letter := range letters {
				err = w.step(string(letter.Value))
			}
			return err
		},
	}
	for _, batch := range batches {
		batch.produced = []time.Time{time.Now()}
		s.handover.full <- batch
	}
	close(s.handover.full)
	err = s.run(t.Context())
	return strings.Join(w.steps, ", "), err
}

func TestOffsetsAreCommittedOnlyAfterLettersAndScores(t *testing.T) {
	for failing, want := range map[string]string{
		"":            "bad letter, dedup, late letter, score, commit 1",
		"score":       "bad letter, dedup, late letter, score",
		"late letter": "bad letter, dedup, late letter",
		"dedup":       "bad letter, dedup",
		"bad letter":  "bad letter",
	} {
		steps, err := runSession(t, &recordingWriter{failing: failing}, &batch{
			caughtUp: true, letters: []*kgo.Record{kgo.StringRecord("bad letter")},
			mayBeLate: []lateEvent{
				{number: 0, record: &lateRecord{letter: kgo.StringRecord("needless letter")}},
				{number: 1, record: &lateRecord{letter: kgo.StringRecord("late letter")}},
			},
		})
		equal(t, "steps", steps, want)
		equal(t, "failed", errors.Is(err, errStep), failing != "")
	}
}

func TestABacklogIsScoredWhenItIsDueOrEnds(t *testing.T) {
	for due, want := range map[bool]string{
		false: "dedup, dedup, score, commit 2, dedup, score, commit 3",
		true:  "dedup, score, commit 1, dedup, score, commit 2, dedup, score, commit 3",
	} {
		steps, err := runSession(t, &recordingWriter{due: due}, &batch{}, &batch{caughtUp: true}, &batch{})
		testenv.Must(t, err)
		equal(t, "steps", steps, want)
	}
}
