package consumer

import (
	"context"
	"errors"
	"sync"
	"testing"

	"rollrank/ranking"
	"rollrank/ranking/store"
)

// runCommitter passes on each request that Kafka takes. It refuses the first few.
func runCommitter(t *testing.T, refusals int) (c *committer, taken <-chan store.Positions, stop func()) {
	requests := make(chan store.Positions, 100)
	c = newCommitter(func(_ context.Context, request store.Positions) error {
		if refusals--; refusals >= 0 {
			return errors.New("refused")
		}
		requests <- request
		return nil
	}, silent)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { c.run(ctx) })
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return c, requests, stop
}

func TestCommitsCarryWhatMovedInRequestsOfBoundedSize(t *testing.T) {
	c, taken, stop := runCommitter(t, 0)
	var partitions []ranking.Partition
	for number := range int32(6000) {
		partitions = append(partitions, ranking.Partition{Topic: "gifts", Number: number})
	}
	c.add(positionsAt(1, partitions...))
	for left := len(partitions); left > 0; {
		request := <-taken
		equal(t, "partitions in a request", len(request), partitionsPerCommit)
		left -= len(request)
	}
	c.add(positionsAt(2, gifts))
	c.add(positionsAt(3, gifts))
	stop()
	last := <-taken
	equal(t, "partitions in the last commit", len(last), 1)
	equal(t, "its offset", last.Earliest(gifts).Offset, 3)
	equal(t, "further requests", len(taken), 0)
}

func TestARefusedCommitIsSentAgainWithoutTraffic(t *testing.T) {
	c, taken, _ := runCommitter(t, 2)
	c.add(positionsAt(7, gifts))
	equal(t, "the offset", (<-taken).Earliest(gifts).Offset, 7)
}
