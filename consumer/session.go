package consumer

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"rollrank/ranking"
	"rollrank/ranking/store"
	"rollrank/ranking/write"
)

// verifyInterval is how soon a Redis that has gone back in time is noticed without traffic.
const verifyInterval = time.Second

// eventWriter is a write.Writer.
type eventWriter interface {
	Dedup(ctx context.Context, batch *write.Batch, onLate func([]ranking.Outcome) error) ([]ranking.Outcome, error)
	ScoreIsDue() bool
	Score(ctx context.Context) (store.Positions, error)
	Verify(ctx context.Context) error
}

// session takes the batches of one assignment to Redis, in their order.
type session struct {
	writer   eventWriter
	handover handover
	// publish returns once the dead-letter topic has the letters.
	publish func(context.Context, []*kgo.Record) error
	// commit is given positions once the boards hold every event before them.
	commit   func(store.Positions)
	progress *progress
	metrics  *metrics

	// These are of the batches that are not yet scored.
	tally    tally
	produced []time.Time
}

// run returns once the reader has ended and all that it handed over is on the boards.
func (s *session) run(ctx context.Context) error {
	// Events that Redis has recorded are scored by the next session, if not by this one.
	defer func() { s.metrics.count(&s.tally) }()
	ticks := time.NewTicker(verifyInterval)
	defer ticks.Stop()
	for {
		var err error
		select {
		case batch := <-s.handover.offered:
			err = s.write(ctx, batch)
		case batch, open := <-s.handover.full:
			if !open {
				return s.finish(ctx)
			}
			err = s.write(ctx, batch)
		case <-ticks.C:
			err = s.tick(ctx)
		}
		if err != nil {
			return err
		}
	}
}

func (s *session) finish(ctx context.Context) error {
	if last := s.handover.takeOffered(); last != nil {
		if err := s.write(ctx, last); err != nil {
			return err
		}
	}
	return s.score(ctx)
}

func (s *session) write(ctx context.Context, batch *batch) error {
	if !batch.empty() {
		if s.produced = append(s.produced, batch.produced...); len(s.produced) == len(batch.produced) {
			s.progress.writingSince(s.produced[0])
		}
		if err := s.publish(ctx, batch.letters); err != nil {
			return err
		}
		outcomes, err := s.writer.Dedup(ctx, batch.events, func(outcomes []ranking.Outcome) error {
			return s.publish(ctx, batch.takeLateLetters(outcomes))
		})
		if err != nil {
			return err
		}
		s.tally.add(&batch.tally, outcomes)
		s.metrics.lastProgress.SetToCurrentTime()
	}
	if batch.caughtUp || s.writer.ScoreIsDue() {
		return s.score(ctx)
	}
	return nil
}

func (s *session) score(ctx context.Context) error {
	moved, err := s.writer.Score(ctx)
	if err != nil || len(moved) == 0 {
		return err
	}
	s.progress.advance(moved)
	s.metrics.observeScored(&s.tally, s.produced)
	s.tally, s.produced = tally{}, s.produced[:0]
	s.commit(moved)
	return nil
}

func (s *session) tick(ctx context.Context) error {
	if s.writer.ScoreIsDue() {
		return s.score(ctx)
	}
	err := s.writer.Verify(ctx)
	if err == nil {
		s.metrics.lastProgress.SetToCurrentTime()
	}
	if errors.Is(err, write.ErrNoAnswer) {
		return nil
	}
	return err
}
