package consumer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/plugin/kprom"
	"golang.org/x/sync/errgroup"

	"rollrank/internal/backoff"
	"rollrank/internal/kafka"
	"rollrank/internal/mapping"
	"rollrank/ranking"
	"rollrank/ranking/store"
	"rollrank/ranking/write"
)

const (
	fetchWait = 500 * time.Millisecond
	// recordsPerChunk is how often the delay is sampled.
	recordsPerChunk = 1024
	// pollSpacing keeps steady traffic from costing Kafka and Redis a request for
	// every few events. An event that comes after a pause does not wait for it.
	pollSpacing = 2 * time.Millisecond
)

// chunk is some records of one partition, in order.
type chunk struct {
	partition ranking.Partition
	records   []*kgo.Record
}

// reader turns records into batches.
type reader struct {
	*Consumer
	from   store.Positions
	mapper *mapping.Mapper
	open   *batch
}

func newReader(consumer *Consumer, from store.Positions) *reader {
	return &reader{Consumer: consumer, from: from, mapper: consumer.rules.NewMapper(), open: newBatch(write.NewBatch(consumer.db, from))}
}

// run reads until ctx ends or a partition fails, and then hands over what it
// has, unless the writer has given up.
func (r *reader) run(ctx context.Context, partitions []ranking.Partition, batches chan<- *batch, abandoned <-chan struct{}) error {
	if len(partitions) == 0 {
		<-ctx.Done()
		return nil
	}
	size := newFetchSize(min(r.admin.BrokerCount(ctx), len(partitions)))
	client, err := r.newClient(partitions, size)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	fetched := make(chan []chunk)
	var polling errgroup.Group
	polling.Go(func() error {
		defer close(fetched)
		defer client.Close()
		return r.poll(ctx, client, size, fetched)
	})
	r.gather(ctx, fetched, batches)
	stop()
	// The client must be closed before another registers its metrics.
	err = polling.Wait()
	if !r.open.empty() {
		select {
		case batches <- r.open:
		case <-abandoned:
		}
	}
	return err
}

func (r *reader) newClient(partitions []ranking.Partition, size *fetchSize) (*kgo.Client, error) {
	offsets := map[string]map[int32]kgo.Offset{}
	for _, partition := range partitions {
		if offsets[partition.Topic] == nil {
			offsets[partition.Topic] = map[int32]kgo.Offset{}
		}
		position := r.from.Earliest(partition)
		offsets[partition.Topic][partition.Number] = kgo.NoResetOffset().At(position.Offset).WithEpoch(position.Epoch)
	}
	perBroker := size.next()
	return kgo.NewClient(append(r.config.ClientOptions(),
		kafka.WithLogger(r.logger),
		kgo.WithHooks(size, kprom.NewMetrics("rollrank_kafka", kprom.Registerer(countersOnly{r.registry}))),
		kgo.ConsumePartitions(offsets),
		kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		// A trailing transaction marker has to be passed for the lag to reach 0.
		kgo.KeepControlRecords(),
		kgo.FetchMaxBytes(perBroker),
		kgo.FetchMaxPartitionBytes(perBroker),
		kgo.ConsumePreferringLagFn(new(fetchOrder).prefer),
		// Within a session the broker rotates the partitions itself.
		kgo.DisableFetchSessions(),
		kgo.FetchMaxWait(fetchWait),
		kgo.MetadataMinAge(time.Second),
	)...)
}

