package kafka

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Patience is how long a command waits for a Kafka that does not answer.
const Patience = 30 * time.Second

// LargestBatch is below the 100 MiB that a broker takes in one request.
const LargestBatch = 96 << 20

// ErrNoTopic is wrapped by DescribeTopic.
var ErrNoTopic = errors.New("does not exist")

// Topic is what a producer must know of a topic.
type Topic struct {
	Partitions int32
	// MaxBatchBytes is max.message.bytes, within what a client can be set to.
	MaxBatchBytes int32
}

// Connect returns an admin client. It fails at once, and says why, when Kafka cannot be reached. The caller closes it.
func Connect(ctx context.Context, config Config) (*kadm.Client, error) {
	if err := config.Ping(ctx); err != nil {
		return nil, err
	}
	return kadm.NewOptClient(config.ClientOptions()...)
}

const defaultLimit = 1<<20 + 12

// DescribeTopic assumes Kafka's default size limit if it may not read the topic's own.
func DescribeTopic(ctx context.Context, admin *kadm.Client, name string) (Topic, error) {
	topics, err := admin.ListTopics(ctx, name)
	if err == nil {
		err = topics.Error()
	}
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return Topic{}, fmt.Errorf("the topic %s %w", name, ErrNoTopic)
	}
	if err != nil {
		return Topic{}, fmt.Errorf("look up the topic %s: %w", name, err)
	}
	topic := Topic{Partitions: int32(len(topics[name].Partitions)), MaxBatchBytes: defaultLimit}
	described, _ := admin.DescribeTopicConfigs(ctx, name)
	for _, resource := range described {
		for _, setting := range resource.Configs {
			topic.learn(setting)
		}
	}
	return topic, nil
}

// CreateTopic makes a topic with the broker's default partitions and replicas.
func CreateTopic(ctx context.Context, admin *kadm.Client, name string) (Topic, error) {
	created, err := admin.CreateTopic(ctx, -1, -1, nil, name)
	if err != nil {
		return Topic{}, fmt.Errorf("create the topic %s: %w", name, err)
	}
	topic := Topic{Partitions: created.NumPartitions, MaxBatchBytes: defaultLimit}
	for _, setting := range created.Configs {
		topic.learn(setting)
	}
	return topic, nil
}

func (t *Topic) learn(setting kadm.Config) {
	const smallestBatch = 512
	if limit, err := strconv.ParseInt(setting.MaybeValue(), 10, 32); err == nil && setting.Key == "max.message.bytes" {
		t.MaxBatchBytes = min(max(int32(limit), smallestBatch), LargestBatch)
	}
}

// NewProducer returns a client that gives up on a record after Patience. It may then
// have been written, which is harmless: a second copy has the same event ID.
func NewProducer(config Config, options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(append(config.ClientOptions(),
		kgo.RecordDeliveryTimeout(Patience), kgo.AllowIdempotentProduceCancellation(), kgo.MaxBufferedBytes(LargestBatch),
	), options...)...)
}
