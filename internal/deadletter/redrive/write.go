package redrive

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"rollrank/internal/kafka"
)

// writer produces records to the partitions that they name.
type writer struct {
	batched *kgo.Client
	// lone leaves the size limit to the broker, which applies it after
	// compression: a record may have fitted its topic only that way.
	lone *kgo.Client
}

func newWriter(settings kafka.Config, topics map[string]kafka.Topic) (*writer, error) {
	const smallestBatch = 512
	manual := kgo.RecordPartitioner(kgo.ManualPartitioner())
	batched, err := kafka.NewProducer(settings, manual,
		kgo.ProducerBatchMaxBytesFn(func(topic string) int32 { return max(topics[topic].MaxBatchBytes, smallestBatch) }))
	if err != nil {
		return nil, err
	}
	lone, err := kafka.NewProducer(settings, manual, kgo.ProducerBatchMaxBytes(kafka.LargestBatch), kgo.ProducerLinger(0),
		kgo.ProducerBatchCompression(kgo.ZstdCompression(), kgo.GzipCompression()))
	if err != nil {
		batched.Close()
		return nil, err
	}
	return &writer{batched: batched, lone: lone}, nil
}

func (w *writer) close() {
	w.batched.Close()
	w.lone.Close()
}

// write tries every record, and returns the first failure.
func (w *writer) write(ctx context.Context, records []*kgo.Record) (failure error) {
	// The client overwrites a failed record's partition, so it is given copies.
	originals := make(map[*kgo.Record]*kgo.Record, len(records))
	copies := make([]*kgo.Record, len(records))
	for i, record := range records {
		copies[i] = new(*record)
		originals[copies[i]] = record
	}
	for _, result := range w.batched.ProduceSync(ctx, copies...) {
		err := result.Err
		if errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.InvalidTimestamp) {
			err = w.writeAlone(ctx, *originals[result.Record])
		}
		if err != nil && failure == nil {
			failure = fmt.Errorf("write to %s: %w", result.Record.Topic, err)
		}
	}
	return failure
}

// writeAlone gives up one of the two copies of the timestamp if the topic demands it.
func (w *writer) writeAlone(ctx context.Context, record kgo.Record) error {
	err := w.lone.ProduceSync(ctx, new(record)).FirstErr()
	switch {
	case errors.Is(err, kerr.MessageTooLarge):
		record.Headers = record.Headers[:len(record.Headers)-1]
	case errors.Is(err, kerr.InvalidTimestamp):
		record.Timestamp = time.Now()
	default:
		return err
	}
	return w.lone.ProduceSync(ctx, &record).FirstErr()
}
