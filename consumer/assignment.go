package consumer

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/plugin/kprom"
	"golang.org/x/sync/errgroup"

	"rollrank/internal/backoff"
	"rollrank/internal/kafka"
	"rollrank/internal/kafka/fetch"
	"rollrank/ranking"
	"rollrank/ranking/store"
	"rollrank/ranking/write"
)

// How long a session may go on writing what it has read. Cutting it short loses
// only work, which is done again from what Redis holds.
const (
	shutdownGrace = 20 * time.Second
	reassignGrace = 3 * time.Second
)

// consume runs a session on some partitions, from the positions that Redis holds.
// The reader, the session and the committer each have a goroutine. It returns
// nil if ctx ended it.
func (c *Consumer) consume(ctx context.Context, group *group, partitions []ranking.Partition) error {
	if err := c.register(ctx); err != nil {
		return err
	}
	positions, readable, err := c.resume(ctx, partitions)
	if err != nil {
		return err
	}
	// A commit's metadata outlives a wipe of Redis, so it is in Kafka before the first write.
	committer := newCommitter(group.commit, c.logger)
	if err := committer.commitNow(ctx, positions); err != nil {
		return err
	}

	reading, stopReading := context.WithCancel(ctx)
	writing, stopWriting := context.WithCancel(context.WithoutCancel(ctx))
	handover := newHandover()
	var helpers errgroup.Group
	helpers.Go(func() error {
		stopAfterGrace(ctx, writing, stopWriting)
		return nil
	})
	helpers.Go(func() error {
		defer close(handover.full)
		return c.read(reading, positions, readable, handover)
	})
	helpers.Go(func() error {
		committer.run(writing)
		return nil
	})
	err = (&session{
		writer: write.NewWriter(c.db, positions), handover: handover, publish: c.letters.Publish, commit: committer.add,
		progress: c.progress, metrics: c.metrics,
	}).run(writing)
	stopReading()
	stopWriting()
	return cmp.Or(err, helpers.Wait())
}

func stopAfterGrace(assignment, writing context.Context, stopWriting func()) {
	select {
	case <-writing.Done():
	case <-assignment.Done():
		grace := shutdownGrace
		if cause := context.Cause(assignment); errors.Is(cause, errReassigned) || errors.Is(cause, errTopicReplaced) {
			grace = reassignGrace
		}
		_ = backoff.Sleep(writing, grace)
		stopWriting()
	}
}

// read hands over batches until ctx ends or a partition fails. The next session works out what happened.
func (c *Consumer) read(ctx context.Context, from store.Positions, partitions []ranking.Partition, handover handover) error {
	if len(partitions) == 0 {
		<-ctx.Done()
		return nil
	}
	r := &reader{
		mapper: c.rules.NewMapper(), db: c.db, from: from, handover: handover,
		progress: c.progress, registryErrors: c.metrics.registryErrors, fetchErrors: c.metrics.kafkaErrors.WithLabelValues(operationFetch), logger: c.logger,
	}
	// What has been read counts, so that one partition that keeps failing does not hold up the others.
	defer r.offer()
	options := append(c.config.ClientOptions(), kafka.WithLogger(c.logger),
		kgo.WithHooks(kprom.NewMetrics("rollrank_kafka", kprom.Registerer(countersOnly{c.registry}))))
	err := fetch.Run(ctx, options, r.starts(partitions), func(poll fetch.Poll) error { return r.addPoll(ctx, poll) })
	if err != nil && !errors.Is(err, errTopicReplaced) {
		r.fetchErrors.Inc()
	}
	return err
}
