package consumer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"rollrank/ranking"
	"rollrank/ranking/store"
)

// PartitionStatus is how the boards stand on one partition. An offset that is not known is -1.
type PartitionStatus struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// Position is the next offset to count, as Redis has it.
	Position  int64 `json:"position"`
	Committed int64 `json:"committed"`
	Start     int64 `json:"start"`
	End       int64 `json:"end"`
	Lag       int64 `json:"lag"`
	// Lost is how many records are needed and gone from Kafka.
	Lost int64 `json:"lost"`
	// Held is how many records after End wait for an open transaction.
	Held int64 `json:"held"`
}

// ID names the partition.
func (p PartitionStatus) ID() ranking.Partition {
	return ranking.Partition{Topic: p.Topic, Number: p.Partition}
}

// Answers reports whether the partition's leader gave its offsets.
func (p PartitionStatus) Answers() bool { return min(p.Start, p.End) >= 0 }

// Partitions reports on every partition of the topics, in order.
func (a *Admin) Partitions(ctx context.Context) ([]PartitionStatus, error) {
	logs, err := a.Logs(ctx, a.topics)
	if err != nil {
		return nil, err
	}
	commits, err := a.commits(ctx)
	if err != nil {
		return nil, err
	}
	positions, err := a.db.ScoredPositions(ctx, slices.Collect(maps.Keys(logs)))
	if err != nil {
		return nil, err
	}
	statuses := []PartitionStatus{}
	for _, partition := range positions.Partitions() {
		log, position := logs[partition], positions.Earliest(partition)
		status := PartitionStatus{
			Topic: partition.Topic, Partition: partition.Number, Position: position.Offset, Committed: -1, Start: log.Start, End: log.Stable,
		}
		if commit, ok := commits[partition]; ok {
			status.Committed = commit.offset
		}
		if position.ReplacedBy(log.TopicID) {
			status.Position = 0
		}
		if status.Position >= 0 {
			status.Lost = max(log.Start-status.Position, 0)
		}
		if log.Known() {
			status.Lag, status.Held = max(log.Stable-max(status.Position, log.Start), 0), max(log.End-log.Stable, 0)
		}
		statuses = append(statuses, status)
	}
	return statuses, nil
}

// OffsetsAt finds in each partition the first record stamped at or after a time, or else the end.
func (a *Admin) OffsetsAt(ctx context.Context, at time.Time) (map[ranking.Partition]int64, error) {
	listed, err := a.ListOffsetsAfterMilli(ctx, max(at.UnixMilli(), 0), a.topics...)
	if err == nil {
		err = listed.Error()
	}
	offsets := map[ranking.Partition]int64{}
	for topic, partitions := range listed {
		for number, found := range partitions {
			offsets[ranking.Partition{Topic: topic, Number: number}] = found.Offset
		}
	}
	return offsets, err
}

// Move sets positions, also under running instances, which notice within a second.
// With forwardOnly, a shard that is already further on stays where it is.
func (a *Admin) Move(ctx context.Context, targets map[ranking.Partition]int64, forwardOnly bool) error {
	for {
		planned, err := a.planMove(ctx, targets, forwardOnly)
		if err == nil {
			err = a.db.Move(ctx, planned.from, planned.to, planned.completeFrom)
		}
		if !errors.Is(err, store.ErrRewound) {
			return err
		}
	}
}

// CheckMove says why Move would be refused.
func (a *Admin) CheckMove(ctx context.Context, targets map[ranking.Partition]int64) error {
	_, err := a.planMove(ctx, targets, false)
	return err
}

type move struct {
	from, to     store.Positions
	completeFrom time.Time
}

func (a *Admin) planMove(ctx context.Context, targets map[ranking.Partition]int64, forwardOnly bool) (*move, error) {
	if err := a.db.Refresh(ctx); err != nil {
		return nil, err
	}
	logs, err := a.Logs(ctx, a.topics)
	if err != nil {
		return nil, err
	}
	held, err := a.db.Positions(ctx, slices.Collect(maps.Keys(targets)))
	if err != nil {
		return nil, err
	}
	planned := &move{from: held, to: store.Positions{}}
	for _, partition := range held.Partitions() {
		target := targets[partition]
		for _, position := range held[partition] {
			if position == store.NoPosition {
				return nil, fmt.Errorf("partition %s has no position yet: run the service first, with kafka.start set to where it should begin", partition)
			}
			if position.ReplacedBy(logs[partition].TopicID) {
				position = firstPosition(0, logs[partition].TopicID)
			}
			if target < position.First && a.db.Origin().Adopted {
				return nil, fmt.Errorf("%w: the adopted scores already hold the records of %s before offset %d, so reading them would count them twice",
					store.ErrRefused, partition, position.First)
			}
			if target > position.Offset {
				planned.completeFrom = a.db.Now()
			}
			if target > position.Offset || (target < position.Offset && !forwardOnly) {
				position.Offset, position.Epoch, position.First = target, -1, min(position.First, target)
			}
			planned.to[partition] = append(planned.to[partition], position)
		}
	}
	return planned, nil
}
