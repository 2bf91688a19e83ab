package consumer

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"rollrank/ranking"
)

// adminTimeout keeps one partition without a leader from holding up the rest.
const adminTimeout = 4 * time.Second

// Admin looks at a deployment's topics and group from outside the group.
type Admin struct {
	config Config
	store  *ranking.Store
	client *kadm.Client
	topics []string
}

// NewAdmin prepares an Admin. It connects when first used.
func NewAdmin(config Config, store *ranking.Store) (*Admin, error) {
	client, err := kadm.NewOptClient(append(config.ClientOptions(),
		kgo.MetadataMinAge(100*time.Millisecond), kgo.RetryTimeout(adminTimeout))...)
	if err != nil {
		return nil, err
	}
	admin := &Admin{config: config, store: store, client: client}
	for _, source := range store.Options().Sources {
		admin.topics = append(admin.topics, source.Topics...)
	}
	slices.Sort(admin.topics)
	admin.topics = slices.Compact(admin.topics)
	return admin, nil
}

// Topics are those of all the sources, in order.
func (a *Admin) Topics() []string { return a.topics }

// Close releases the connections.
func (a *Admin) Close() { a.client.Close() }

// Log is what Kafka holds of a partition. An offset that its leader did not give is -1.
type Log struct {
	TopicID string
	// Start is the first offset still held.
	Start int64
	// Stable is where a read-committed consumer has to stop for now.
	Stable int64
	End    int64
}

func (l Log) known() bool { return min(l.Start, l.Stable, l.End) >= 0 }

// logs leaves out the topics that do not exist.
func (a *Admin) logs(ctx context.Context, topics []string) (map[ranking.Partition]Log, error) {
	details, err := a.client.ListTopics(ctx, topics...)
	if err != nil {
		return nil, fmt.Errorf("ask Kafka for its topics: %w", err)
	}
	var listed [3]kadm.ListedOffsets
	for i, list := range []func(context.Context, ...string) (kadm.ListedOffsets, error){
		a.client.ListStartOffsets, a.client.ListCommittedOffsets, a.client.ListEndOffsets,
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
				TopicID: formatTopicID(topic.ID),
				Start:   offsetOf(listed[0], partition), Stable: offsetOf(listed[1], partition), End: offsetOf(listed[2], partition),
			}
		}
	}
	return logs, nil
}

// wholeLogs is logs for a decision that needs every partition.
func (a *Admin) wholeLogs(ctx context.Context, topics []string) (map[ranking.Partition]Log, error) {
	logs, err := a.logs(ctx, topics)
	for partition, log := range logs {
		if !log.known() {
			return nil, errNoLeader(partition)
		}
	}
	return logs, err
}

func errNoLeader(partition ranking.Partition) error {
	return fmt.Errorf("no leader of partition %s answers", partition)
}

func offsetOf(listed kadm.ListedOffsets, partition ranking.Partition) int64 {
	if found, ok := listed.Lookup(partition.Topic, partition.Number); ok && found.Err == nil {
		return found.Offset
	}
	return -1
}

func (a *Admin) logEnds(ctx context.Context, topics []string) (map[ranking.Partition]ranking.Position, error) {
	logs, err := a.wholeLogs(ctx, topics)
	ends := make(map[ranking.Partition]ranking.Position, len(logs))
	for partition, log := range logs {
		ends[partition] = ranking.Position{Offset: log.End, TopicID: log.TopicID}
	}
	return ends, err
}

func (a *Admin) brokerCount(ctx context.Context) int {
	brokers, _ := a.client.ListBrokers(ctx)
	return max(len(brokers), 1)
}

// formatTopicID is empty for a broker older than Kafka 3.1, which has none.
func formatTopicID(id [16]byte) string {
	if id == [16]byte{} {
		return ""
	}
	return hex.EncodeToString(id[:])
}

func parseTopicID(text string) (id [16]byte) {
	decoded, _ := hex.DecodeString(text)
	copy(id[:], decoded)
	return id
}

func isUnauthorized(err error) bool {
	_, unauthorized := errors.AsType[*kadm.AuthError](err)
	return unauthorized || errors.Is(err, kerr.TopicAuthorizationFailed) || errors.Is(err, kerr.GroupAuthorizationFailed)
}

func (a *Admin) checkTopics(ctx context.Context) error {
	details, err := a.client.ListTopics(ctx, a.topics...)
	if err != nil {
		return fmt.Errorf("ask Kafka for topics %v: %w", a.topics, err)
	}
	for _, topic := range details.Sorted() {
		if errors.Is(topic.Err, kerr.UnknownTopicOrPartition) {
			return fmt.Errorf("%w: topic %q does not exist in Kafka: create it, or correct the source's topics", errCannotStart, topic.Topic)
		}
	}
	return details.Error()
}

// Members are the client IDs of the group's present members.
func (a *Admin) Members(ctx context.Context) ([]string, error) {
	groups, err := a.client.DescribeGroups(ctx, a.config.Group)
	group := groups[a.config.Group]
	if err == nil && !errors.Is(group.Err, kerr.GroupIDNotFound) {
		err = group.Err
	}
	if err != nil {
		return nil, fmt.Errorf("describe group %s: %w", a.config.Group, err)
	}
	var members []string
	for _, member := range group.Members {
		members = append(members, member.ClientID)
	}
	return members, nil
}

// checkGroup keeps this deployment from sharing partitions with something that writes elsewhere.
func (a *Admin) checkGroup(ctx context.Context) error {
	members, err := a.Members(ctx)
	if err != nil || len(members) == 0 {
		return err
	}
	if at := slices.IndexFunc(members, func(client string) bool { return client != ClientID }); at >= 0 {
		return fmt.Errorf("%w: another consumer (client %q) is running in group %q: stop it first, or choose another kafka.group", ranking.ErrRefused, members[at], a.config.Group)
	}
	commits, err := a.commits(ctx)
	for _, commit := range commits {
		if commit.note != nil && commit.note.Namespace != a.store.Options().Redis.Namespace {
			return fmt.Errorf("%w: group %q is in use by the deployment with redis.namespace %q: choose another kafka.group", ranking.ErrRefused, a.config.Group, commit.note.Namespace)
		}
	}
	return err
}
