// Package fetch reads Kafka partitions from exact offsets, in bounded memory
// whatever their batches expand to.
//
// franz-go's consumer decodes each reply whole, and Kafka's limits count
// stored bytes, so a reply of 1 MiB can become gigabytes. This package uses
// franz-go for connections and the protocol, keeps replies as Kafka stores
// them, and decodes one poll at a time:
//
//	leaders.go  finds each partition's leader, and starts a fetcher for it
//	fetcher.go  asks one broker for replies, once epochs.go has ruled out a truncation
//	batches.go  picks the whole, committed batches out of a reply
//	records.go  decodes a batch as a stream
//	poller.go   gathers the records into polls, and delivers them
package fetch

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"rollrank/ranking"
)

// Start is where the reading of a partition begins.
type Start struct {
	Offset int64
	// Epoch is the leader epoch of the record before Offset, or -1 if unknown.
	// It shows whether the log was truncated since that record was read.
	Epoch int32
}

// Poll is up to 4,096 records, and ends with the record that takes it past 1 MiB.
type Poll struct {
	// Runs may name a partition more than once, in the order of its offsets.
	// It is empty only in a poll that reports that Backlog has fallen to 0.
	Runs []Records
	// Backlog is about how many committed records of all partitions come after
	// this poll. It is 0 when the reader has caught up.
	Backlog int64
}

// Records is one or more records of a partition, in order.
type Records struct {
	Partition ranking.Partition
	// TopicID is zero where the brokers have no topic IDs.
	TopicID [16]byte
	Records []*kgo.Record
}

// Run reads the partitions from their starts, with transaction markers and
// without aborted records. It calls deliver on the caller's goroutine, and
// reuses the poll's memory, including keys and values, once deliver returns.
//
// Run returns nil when ctx ends, deliver's error as it is, or the error of the
// first partition that fails. It never resets an offset, and delivers nothing
// that was written after a truncation. It waits for brokers that are down.
//
// The options are for the connection, the logger and hooks. Consumer options
// have no effect.
func Run(ctx context.Context, options []kgo.Opt, starts map[ranking.Partition]Start, deliver func(Poll) error) error {
	client, err := kgo.NewClient(options...)
	if err != nil {
		return fmt.Errorf("create the fetching client: %w", err)
	}
	defer client.Close()
	decoder, err := newDecoder(client)
	if err != nil {
		return err
	}
	defer decoder.close()

	running, stop := context.WithCancelCause(ctx)
	cluster := newCluster(client, starts)
	cluster.goroutines.Go(func() { stop(cluster.followLeaders(running)) })
	err = newPoller(cluster, decoder, deliver).run(running)
	stop(err)
	cluster.goroutines.Wait()

	if ctx.Err() != nil && (errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx))) {
		return nil
	}
	if errors.Is(err, context.Canceled) {
		return context.Cause(running)
	}
	return err
}

// omittedKey marks a record through its Context, which no producer can set.
type omittedKey struct{}

// Omitted reports whether a record was too large to hold, and its size before
// compression. Such a record has its offset and timestamp, but no key, value or
// headers. The limits are 17 MiB and 65,536 headers.
func Omitted(record *kgo.Record) (bytes int64, ok bool) {
	if record.Context != nil {
		bytes, ok = record.Context.Value(omittedKey{}).(int64)
	}
	return bytes, ok
}

func omit(record *kgo.Record, bytes int) {
	record.Key, record.Value, record.Headers = nil, nil, nil
	record.Context = context.WithValue(context.Background(), omittedKey{}, int64(bytes))
}

func failure(partition ranking.Partition, err error) error {
	return fmt.Errorf("fetch %s: %w", partition, err)
}
