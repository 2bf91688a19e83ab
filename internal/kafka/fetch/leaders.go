package fetch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/time/rate"

	"rollrank/ranking"
)

const (
	// A partition that fails is tried again after a lookup, so these also pace retries.
	lookupSpacing = 500 * time.Millisecond
	lookupBurst   = 3
	// missingLookups allows for a broker that has not heard of a new partition yet.
	missingLookups = 5
)

var errTopicReplaced = errors.New("the topic was deleted and created again")

// cursor is how far a partition has been fetched. One goroutine owns it at a
// time, so a partition is never in two requests at once.
type cursor struct {
	partition ranking.Partition
	// next is the offset to ask for, and the epoch of the batch before it.
	next Start
	// stable is the last stable offset, as far as it is counted in cluster.available.
	stable int64

	topicID     [16]byte
	leaderEpoch int32
	// missing counts the lookups in a row that did not know the partition.
	missing int
}

// cluster is what the fetchers share.
type cluster struct {
	client     *kgo.Client
	logger     kgo.Logger
	goroutines sync.WaitGroup

	// leaderless takes cursors to followLeaders. It has room for all of them.
	leaderless chan []*cursor
	// replies is unbuffered, so a fetcher holds one reply at most.
	replies chan reply
	// slots has an entry for each reply that is awaited or not yet taken.
	slots chan struct{}
	// leaders is about how many fetchers compete for the slots.
	leaders atomic.Int64
	// available counts the offsets from the starts to the last stable offsets.
	available atomic.Int64
}

func newCluster(client *kgo.Client, starts map[ranking.Partition]Start) *cluster {
	c := &cluster{
		client:     client,
		leaderless: make(chan []*cursor, len(starts)), replies: make(chan reply), slots: make(chan struct{}, concurrentFetches),
	}
	c.logger, _ = client.OptValue(kgo.WithLogger).(kgo.Logger)
	var cursors []*cursor
	for _, partition := range slices.SortedFunc(maps.Keys(starts), ranking.Partition.Compare) {
		cursors = append(cursors, &cursor{partition: partition, next: starts[partition], stable: starts[partition].Offset})
	}
	c.findLeaders(cursors)
	return c
}

// findLeaders gives cursors up to followLeaders. What they have not fetched
// is no backlog meanwhile, since it may be out of reach for long.
func (c *cluster) findLeaders(cursors []*cursor) {
	for _, cursor := range cursors {
		c.setStable(cursor, cursor.next.Offset)
	}
	if len(cursors) > 0 {
		c.leaderless <- cursors
	}
}

func (c *cluster) setStable(cursor *cursor, offset int64) {
	if offset = max(offset, cursor.next.Offset); offset != cursor.stable {
		c.available.Add(offset - cursor.stable)
		cursor.stable = offset
	}
}

// followLeaders hands each leaderless cursor to the fetcher of its leader,
// until ctx ends or a partition fails.
func (c *cluster) followLeaders(ctx context.Context) error {
	fetchers := map[int32]*fetcher{}
	pace := rate.NewLimiter(rate.Every(lookupSpacing), lookupBurst)
	for {
		var cursors []*cursor
		select {
		case cursors = <-c.leaderless:
		case <-ctx.Done():
			return ctx.Err()
		}
		sleep(ctx, pace.Reserve().Delay())
		for len(c.leaderless) > 0 {
			cursors = append(cursors, <-c.leaderless...)
		}
		byLeader, err := c.lookUp(ctx, cursors)
		if err != nil {
			return err
		}
		c.findLeaders(byLeader[noLeader])
		delete(byLeader, noLeader)
		for leader := range byLeader {
			if fetchers[leader] == nil {
				fetcher := &fetcher{cluster: c, broker: leader, arrivals: make(chan []*cursor, cap(c.leaderless))}
				fetchers[leader] = fetcher
				c.goroutines.Go(func() { fetcher.run(ctx) })
			}
		}
		c.leaders.Store(int64(min(len(fetchers), len(c.client.DiscoveredBrokers()))))
		for leader, cursors := range byLeader {
			fetchers[leader].arrivals <- cursors
		}
	}
}

const noLeader = -1

// lookUp sorts cursors by their leader, which is noLeader for those to try again.
func (c *cluster) lookUp(ctx context.Context, cursors []*cursor) (map[int32][]*cursor, error) {
	request := kmsg.NewPtrMetadataRequest()
	for topic := range byTopic(cursors) {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	response, err := request.RequestWith(ctx, c.client)
	if err != nil {
		c.warn(ctx, "cannot look up the partitions' leaders; trying again", "err", err)
		return map[int32][]*cursor{noLeader: cursors}, nil
	}
	topics := topicDetails(response)
	byLeader := map[int32][]*cursor{}
	for _, cursor := range cursors {
		leader, err := cursor.locate(topics[cursor.partition.Topic])
		if err != nil {
			return nil, failure(cursor.partition, err)
		}
		byLeader[leader] = append(byLeader[leader], cursor)
	}
	return byLeader, nil
}

// topicDetails stands in for kadm's Metadata, which may answer from a cache.
func topicDetails(response *kmsg.MetadataResponse) kadm.TopicDetails {
	topics := kadm.TopicDetails{}
	for _, topic := range response.Topics {
		detail := kadm.TopicDetail{ID: topic.TopicID, Err: kerr.ErrorForCode(topic.ErrorCode), Partitions: kadm.PartitionDetails{}}
		for _, partition := range topic.Partitions {
			detail.Partitions[partition.Partition] = kadm.PartitionDetail{Leader: partition.Leader, LeaderEpoch: partition.LeaderEpoch}
		}
		if topic.Topic != nil {
			topics[*topic.Topic] = detail
		}
	}
	return topics
}

// locate notes the topic's ID and the leader's epoch, which every request then
// names, so that a broker refuses it once either has changed.
func (c *cursor) locate(topic kadm.TopicDetail) (leader int32, err error) {
	partition, found := topic.Partitions[c.partition.Number]
	switch {
	case topic.Err != nil && !kerr.IsRetriable(topic.Err):
		return noLeader, topic.Err
	case topic.Err != nil && !errors.Is(topic.Err, kerr.UnknownTopicOrPartition):
		return noLeader, nil
	case !found:
		if c.missing++; c.missing > missingLookups {
			return noLeader, fmt.Errorf("the partition does not exist: %w", kerr.UnknownTopicOrPartition)
		}
		return noLeader, nil
	case c.topicID != [16]byte{} && topic.ID != [16]byte{} && c.topicID != topic.ID:
		return noLeader, errTopicReplaced
	}
	if topic.ID != [16]byte{} {
		c.topicID = topic.ID
	}
	c.leaderEpoch, c.missing = partition.LeaderEpoch, 0
	return partition.Leader, nil
}

func (c *cluster) warn(ctx context.Context, message string, keysAndValues ...any) {
	if ctx.Err() == nil && c.logger != nil && c.logger.Level() >= kgo.LogLevelWarn {
		c.logger.Log(kgo.LogLevelWarn, message, keysAndValues...)
	}
}

func byTopic(cursors []*cursor) map[string][]*cursor {
	topics := map[string][]*cursor{}
	for _, cursor := range cursors {
		topics[cursor.partition.Topic] = append(topics[cursor.partition.Topic], cursor)
	}
	return topics
}

func sleep(ctx context.Context, pause time.Duration) {
	if pause > 0 {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}
