// Package fetch reads Kafka partitions from exact offsets, in bounded memory
// whatever their batches expand to. Kafka's limits count stored bytes, so a reply
// of 1 MiB can otherwise become a gigabyte.
package fetch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"rollrank/ranking"
)

const (
	// fetchBytes is what all brokers together are asked for, as they store it.
	fetchBytes      = 1 << 20
	leastFetchBytes = 16 << 10
	fetchWait       = 500 * time.Millisecond
	// pollSpacing keeps steady traffic from costing Kafka and Redis a request for
	// every few events. An event that comes after a pause does not wait for it.
	pollSpacing = 2 * time.Millisecond
)

// Start is where the reading of a partition begins.
type Start struct {
	Offset int64
	// Epoch is the leader epoch of the record before Offset, or -1. It shows a log that was truncated since.
	Epoch int32
}

// Poll is the next records of some partitions.
type Poll struct {
	Runs []Records
	// CaughtUp says that no partition is known to have more.
	CaughtUp bool
	// Stopped says why a partition will deliver no more.
	Stopped error
}

// Records is one or more records of a partition, in order.
type Records struct {
	Partition ranking.Partition
	// TopicID is zero where the brokers have none.
	TopicID [16]byte
	Records []*kgo.Record
}

// Run reads committed records and transaction markers, and reuses their memory once
// deliver returns. It returns nil when ctx ends, deliver's error, or the first error of
// any partition. That comes before the poll's records, which after a truncation reuse offsets.
func Run(ctx context.Context, options []kgo.Opt, starts map[ranking.Partition]Start, deliver func(Poll) error) error {
	pool := new(pool)
	budget, err := newBudget(pool)
	if err != nil {
		return err
	}
	offsets := map[string]map[int32]kgo.Offset{}
	for partition, start := range starts {
		if offsets[partition.Topic] == nil {
			offsets[partition.Topic] = map[int32]kgo.Offset{}
		}
		offsets[partition.Topic][partition.Number] = kgo.NoResetOffset().At(start.Offset).WithEpoch(start.Epoch)
	}
	client, err := kgo.NewClient(append(slices.Clip(options),
		kgo.ConsumePartitions(offsets),
		kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		// A trailing transaction marker has to be passed for the lag to reach 0.
		kgo.KeepControlRecords(),
		kgo.FetchMaxBytes(leastFetchBytes),
		kgo.FetchMaxPartitionBytes(leastFetchBytes),
		kgo.FetchMaxWait(fetchWait),
		kgo.MetadataMinAge(time.Second),
		kgo.WithDecompressor(budget),
		kgo.WithPools(pool),
	)...)
	if err != nil {
		return err
	}
	defer client.Close()
	p := poller{client: client, budget: budget, deliver: deliver, next: map[ranking.Partition]int64{}, behind: map[ranking.Partition]time.Time{}}
	for partition, start := range starts {
		p.next[partition] = start.Offset
	}
	for ctx.Err() == nil {
		if err := p.poll(ctx); err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}

type poller struct {
	client  *kgo.Client
	budget  *budget
	deliver func(Poll) error
	// next is the offset after each partition's latest record.
	next map[ranking.Partition]int64
	// behind has when a fetch last left each partition with more to read.
	behind map[ranking.Partition]time.Time
}

// backlogMemory keeps a partition whose leader has gone from making the others look behind.
const backlogMemory = 500 * time.Millisecond

func (p *poller) poll(ctx context.Context) error {
	// With a backlog, an empty poll has to come too, or its end could go unreported.
	waiting, cancel := ctx, func() {}
	if len(p.behind) > 0 {
		waiting, cancel = context.WithTimeout(ctx, backlogMemory)
	}
	fetches := p.client.PollFetches(waiting)
	cancel()
	began := time.Now()
	p.budget.renew()
	perBroker := int32(max(fetchBytes/max(min(len(p.client.DiscoveredBrokers()), len(p.next)), 1), leastFetchBytes))
	p.client.UpdateFetchMaxBytes(perBroker, perBroker)

	var large []*kgo.ErrDecompressTooLarge
	for _, failure := range fetches.Errors() {
		if batch, ok := errors.AsType[*kgo.ErrDecompressTooLarge](failure.Err); ok {
			large = append(large, batch)
		} else if failure.Topic != "" || !errors.Is(failure.Err, context.DeadlineExceeded) {
			return fmt.Errorf("fetch %s/%d: %w", failure.Topic, failure.Partition, failure.Err)
		}
	}
	poll := Poll{Runs: p.runsOf(fetches, began)}
	maps.DeleteFunc(p.behind, func(_ ranking.Partition, at time.Time) bool { return began.Sub(at) >= backlogMemory })
	poll.CaughtUp = len(p.behind) == 0 && len(large) == 0
	if err := p.deliver(poll); err != nil {
		return err
	}
	fetches.EachRecord((*kgo.Record).Recycle)
	for _, batch := range large {
		partition := ranking.Partition{Topic: batch.Topic, Number: batch.Partition}
		if err := p.readLarge(ctx, partition, batch); err != nil {
			return fmt.Errorf("read the batch of %s at offset %d: %w", partition, batch.Offset, err)
		}
		p.behind[partition] = time.Now()
	}
	if poll.CaughtUp {
		time.Sleep(pollSpacing - time.Since(began))
	}
	return nil
}

func (p *poller) runsOf(fetches kgo.Fetches, now time.Time) (runs []Records) {
	for _, fetch := range fetches {
		for _, topic := range fetch.Topics {
			for _, fetched := range topic.Partitions {
				partition := ranking.Partition{Topic: topic.Topic, Number: fetched.Partition}
				if len(fetched.Records) > 0 {
					runs = append(runs, Records{Partition: partition, TopicID: topic.TopicID, Records: fetched.Records})
					p.next[partition] = fetched.Records[len(fetched.Records)-1].Offset + 1
				}
				if next, read := p.next[partition]; read && next < fetched.LastStableOffset {
					p.behind[partition] = now
				} else {
					delete(p.behind, partition)
				}
			}
		}
	}
	return runs
}
