package testenv

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// KafkaClient is one test's handle on a broker.
type KafkaClient struct {
	Brokers []string
	// Addr is Brokers joined by commas, for a YAML list or a command line.
	Addr   string
	Client *kgo.Client
	Admin  *kadm.Client

	t      T
	manual *kgo.Client
}

// Kafka connects to the broker that all tests share, so take names from Topic
// and Group.
func Kafka(t T) *KafkaClient {
	t.Helper()
	return Connect(t, sharedBrokers(t)...)
}

// Connect gives the helpers of Kafka to other brokers, such as a kfake's.
func Connect(t T, brokers ...string) *KafkaClient {
	t.Helper()
	k := &KafkaClient{t: t, Brokers: brokers, Addr: strings.Join(brokers, ",")}
	k.Client = k.NewClient()
	k.Admin = kadm.NewClient(k.Client)
	k.manual = k.NewClient(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	return k
}

// NewClient is a client that is closed when the test ends.
func (k *KafkaClient) NewClient(options ...kgo.Opt) *kgo.Client {
	k.t.Helper()
	client, err := kgo.NewClient(slices.Concat([]kgo.Opt{
		kgo.SeedBrokers(k.Brokers...),
		kgo.MetadataMinAge(50 * time.Millisecond),
		kgo.ProducerLinger(0),
		kgo.RecordDeliveryTimeout(Patience),
	}, options)...)
	Must(k.t, err)
	k.t.Cleanup(client.Close)
	return client
}

// Unique is a name that no other test has.
func Unique(prefix string) string { return prefix + "-" + strings.ToLower(rand.Text()[:12]) }

// Topic creates a topic with a unique name, and settings such as
// "max.message.bytes=1000". It is deleted when the test ends.
func (k *KafkaClient) Topic(partitions int32, settings ...string) string {
	k.t.Helper()
	topic := Unique("topic")
	k.CreateTopic(topic, partitions, settings...)
	return topic
}

// CreateTopic is Topic with a given name. It returns once every partition is served.
func (k *KafkaClient) CreateTopic(topic string, partitions int32, settings ...string) {
	k.t.Helper()
	configs := map[string]*string{}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		configs[key] = &value
	}
	_, err := k.Admin.CreateTopic(context.Background(), partitions, 1, configs, topic)
	Must(k.t, err)
	k.deleteAtEnd(topic)
	Eventually(k.t, func() error {
		ends, err := k.listEnds(topic)
		if err == nil && len(ends) != int(partitions) {
			return fmt.Errorf("%s has %d of %d partitions", topic, len(ends), partitions)
		}
		return err
	})
}

// DeleteTopic removes a topic now, so that it can be created again.
func (k *KafkaClient) DeleteTopic(topic string) {
	k.t.Helper()
	_, err := k.Admin.DeleteTopic(context.Background(), topic)
	Must(k.t, err)
	Until(k.t, topic+" is gone", func() bool {
		k.Client.PurgeTopicsFromClient(topic)
		_, err := k.listEnds(topic)
		return errors.Is(err, kerr.UnknownTopicOrPartition)
	})
	k.manual.PurgeTopicsFromClient(topic)
}

func (k *KafkaClient) deleteAtEnd(topic string) {
	k.t.Cleanup(func() {
		// A private broker may be down by now.
		if dial(k.Brokers[0]) == nil {
			ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
			defer cancel()
			_, _ = k.Admin.DeleteTopics(ctx, topic)
		}
	})
}

// Group is a unique group name. Its default dead-letter topic is deleted when
// the test ends.
func (k *KafkaClient) Group() string {
	group := Unique("group")
	k.deleteAtEnd(group + ".dead-letters")
	return group
}

// Produce sends records, spread by key, and waits until they are acknowledged.
func (k *KafkaClient) Produce(records ...*kgo.Record) {
	k.t.Helper()
	Must(k.t, k.Client.ProduceSync(context.Background(), records...).FirstErr())
}

// ProduceExact is Produce to the partition that each record names.
func (k *KafkaClient) ProduceExact(records ...*kgo.Record) {
	k.t.Helper()
	Must(k.t, k.manual.ProduceSync(context.Background(), records...).FirstErr())
}

// Send produces values with no key to one partition.
func (k *KafkaClient) Send(topic string, partition int32, values ...string) {
	k.t.Helper()
	records := make([]*kgo.Record, len(values))
	for i, value := range values {
		records[i] = &kgo.Record{Topic: topic, Partition: partition, Value: []byte(value)}
	}
	k.ProduceExact(records...)
}

// Read waits for the first count committed records of a topic, and returns them
// with any others that came along.
func (k *KafkaClient) Read(topic string, count int) []*kgo.Record {
	k.t.Helper()
	client := k.NewClient(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	var records []*kgo.Record
	for len(records) < count {
		fetches := client.PollFetches(ctx)
		if ctx.Err() != nil {
			k.t.Fatalf("%s has %d records, want %d", topic, len(records), count)
		}
		records = append(records, fetches.Records()...)
	}
	return records
}

// Offsets has an offset for each partition of a topic.
type Offsets map[int32]int64

// Ends is the offset that each partition's next record will get.
func (k *KafkaClient) Ends(topic string) (ends Offsets) {
	k.t.Helper()
	Eventually(k.t, func() (err error) {
		ends, err = k.listEnds(topic)
		return err
	})
	return ends
}

func (k *KafkaClient) listEnds(topic string) (Offsets, error) {
	listed, err := k.Admin.ListEndOffsets(context.Background(), topic)
	ends := Offsets{}
	for partition, end := range listed[topic] {
		ends[partition] = end.Offset
	}
	return ends, errors.Join(err, listed.Error())
}

// Committed is what a group has committed, without the partitions that have nothing.
func (k *KafkaClient) Committed(group, topic string) Offsets {
	k.t.Helper()
	committed := Offsets{}
	Eventually(k.t, func() error {
		fetched, err := k.Admin.FetchOffsets(context.Background(), group)
		if errors.Is(err, kerr.GroupIDNotFound) {
			return nil
		}
		for partition, offset := range fetched[topic] {
			committed[partition] = offset.At
		}
		return errors.Join(err, fetched.Error())
	})
	maps.DeleteFunc(committed, func(_ int32, offset int64) bool { return offset < 0 })
	return committed
}

// Behind counts the offsets by which o falls short of ends.
func (o Offsets) Behind(ends Offsets) (lag int64) {
	for partition, end := range ends {
		lag += max(0, end-o[partition])
	}
	return lag
}

// AwaitCommitted waits until a group has committed all that the topics now hold.
func (k *KafkaClient) AwaitCommitted(group string, topics ...string) {
	k.t.Helper()
	for _, topic := range topics {
		ends := k.Ends(topic)
		Eventually(k.t, func() error {
			if committed := k.Committed(group, topic); committed.Behind(ends) > 0 {
				return fmt.Errorf("%s has committed %v of %v on %s", group, committed, ends, topic)
			}
			return nil
		})
	}
}

// ConsumerGroups runs Kafka's own kafka-consumer-groups tool on this broker.
func (k *KafkaClient) ConsumerGroups(args ...string) string {
	k.t.Helper()
	return Output(k.t, KafkaTool(k.t, "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand",
		slices.Concat([]string{"--bootstrap-server", k.Addr}, args)...))
}
