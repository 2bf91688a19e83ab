package fetch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"rollrank/ranking"
)

const (
	// replyBytes and partitionBytes count stored bytes. A broker exceeds them
	// for the first batch of a reply, which always comes whole.
	replyBytes     = 2 << 20
	partitionBytes = 1 << 20
	// concurrentFetches keeps memory from growing with the number of brokers.
	concurrentFetches = 8
	fetchWait         = 500 * time.Millisecond
	// crowdedFetchWait applies when brokers take turns, so that idle ones do not hold up the rest.
	crowdedFetchWait = 50 * time.Millisecond
	// emptyFetchSpacing stops a busy loop with a broker that answers at once with nothing new.
	emptyFetchSpacing = 10 * time.Millisecond
	// leaderMaxAge is for a broker that is cut off from its cluster and does not know that it was replaced.
	leaderMaxAge = 5 * time.Minute
)

// reply is what one fetch brought, which may be nothing.
type reply struct {
	broker int32
	slices []logSlice
	// err ends the run. It comes this way so that the earlier replies are delivered first.
	err error
}

// fetcher fetches the partitions that one broker leads.
type fetcher struct {
	*cluster
	broker int32
	// arrivals has room for all cursors, so a slow broker never blocks followLeaders.
	arrivals chan []*cursor
	// cursors is in the order in which the broker fills its reply.
	cursors []*cursor
}

// run fetches until ctx ends or a partition fails.
func (f *fetcher) run(ctx context.Context) {
	recheck := time.NewTicker(leaderMaxAge)
	defer recheck.Stop()
	for {
		slots := f.slots
		if len(f.cursors) == 0 || len(f.arrivals) > 0 {
			slots = nil
		}
		var err error
		select {
		case cursors := <-f.arrivals:
			err = f.admit(ctx, cursors)
		case slots <- struct{}{}:
			err = f.fetchAndHandOver(ctx)
			<-f.slots
		case <-recheck.C:
			f.findLeaders(f.cursors)
			f.cursors = nil
		case <-ctx.Done():
			return
		}
		if err != nil {
			f.handOver(ctx, reply{err: err})
			return
		}
	}
}

func (f *fetcher) handOver(ctx context.Context, reply reply) {
	select {
	case f.replies <- reply:
	case <-ctx.Done():
	}
}

// fetchAndHandOver also hands over an empty reply, since the backlog may have changed.
func (f *fetcher) fetchAndHandOver(ctx context.Context) error {
	began := time.Now()
	answers, err := f.ask(ctx)
	if err != nil {
		return err
	}
	fetched, err := f.advance(answers)
	if err != nil {
		return err
	}
	f.handOver(ctx, reply{broker: f.broker, slices: fetched})
	if len(fetched) == 0 {
		sleep(ctx, emptyFetchSpacing-time.Since(began))
	}
	return ctx.Err()
}

type answers map[ranking.Partition]*kmsg.FetchResponseTopicPartition

// ask returns neither answers nor an error if trying again may help.
func (f *fetcher) ask(ctx context.Context) (answers, error) {
	request := f.newRequest()
	names := map[[16]byte]string{}
	var sent kmsg.Request = request
	for _, topic := range request.Topics {
		if names[topic.TopicID] = topic.Topic; topic.TopicID == [16]byte{} {
			sent = byTopicName{request}
		}
	}
	received, err := f.client.Broker(int(f.broker)).Request(ctx, sent)
	response, _ := received.(*kmsg.FetchResponse)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	// franz-go does not export this error.
	if err != nil && strings.Contains(err.Error(), "BrokerMaxReadBytes") {
		return nil, fmt.Errorf("fetch from broker %d: %w", f.broker, err)
	}
	if err != nil {
		f.warn(ctx, "a fetch failed; trying again", "broker", f.broker, "err", err)
		return nil, ctx.Err()
	}
	answers := make(answers, len(f.cursors))
	for _, topic := range response.Topics {
		if topic.Topic == "" {
			topic.Topic = names[topic.TopicID]
		}
		for i, partition := range topic.Partitions {
			answers[ranking.Partition{Topic: topic.Topic, Number: partition.Partition}] = &topic.Partitions[i]
		}
	}
	return answers, nil
}

// byTopicName is a request in the last version that needs no topic IDs.
type byTopicName struct{ *kmsg.FetchRequest }

func (byTopicName) MaxVersion() int16 { return 12 }

// newRequest opens no fetch session, so each reply has every partition's stable offset.
func (f *fetcher) newRequest() *kmsg.FetchRequest {
	const readCommitted = 1
	wait := fetchWait
	if f.leaders.Load() > concurrentFetches {
		wait = crowdedFetchWait
	}
	request := kmsg.NewPtrFetchRequest()
	request.ReplicaID, request.SessionEpoch, request.IsolationLevel = -1, -1, readCommitted
	request.MinBytes, request.MaxBytes, request.MaxWaitMillis = 1, replyBytes, int32(wait.Milliseconds())
	for i, cursor := range f.cursors {
		// A topic is listed again where the order requires it, as Java's client does.
		if i == 0 || cursor.partition.Topic != f.cursors[i-1].partition.Topic {
			request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: cursor.partition.Topic, TopicID: cursor.topicID})
		}
		partition := kmsg.NewFetchRequestTopicPartition()
		partition.Partition, partition.PartitionMaxBytes = cursor.partition.Number, partitionBytes
		partition.FetchOffset, partition.CurrentLeaderEpoch = cursor.next.Offset, cursor.leaderEpoch
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, partition)
	}
	return request
}

// advance moves the cursors past the batches that it returns. Those that moved
// go last in the next request, so that every partition with records gets to
// be first, where its batch comes however large it is.
func (f *fetcher) advance(answers answers) (fetched []logSlice, err error) {
	var unmoved, moved, leaderless []*cursor
	for _, cursor := range f.cursors {
		answer := answers[cursor.partition]
		if answer == nil || curable(kerr.ErrorForCode(answer.ErrorCode)) {
			leaderless = append(leaderless, cursor)
			continue
		}
		slice, err := cursor.take(answer)
		if err != nil {
			return nil, failure(cursor.partition, err)
		}
		f.setStable(cursor, answer.LastStableOffset)
		if slice.to == slice.from {
			unmoved = append(unmoved, cursor)
		} else {
			moved, fetched = append(moved, cursor), append(fetched, slice)
		}
	}
	// These have nothing in this reply, and the poller has taken all earlier
	// ones, so what another broker sends for them cannot overtake anything.
	f.findLeaders(leaderless)
	f.cursors = slices.Concat(unmoved, moved)
	return fetched, nil
}

// curable is true of a partition's errors that a lookup of its leader may end.
func curable(err error) bool {
	return err != nil && (kerr.IsRetriable(err) || errors.Is(err, kerr.FencedLeaderEpoch))
}
