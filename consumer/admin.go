package consumer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"rollrank/internal/kafka"
	"rollrank/ranking"
	"rollrank/ranking/store"
)

// Admin holds a deployment's topics and group against its positions in Redis.
type Admin struct {
	*kafka.Admin
	config kafka.Config
	db     *store.Store
	topics []string
}

// NewAdmin prepares an Admin. It connects when first used.
func NewAdmin(config kafka.Config, db *store.Store) (*Admin, error) {
	admin, err := kafka.NewAdmin(config)
	return &Admin{Admin: admin, config: config, db: db, topics: db.Options().Topics()}, err
}

// Topics are those of all the sources, in order.
func (a *Admin) Topics() []string { return a.topics }

func (a *Admin) logEnds(ctx context.Context, topics []string) (map[ranking.Partition]store.Position, error) {
	logs, err := a.WholeLogs(ctx, topics)
	ends := make(map[ranking.Partition]store.Position, len(logs))
	for partition, log := range logs {
		ends[partition] = store.Position{Offset: log.End, TopicID: log.TopicID}
	}
	return ends, err
}

func (a *Admin) checkTopics(ctx context.Context) error {
	details, err := a.ListTopics(ctx, a.topics...)
	if err != nil {
		return fmt.Errorf("ask Kafka for topics %v: %w", a.topics, err)
	}
	for _, topic := range details.Sorted() {
		if errors.Is(topic.Err, kerr.UnknownTopicOrPartition) {
			return fmt.Errorf("%w: topic %q does not exist in Kafka: create it, or correct the source's topics", kafka.ErrCannotStart, topic.Topic)
		}
	}
	return details.Error()
}

// checkGroup keeps this deployment from sharing partitions with something that writes elsewhere.
func (a *Admin) checkGroup(ctx context.Context) error {
	members, err := a.Members(ctx)
	if err != nil || len(members) == 0 {
		return err
	}
	if at := slices.IndexFunc(members, func(client string) bool { return client != kafka.ClientID }); at >= 0 {
		return fmt.Errorf("%w: another consumer (client %q) is running in group %q: stop it first, or choose another kafka.group", store.ErrRefused, members[at], a.config.Group)
	}
	commits, err := a.commits(ctx)
	for _, commit := range commits {
		if commit.metadata != nil && commit.metadata.Namespace != a.db.Options().Redis.Namespace {
			return fmt.Errorf("%w: group %q is in use by the deployment with redis.namespace %q: choose another kafka.group", store.ErrRefused, a.config.Group, commit.metadata.Namespace)
		}
	}
	return err
}
