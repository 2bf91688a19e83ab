package kafka

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"rollrank/ranking"
)

// adminTimeout keeps one partition without a leader from holding up the rest.
const adminTimeout = 4 * time.Second

// Admin asks Kafka about topics and about the configured group, from outside it.
type Admin struct {
	*kadm.Client
	group string
}

// NewAdmin prepares an Admin. It connects when first used.
func NewAdmin(config Config) (*Admin, error) {
	client, err := kadm.NewOptClient(append(config.ClientOptions(),
		kgo.MetadataMinAge(100*time.Millisecond), kgo.RetryTimeout(adminTimeout))...)
	return &Admin{Client: client, group: config.Group}, err
}

// Log is what Kafka holds of a partition. An offset that its leader did not give is -1.
type Log struct {
	TopicID string
	// Start is the first offset still held.
	Start int64
	// Stable is where a read-committed consumer has to stop for now.
	Stable int64
	End    int64
}

// Known reports whether the leader gave every offset.
func (l Log) Known() bool { return min(l.Start, l.Stable, l.End) >= 0 }

// Logs leaves out the topics that do not exist.
func (a *Admin) Logs(ctx context.Context, topics []string) (map[ranking.Partition]Log, error) {
	details, err := a.ListTopics(ctx, topics...)
	if err != nil {
		return nil, fmt.Errorf("ask Kafka for its topics: %w", err)
	}
	var listed [3]kadm.ListedOffsets
	for i, list := range []func(context.Context, ...string) (kadm.ListedOffsets, error){
		a.ListStartOffsets, a.ListCommittedOffsets, a.ListEndOffsets,
	} {
		listed[i], err = list(ctx, topics...)
		if _, partial := errors.AsType[*kadm.ShardErrors](err); err != nil && !partial {
			return nil, fmt.Errorf("ask Kafka for its offsets: %w", err)
		}
	}
	logs := map[ranking.Partition]Log{}
	for _, topic := range details {
		if topic.Err != nil && !errors.Is(topic.Err, kerr.UnknownTopicOrPartition) {
			return nil, fmt.Errorf("ask Kafka for topic %s: %w", topic.Topic, topic.Err)
		}
		for number := range topic.Partitions {
			partition := ranking.Partition{Topic: topic.Topic, Number: number}
			logs[partition] = Log{
				TopicID: FormatTopicID(topic.ID),
				Start:   offsetOf(listed[0], partition), Stable: offsetOf(listed[1], partition), End: offsetOf(listed[2], partition),
			}
		}
	}
	return logs, nil
}

// WholeLogs is Logs for a decision that needs every partition.
func (a *Admin) WholeLogs(ctx context.Context, topics []string) (map[ranking.Partition]Log, error) {
	logs, err := a.Logs(ctx, topics)
	for partition, log := range logs {
		if !log.Known() {
			return nil, NoLeaderError(partition)
		}
	}
	return logs, err
}

// NoLeaderError is for a partition whose offsets are needed and not known.
func NoLeaderError(partition ranking.Partition) error {
	return fmt.Errorf("no leader of partition %s answers", partition)
}

func offsetOf(listed kadm.ListedOffsets, partition ranking.Partition) int64 {
	if found, ok := listed.Lookup(partition.Topic, partition.Number); ok && found.Err == nil {
		return found.Offset
	}
	return -1
}

// BrokerCount is at least 1.
func (a *Admin) BrokerCount(ctx context.Context) int {
	brokers, _ := a.ListBrokers(ctx)
	return max(len(brokers), 1)
}

// FormatTopicID is empty for a broker older than Kafka 3.1, which has none.
func FormatTopicID(id [16]byte) string {
	if id == [16]byte{} {
		return ""
	}
	return hex.EncodeToString(id[:])
}

// ParseTopicID is the inverse of FormatTopicID.
func ParseTopicID(text string) (id [16]byte) {
	decoded, _ := hex.DecodeString(text)
	copy(id[:], decoded)
	return id
}

// IsUnauthorized reports a request that an ACL has refused.
func IsUnauthorized(err error) bool {
	_, unauthorized := errors.AsType[*kadm.AuthError](err)
	return unauthorized || errors.Is(err, kerr.TopicAuthorizationFailed) || errors.Is(err, kerr.GroupAuthorizationFailed)
}

// Members are the client IDs of the group's present members.
func (a *Admin) Members(ctx context.Context) ([]string, error) {
	groups, err := a.DescribeGroups(ctx, a.group)
	group := groups[a.group]
	if err == nil && !errors.Is(group.Err, kerr.GroupIDNotFound) {
		err = group.Err
	}
	if err != nil {
		return nil, fmt.Errorf("describe group %s: %w", a.group, err)
	}
	var members []string
	for _, member := range group.Members {
		members = append(members, member.ClientID)
	}
	return members, nil
}