// poll ends at the first error of any partition, before its records: after a
// truncation they reuse offsets. The next session works out what happened.
func (r *reader) poll(ctx context.Context, client *kgo.Client, size *fetchSize, fetched chan<- []chunk) error {
	for {
		fetches := client.PollFetches(ctx)
		nextPoll, perBroker := time.Now().Add(pollSpacing), size.next()
		client.UpdateFetchMaxBytes(perBroker, perBroker)
		if ctx.Err() != nil {
			return nil //nolint:nilerr // Being told to stop is no failure.
		}
		for _, failure := range fetches.Errors() {
			r.metrics.kafkaErrors.WithLabelValues(operationFetch).Inc()
			partition := ranking.Partition{Topic: failure.Topic, Number: failure.Partition}
			// Another session would only meet such a batch again, at the other partitions' cost.
			if _, tooLarge := errors.AsType[*kgo.ErrDecompressTooLarge](failure.Err); !tooLarge {
				return fmt.Errorf("fetch %s: %w", partition, failure.Err)
			}
			r.logger.Error("a batch expands past 1 GiB, so the partition waits: move past it with `rollrank offsets`",
				"partition", partition.String(), "error", failure.Err)
		}
		chunks, err := r.chunksOf(fetches)
		if err != nil {
			return err
		}
		select {
		case fetched <- chunks:
		case <-ctx.Done():
		}
		time.Sleep(time.Until(nextPoll))
	}
}

func (r *reader) chunksOf(fetches kgo.Fetches) (chunks []chunk, err error) {
	for _, fetch := range fetches {
		for _, topic := range fetch.Topics {
			for _, fetched := range topic.Partitions {
				partition := ranking.Partition{Topic: topic.Topic, Number: fetched.Partition}
				if r.from.Earliest(partition).ReplacedBy(kafka.FormatTopicID(topic.TopicID)) {
					return nil, fmt.Errorf("%w: %s", errTopicReplaced, topic.Topic)
				}
				for records := range slices.Chunk(fetched.Records, recordsPerChunk) {
					chunks = append(chunks, chunk{partition: partition, records: records})
				}
			}
		}
	}
	return chunks, nil
}

// gather adds fetches to the open batch, and gives it up as soon as the writer is free.
func (r *reader) gather(ctx context.Context, fetched <-chan []chunk, batches chan<- *batch) {
	for {
		incoming, outgoing := fetched, batches
		if r.open.full() {
			incoming = nil
		}
		if r.open.empty() {
			outgoing = nil
		}
		select {
		case chunks, more := <-incoming:
			if !more {
				return
			}
			for _, chunk := range chunks {
				if r.add(ctx, chunk, batches) != nil {
					return
				}
			}
		case outgoing <- r.open:
			r.openNext()
		case <-ctx.Done():
			return
		}
	}
}

func (r *reader) openNext() {
	r.open = newBatch(r.open.events.Next(batchBytes + batchBytes/8))
	r.progress.readingSince(time.Time{})
}

// add waits for the writer in mid-chunk if the batch fills, since a record may hold many events.
func (r *reader) add(ctx context.Context, chunk chunk, batches chan<- *batch) error {
	now := r.db.Now()
	for i, record := range chunk.records {
		if r.open.full() {
			select {
			case batches <- r.open:
				r.openNext()
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		if i == 0 || r.open.empty() {
			r.open.produced = append(r.open.produced, record.Timestamp)
			r.progress.readingSince(r.open.oldest())
		}
		if !record.Attrs.IsControl() {
			results, err := r.mapRecord(ctx, record, now)
			if err != nil {
				return err
			}
			r.open.add(chunk.partition, record, results)
		}
		if i+1 == len(chunk.records) || r.open.full() {
			r.open.events.Advance(chunk.partition, record.Offset+1, record.LeaderEpoch)
		}
	}
	return nil
}

func (r *reader) mapRecord(ctx context.Context, record *kgo.Record, now time.Time) ([]mapping.Result, error) {
	var pause backoff.Backoff
	for {
		results, err := r.mapper.Map(ctx, record, now)
		if err == nil {
			return results, nil
		}
		if ctx.Err() == nil {
			r.metrics.registryErrors.Inc()
			r.logger.Warn("the Schema Registry did not answer; trying again", "error", err)
		}
		if err := pause.Wait(ctx); err != nil {
			return nil, err
		}
		now = r.db.Now()
	}
}
