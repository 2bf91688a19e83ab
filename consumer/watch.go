package consumer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"rollrank/internal/backoff"
)

const watchInterval = 2 * time.Second

var errTopicReplaced = errors.New("a topic was deleted or created")

// watchLogs keeps the lag current whatever Redis does. It returns when a topic
// is no longer the one that the membership began with: a Kafka client never
// moves on to a new topic of the same name.
func (c *Consumer) watchLogs(ctx context.Context) error {
	var began map[string]string
	for ; ctx.Err() == nil; _ = backoff.Sleep(ctx, watchInterval) {
		logs, err := c.admin.Logs(ctx, c.admin.topics)
		if err != nil {
			if ctx.Err() == nil {
				c.metrics.kafkaErrors.WithLabelValues(operationFetch).Inc()
				c.logger.Warn("Kafka does not answer", "error", err)
			}
			continue
		}
		c.progress.measure(logs)
		ids := map[string]string{}
		for partition, log := range logs {
			ids[partition.Topic] = "id " + log.TopicID
		}
		if began == nil {
			began = ids
		}
		for _, topic := range c.admin.topics {
			if ids[topic] != began[topic] {
				c.logger.Warn("a topic was deleted or created; joining the group afresh", "topic", topic)
				return fmt.Errorf("%w: %s", errTopicReplaced, topic)
			}
		}
	}
	return nil
}

// watchEviction returns when Redis may evict keys, as after a change of settings
// or a failover. An evicted ledger would let repeats count, with no other sign.
func (c *Consumer) watchEviction(ctx context.Context) error {
	for backoff.Sleep(ctx, watchInterval) == nil {
		// The session reports a Redis that does not answer.
		nodes, _ := c.db.Nodes(ctx)
		for _, node := range nodes {
			if err := node.CheckEviction(); err != nil {
				return err
			}
		}
	}
	return nil
}
