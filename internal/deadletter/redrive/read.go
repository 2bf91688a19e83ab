package redrive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"rollrank/internal/deadletter"
	"rollrank/internal/kafka"
)

type offsetRange struct{ from, until int64 }

// readRanges passes the records in a range of each partition to visit, some at a time.
func readRanges(ctx context.Context, settings kafka.Config, topic string, ranges map[int32]offsetRange, visit func([]*kgo.Record) error) error {
	open := map[int32]kgo.Offset{}
	for partition, wanted := range ranges {
		if wanted.from < wanted.until {
			open[partition] = kgo.NewOffset().At(wanted.from)
		}
	}
	if len(open) == 0 {
		return nil
	}
	const fetchBytes = 4 << 20
	unfinished := len(open)
	client, err := kgo.NewClient(append(settings.ClientOptions(),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: open}), kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		// A range may end in a transaction's marker.
		kgo.KeepControlRecords(), kgo.FetchMaxBytes(fetchBytes))...)
	if err != nil {
		return err
	}
	defer client.Close()
	finished := map[int32]bool{}
	for len(finished) < unfinished {
		records, err := poll(ctx, client)
		if err != nil {
			return fmt.Errorf("read %s: %w", topic, err)
		}
		records = slices.DeleteFunc(records, func(record *kgo.Record) bool {
			until := ranges[record.Partition].until
			if record.Offset >= until-1 && !finished[record.Partition] {
				finished[record.Partition] = true
				client.PauseFetchPartitions(map[string][]int32{topic: {record.Partition}})
			}
			return record.Offset >= until || record.Attrs.IsControl()
		})
		if err := visit(records); err != nil {
			return err
		}
	}
	return nil
}

func poll(ctx context.Context, client *kgo.Client) ([]*kgo.Record, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, kafka.Patience, fmt.Errorf("no answer from Kafka in %s", kafka.Patience))
	defer cancel()
	fetches := client.PollFetches(ctx)
	if err := fetches.Err(); err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return fetches.Records(), nil
}

var errOriginalGone = errors.New("it was too large to copy, and the original is no longer in Kafka")

// fetchOriginal reads the record that an omitted letter points to.
func (r *redrive) fetchOriginal(ctx context.Context, l deadletter.Letter) (original *kgo.Record, err error) {
	ends, err := r.admin.ListEndOffsets(ctx, l.Topic)
	if err = cmp.Or(err, ends.Error()); err != nil {
		return nil, fmt.Errorf("list the offsets of %s: %w", l.Topic, err)
	}
	if l.Offset >= ends[l.Topic][l.Partition].Offset {
		return nil, errOriginalGone
	}
	err = readRanges(ctx, r.options.Kafka, l.Topic, map[int32]offsetRange{l.Partition: {l.Offset, l.Offset + 1}}, func(records []*kgo.Record) error {
		if len(records) > 0 {
			original = records[0]
		}
		return nil
	})
	if errors.Is(err, kerr.OffsetOutOfRange) || err == nil && original == nil {
		return nil, errOriginalGone
	}
	return original, err
}
