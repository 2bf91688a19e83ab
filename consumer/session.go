package consumer

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"rollrank/internal/backoff"
	"rollrank/ranking"
	"rollrank/ranking/store"
	"rollrank/ranking/write"
)

// How long a session may go on writing what it has read. Cutting it short loses
// only work, which is done again from the positions in Redis.
const (
	shutdownGrace = 20 * time.Second
	reassignGrace = 3 * time.Second
)

const (
	// verifyInterval is how soon a Redis that has gone back in time is noticed without traffic.
	verifyInterval = time.Second
	commitInterval = 100 * time.Millisecond
	commitTimeout  = 3 * time.Second
)

// session consumes one assignment from the positions that Redis holds. Its reader
// fills one batch while its writer writes the one before, so batches are tiny
// when Redis keeps up and as wide as memory allows when it does not.
type session struct {
	*Consumer
	group   *group
	batches chan *batch
	// confirmed is where Redis has the partitions. The writer replaces it.
	confirmed store.Positions
	// uncommitted holds the latest positions that Kafka has yet to be told.
	uncommitted chan store.Positions
}

// runSession returns nil if ctx ended it.
func (c *Consumer) runSession(ctx context.Context, group *group, partitions []ranking.Partition) error {
	if err := c.register(ctx); err != nil {
		return err
	}
	positions, readable, err := c.resume(ctx, partitions)
	if err != nil {
		return err
	}
	// A commit's metadata outlives a wipe of Redis, so it is in Kafka before the first write.
	if err := group.commit(ctx, positions); err != nil {
		return err
	}
	p := &session{Consumer: c, group: group, batches: make(chan *batch), confirmed: positions, uncommitted: make(chan store.Positions, 1)}

	reading, stopReading := context.WithCancel(ctx)
	defer stopReading()
	writing, stopWriting := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWriting()
	var helpers sync.WaitGroup
	helpers.Go(func() {
		select {
		case <-writing.Done():
		case <-ctx.Done():
			grace := shutdownGrace
			if cause := context.Cause(ctx); errors.Is(cause, errReassigned) || errors.Is(cause, errTopicReplaced) {
				grace = reassignGrace
			}
			_ = backoff.Sleep(writing, grace)
			stopWriting()
		}
	})
	var readErr error
	helpers.Go(func() {
		defer close(p.batches)
		readErr = newReader(c, positions).run(reading, readable, p.batches, writing.Done())
	})
	helpers.Go(func() { p.commit(writing) })

	writeErr := p.write(writing)
	close(p.uncommitted)
	stopReading()
	stopWriting()
	helpers.Wait()
	if writeErr != nil {
		return writeErr
	}
	return readErr
}

// write takes batches to Redis until the reader has no more.
func (p *session) write(ctx context.Context) error {
	verify := time.NewTicker(verifyInterval)
	defer verify.Stop()
	for {
		select {
		case batch, open := <-p.batches:
			if !open {
				return nil
			}
			if err := p.writeBatch(ctx, batch); err != nil {
				return err
			}
		case <-verify.C:
			err := p.db.Verify(ctx, p.confirmed)
			if errors.Is(err, store.ErrRewound) || errors.Is(err, store.ErrNoState) || errors.Is(err, store.ErrRefused) {
				return err
			}
			if err == nil {
				p.metrics.lastProgress.SetToCurrentTime()
			}
		}
	}
}

func (p *session) writeBatch(ctx context.Context, batch *batch) error {
	began := time.Now()
	p.progress.writingSince(batch.oldest())
	if err := p.letters.Publish(ctx, batch.letters); err != nil {
		return err
	}
	outcomes, err := write.Write(ctx, p.db, batch.events, func(outcomes write.Outcomes) error {
		return p.letters.Publish(ctx, batch.lateLetters(outcomes))
	})
	if err != nil {
		return err
	}
	p.confirmed = maps.Clone(p.confirmed)
	maps.Copy(p.confirmed, batch.events.Moved())
	p.progress.confirm(p.confirmed)
	p.metrics.observe(batch, outcomes)
	p.logger.Debug("wrote a batch", "events", len(outcomes), "took", time.Since(began))
	select {
	case <-p.uncommitted:
	default:
	}
	p.uncommitted <- p.confirmed
	return nil
}

// commit tells Kafka what Redis has confirmed. A failure delays nothing but the lag that tools show.
func (p *session) commit(writing context.Context) {
	var pending store.Positions
	var pause backoff.Backoff
	for open := true; open; {
		var next store.Positions
		if pending == nil {
			next, open = <-p.uncommitted
		} else {
			select {
			case next, open = <-p.uncommitted:
			default:
			}
		}
		if next != nil {
			pending = next
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(writing), commitTimeout)
		err := p.group.commit(ctx, pending)
		cancel()
		if err == nil {
			pending, pause = nil, backoff.Backoff{}
			_ = backoff.Sleep(writing, commitInterval)
			continue
		}
		p.logger.Warn("Kafka did not take a commit", "error", err)
		if pause.Wait(writing) != nil {
			return
		}
	}
}
