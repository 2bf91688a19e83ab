package consumer

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"rollrank/internal/backoff"
	"rollrank/ranking/store"
)

const (
	// partitionsPerCommit keeps a request far below the 1 MB that Kafka writes to __consumer_offsets in one piece.
	partitionsPerCommit = 500
	commitTimeout       = 3 * time.Second
	// Commits are spaced so that at most ten, and a thousand partitions, go out each second.
	shortestCommitPause = 100 * time.Millisecond
	pausePerPartition   = time.Millisecond
)

// committer tells Kafka which partitions have moved. Nothing reads on from its
// commits, so a failure delays only the lag that tools show.
type committer struct {
	send   func(context.Context, store.Positions) error
	logger *slog.Logger

	mutex sync.Mutex
	moved store.Positions
	added chan struct{}
}

func newCommitter(send func(context.Context, store.Positions) error, logger *slog.Logger) *committer {
	return &committer{send: send, logger: logger, moved: store.Positions{}, added: make(chan struct{}, 1)}
}

func (c *committer) add(moved store.Positions) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	maps.Copy(c.moved, moved)
	select {
	case c.added <- struct{}{}:
	default:
	}
}

func (c *committer) takeInto(unsent store.Positions) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	maps.Copy(unsent, c.moved)
	clear(c.moved)
}

// run makes one last attempt when ctx ends.
func (c *committer) run(ctx context.Context) {
	unsent := store.Positions{}
	var retry backoff.Backoff
	for last := false; !last; {
		if len(unsent) == 0 {
			select {
			case <-c.added:
			case <-ctx.Done():
			}
		}
		last = ctx.Err() != nil
		c.takeInto(unsent)
		pause := max(shortestCommitPause, time.Duration(len(unsent))*pausePerPartition)
		if err := c.sendAll(context.WithoutCancel(ctx), unsent); err != nil {
			c.logger.Warn("Kafka did not take a commit", "error", err)
			_ = retry.Wait(ctx)
			continue
		}
		retry = backoff.Backoff{}
		_ = backoff.Sleep(ctx, pause)
	}
}

func (c *committer) commitNow(ctx context.Context, positions store.Positions) error {
	return c.sendAll(ctx, maps.Clone(positions))
}

// sendAll removes from unsent what Kafka has taken.
func (c *committer) sendAll(ctx context.Context, unsent store.Positions) error {
	for partitions := range slices.Chunk(unsent.Partitions(), partitionsPerCommit) {
		request := store.Positions{}
		for _, partition := range partitions {
			request[partition] = unsent[partition]
		}
		ctx, cancel := context.WithTimeout(ctx, commitTimeout)
		err := c.send(ctx, request)
		cancel()
		if err != nil {
			return err
		}
		for _, partition := range partitions {
			delete(unsent, partition)
		}
	}
	return nil
}
