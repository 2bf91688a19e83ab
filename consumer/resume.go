package consumer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"rollrank/internal/kafka"
	"rollrank/ranking"
	"rollrank/ranking/store"
	"rollrank/ranking/write"
)

// resume loads the positions of partitions, finishes their pending lists, and squares them with what Kafka now
// holds. readable leaves out the partitions that have to wait for an operator.
func (c *Consumer) resume(ctx context.Context, partitions []ranking.Partition) (positions store.Positions, readable []ranking.Partition, err error) {
	if len(partitions) == 0 {
		return nil, nil, nil
	}
	logs, err := c.admin.Logs(ctx, c.admin.topics)
	if err != nil {
		return nil, nil, err
	}
	if err := c.placeNewPartitions(ctx, logs); err != nil {
		return nil, nil, err
	}
	// The group may still hand out the partitions of a deleted topic.
	partitions = slices.DeleteFunc(partitions, func(partition ranking.Partition) bool {
		_, exists := logs[partition]
		return !exists
	})
	held, err := c.db.Positions(ctx, partitions)
	if err != nil {
		return nil, nil, err
	}
	others := slices.DeleteFunc(slices.Collect(maps.Keys(logs)), func(partition ranking.Partition) bool { return held[partition] != nil })
	if err := write.FinishLists(ctx, c.db, held, others); err != nil {
		return nil, nil, fmt.Errorf("score the events that an earlier owner left pending: %w", err)
	}
	// Listed again, because a former owner may have moved a position past the first listing.
	if logs, err = c.admin.Logs(ctx, c.admin.topics); err != nil {
		return nil, nil, err
	}
	if positions, err = c.followLogs(ctx, held, logs); err != nil {
		return nil, nil, err
	}

	var completeFrom time.Time
	lost := map[ranking.Partition]int64{}
	for _, partition := range partitions {
		if gone := logs[partition].Start - positions.Earliest(partition).Offset; gone > 0 {
			lost[partition] = gone
			if !c.config.ContinueOnDataLoss {
				continue
			}
			positions[partition], completeFrom = notBefore(positions[partition], logs[partition].Start), c.db.Now()
		}
		readable = append(readable, partition)
	}
	if err := c.db.Move(ctx, held, positions, completeFrom); err != nil {
		return nil, nil, err
	}
	c.reportLosses(lost, logs)
	c.progress.confirm(positions)
	// What the last session had read is now written, or will be read again.
	c.progress.readingSince(time.Time{})
	return positions, readable, nil
}

func (c *Consumer) reportLosses(lost map[ranking.Partition]int64, logs map[ranking.Partition]kafka.Log) {
	stopped := map[ranking.Partition]bool{}
	for partition, records := range lost {
		if unreported := c.progress.noteLoss(partition, logs[partition], records); unreported > 0 {
			c.metrics.lostRecords.WithLabelValues(partition.Topic).Add(float64(unreported))
		}
		if c.config.ContinueOnDataLoss {
			c.logger.Error("records are gone from Kafka; going on without them", "partition", partition.String(), "records", records)
			continue
		}
		stopped[partition] = true
		c.logger.Error("records are gone from Kafka; the partition is stopped until `rollrank offsets --accept-loss`", "partition", partition.String(), "records", records)
	}
	c.progress.stop(stopped)
}

// notBefore moves each shard that is before offset up to it.
func notBefore(shards []store.Position, offset int64) []store.Position {
	moved := slices.Clone(shards)
	for i := range moved {
		if moved[i].Offset < offset {
			moved[i].Offset, moved[i].Epoch = offset, -1
		}
	}
	return moved
}

