package consumer

import (
	"context"

	"golang.org/x/sync/semaphore"
)

// queueBytes lets the reader work through a backlog while Redis scores what came before.
const queueBytes = 24 << 20

// queue takes batches from the reader to the session, and bounds their memory.
type queue struct {
	batches chan *batch
	room    *semaphore.Weighted
}

func newQueue() *queue {
	const mostBatches = 1024
	return &queue{batches: make(chan *batch, mostBatches), room: semaphore.NewWeighted(queueBytes)}
}

func (q *queue) put(ctx context.Context, added *batch) error {
	if err := q.room.Acquire(ctx, min(added.bytes(), queueBytes)); err != nil {
		return err
	}
	select {
	case q.batches <- added:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// done gives back the room of a batch that has been written.
func (q *queue) done(written *batch) { q.room.Release(min(written.bytes(), queueBytes)) }

func (q *queue) awaitEmpty(ctx context.Context) error {
	err := q.room.Acquire(ctx, queueBytes)
	if err == nil {
		q.room.Release(queueBytes)
	}
	return err
}
