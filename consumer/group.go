package consumer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"rollrank/internal/kafka"
	"rollrank/ranking"
	"rollrank/ranking/store"
)

const (
	// With the grace of a session, a killed member's partitions move within 15 s.
	sessionTimeout    = 8 * time.Second
	heartbeatInterval = time.Second
	// metadataAge is how soon the group's leader sees added partitions.
	metadataAge  = 5 * time.Second
	leaveTimeout = 2 * time.Second
)

var errReassigned = errors.New("the group has moved partitions")

// group is a membership that holds partitions and commits, but fetches nothing.
// Each session reads with a client of its own that starts at exact offsets, so
// there is never a seek, nor a record left over from before one. Exactness does
// not rest on the membership: a former owner's writes fail their compare-and-set.
type group struct {
	consumer *Consumer
	client   *kgo.Client

	mutex    sync.Mutex
	assigned map[ranking.Partition]struct{}
	// interrupt and finished belong to the latest session.
	interrupt context.CancelCauseFunc
	finished  chan struct{}
}

func joinGroup(consumer *Consumer) (*group, error) {
	g := &group{consumer: consumer, assigned: map[ranking.Partition]struct{}{}}
	var err error
	g.client, err = kgo.NewClient(append(consumer.config.ClientOptions(),
		kafka.WithLogger(consumer.logger),
		kgo.ConsumerGroup(consumer.config.Group),
		kgo.ConsumeTopics(consumer.admin.topics...),
		kgo.Balancers(kgo.CooperativeStickyBalancer()),
		kgo.SessionTimeout(sessionTimeout),
		kgo.HeartbeatInterval(heartbeatInterval),
		kgo.MetadataMinAge(time.Second),
		kgo.MetadataMaxAge(metadataAge),
		kgo.DisableAutoCommit(),
		kgo.AdjustFetchOffsetsFn(func(context.Context, map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
			return map[string]map[int32]kgo.Offset{}, nil
		}),
		kgo.OnPartitionsAssigned(g.onAssigned),
		kgo.OnPartitionsRevoked(g.onRevoked),
		kgo.OnPartitionsLost(g.onRevoked),
	)...)
	return g, err
}

func (g *group) onAssigned(_ context.Context, _ *kgo.Client, topics map[string][]int32) {
	g.consumer.metrics.rebalances.Inc()
	g.reassign(topics, func(partition ranking.Partition) { g.assigned[partition] = struct{}{} })
}

// onRevoked lets the session finish and commit, so that the next owner repeats nothing.
func (g *group) onRevoked(_ context.Context, _ *kgo.Client, topics map[string][]int32) {
	if finished := g.reassign(topics, func(partition ranking.Partition) { delete(g.assigned, partition) }); finished != nil {
		<-finished
	}
}

// reassign returns when the session that it interrupted will have finished, or nil.
func (g *group) reassign(topics map[string][]int32, change func(ranking.Partition)) <-chan struct{} {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	before := len(g.assigned)
	for topic, numbers := range topics {
		for _, number := range numbers {
			change(ranking.Partition{Topic: topic, Number: number})
		}
	}
	if len(g.assigned) == before {
		return nil
	}
	g.consumer.progress.assign(g.assigned)
	g.consumer.logger.Info("partitions assigned", "partitions", len(g.assigned))
	if g.interrupt != nil {
		g.interrupt(errReassigned)
	}
	return g.finished
}

// withAssignment runs a session over the present partitions, and ends its context when they change.
func (g *group) withAssignment(ctx context.Context, session func(context.Context, []ranking.Partition) error) error {
	ctx, interrupt := context.WithCancelCause(ctx)
	defer interrupt(nil)
	finished := make(chan struct{})
	defer close(finished)
	g.mutex.Lock()
	g.interrupt, g.finished = interrupt, finished
	partitions := slices.Collect(maps.Keys(g.assigned))
	g.mutex.Unlock()
	return session(ctx, partitions)
}

// commit sends the request itself because the client, having fetched nothing,
// knows no offsets, and because a rewind has to commit backwards.
func (g *group) commit(ctx context.Context, positions store.Positions) error {
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group = g.consumer.config.Group
	request.MemberID, request.Generation = g.client.GroupMetadata()
	for _, partition := range positions.Partitions() {
		position := positions.Earliest(partition)
		if last := len(request.Topics) - 1; last < 0 || request.Topics[last].Topic != partition.Topic {
			topic := kmsg.NewOffsetCommitRequestTopic()
			topic.Topic, topic.TopicID = partition.Topic, kafka.ParseTopicID(position.TopicID)
			request.Topics = append(request.Topics, topic)
		}
		committed := kmsg.NewOffsetCommitRequestTopicPartition()
		committed.Partition, committed.Offset, committed.LeaderEpoch = partition.Number, position.Offset, position.Epoch
		committed.Metadata = new(metadataOf(g.consumer.db, position).encode())
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, committed)
	}
	response, err := request.RequestWith(ctx, g.client)
	if err == nil {
		for _, topic := range response.Topics {
			for _, partition := range topic.Partitions {
				if partition.ErrorCode != 0 {
					err = kerr.ErrorForCode(partition.ErrorCode)
				}
			}
		}
	}
	if err == nil {
		return nil
	}
	if !errors.Is(ctx.Err(), context.Canceled) && !errors.Is(err, kerr.RebalanceInProgress) {
		g.consumer.metrics.kafkaErrors.WithLabelValues(operationCommit).Inc()
	}
	return fmt.Errorf("commit offsets: %w", err)
}

func (g *group) leave() {
	ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
	defer cancel()
	if err := g.client.LeaveGroupContext(ctx); err != nil {
		g.consumer.logger.Warn("could not leave the group; its partitions move when the session times out", "error", err)
	}
	g.client.Close()
}