// placeNewPartitions gives a position to every partition that lacks one, and not
// only to this instance's, so that a topic is either known or new as a whole. A
// new topic is read from its oldest record. A partition added to a known topic
// is needed from offset 0, so records that have expired from it count as lost.
func (c *Consumer) placeNewPartitions(ctx context.Context, logs map[ranking.Partition]kafka.Log) error {
	held, err := c.db.Positions(ctx, slices.Collect(maps.Keys(logs)))
	if err != nil {
		return err
	}
	placed, knownTopics := store.Positions{}, map[string]bool{}
	for partition, shards := range held {
		if slices.Contains(shards, store.NoPosition) {
			placed[partition] = slices.Clone(shards)
		} else {
			knownTopics[partition.Topic] = true
		}
	}
	if len(placed) == 0 {
		return nil
	}
	commits, err := c.admin.commits(ctx)
	if err != nil {
		return err
	}
	for partition, shards := range placed {
		position := firstPosition(0, logs[partition].TopicID)
		if metadata := c.admin.ownMetadata(commits[partition]); metadata != nil {
			position = firstPosition(metadata.First, metadata.TopicID)
		} else if !knownTopics[partition.Topic] {
			if !logs[partition].Known() {
				return kafka.NoLeaderError(partition)
			}
			position = firstPosition(logs[partition].Start, position.TopicID)
		}
		for i := range shards {
			if shards[i] == store.NoPosition {
				shards[i] = position
			}
		}
	}
	if err := c.db.Move(ctx, held, placed, time.Time{}); !errors.Is(err, store.ErrRewound) {
		return err
	}
	return c.placeNewPartitions(ctx, logs)
}

// followLogs moves positions back to the start of a topic that was created again,
// and to where a truncated log diverged. Reading again is always safe.
func (c *Consumer) followLogs(ctx context.Context, held store.Positions, logs map[ranking.Partition]kafka.Log) (store.Positions, error) {
	followed := make(store.Positions, len(held))
	for partition, shards := range held {
		if _, exists := logs[partition]; !exists || slices.Contains(shards, store.NoPosition) {
			return nil, fmt.Errorf("partition %s changed while its position was loaded", partition)
		}
		followed[partition] = slices.Clone(shards)
	}
	for shard := range c.db.Options().Redis.Keyspaces() {
		if err := c.followShard(ctx, followed, shard, logs); err != nil {
			return nil, err
		}
	}
	return followed, nil
}

// followShard changes one shard's positions in place.
func (c *Consumer) followShard(ctx context.Context, followed store.Positions, shard int, logs map[ranking.Partition]kafka.Log) error {
	var request kadm.OffsetForLeaderEpochRequest
	for partition, shards := range followed {
		position, log := &shards[shard], logs[partition]
		if position.ReplacedBy(log.TopicID) {
			c.logger.Warn("the topic was created again; reading it from its start", "partition", partition.String())
			*position = firstPosition(0, log.TopicID)
		}
		position.TopicID = log.TopicID
		if position.Epoch >= 0 && log.Known() {
			request.Add(partition.Topic, partition.Number, position.Epoch)
		}
	}
	var epochs kadm.OffsetsForLeaderEpochs
	if len(request) > 0 {
		var err error
		if epochs, err = c.admin.OffsetForLeaderEpoch(ctx, request); err != nil {
			return fmt.Errorf("check the logs for truncation: %w", err)
		}
	}
	for partition, shards := range followed {
		position, end := &shards[shard], logs[partition].End
		if epoch, asked := epochs[partition.Topic][partition.Number]; asked && epoch.Err != nil {
			return fmt.Errorf("check %s for truncation: %w", partition, epoch.Err)
		} else if asked && epoch.EndOffset >= 0 {
			end = epoch.EndOffset
		} else if asked {
			// The log has never reached this epoch, so nothing in it is known to have been read.
			end = logs[partition].Start
		}
		if end >= 0 && end < position.Offset {
			c.logger.Warn("the log was truncated; reading it from where it diverged", "partition", partition.String(), "from", position.Offset, "to", end)
			position.Offset, position.Epoch, position.First = end, -1, min(position.First, end)
		}
	}
	return nil
}
