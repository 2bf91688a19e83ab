package fetch

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"rollrank/internal/test/testenv"
	"rollrank/ranking"
)

func TestAbortedRecordsAreNeverDelivered(t *testing.T) {
	kafka := testenv.Kafka(t)
	topic := kafka.Topic(1, "max.message.bytes=8000000")
	newProducer := func() *kgo.Client {
		return kafka.NewClient(kgo.TransactionalID(testenv.Unique("producer")), kgo.DefaultProduceTopic(topic),
			kgo.ProducerBatchMaxBytes(32<<20), kgo.ProducerBatchCompression(kgo.SnappyCompression()))
	}
	send := func(client *kgo.Client, key string, size int) {
		testenv.Must(t, client.ProduceSync(t.Context(), &kgo.Record{Key: []byte(key), Value: make([]byte, size)}).FirstErr())
	}
	end := func(client *kgo.Client, commit kgo.TransactionEndTry) {
		before := kafka.Ends(topic)[0]
		testenv.Must(t, client.EndTransaction(t.Context(), commit))
		testenv.Until(t, "the marker is written", func() bool { return kafka.Ends(topic)[0] > before })
		testenv.Must(t, client.BeginTransaction())
	}
	a, b := newProducer(), newProducer()
	testenv.Must(t, errors.Join(a.BeginTransaction(), b.BeginTransaction()))
	send(a, "aborted", 1)
	send(b, "b", 1)
	// These two fill a reply, so the transactions span several.
	send(a, "aborted", largestRecord+1)
	send(b, "large", largestRecord+1)
	send(a, "aborted", 1)
	end(a, kgo.TryAbort)
	send(a, "a", 1)
	end(b, kgo.TryCommit)
	end(a, kgo.TryCommit)
	send(a, "aborted", 1)
	end(a, kgo.TryAbort)
	testenv.Until(t, "the last marker is stable", func() bool {
		stable, err := kafka.Admin.ListCommittedOffsets(t.Context(), topic)
		return err == nil && stable[topic][0].Offset == 11
	})
	send(b, "open", 1)

	log := []string{1: "b", 3: "omitted", 5: "marker", 6: "a", 7: "marker", 8: "marker", 10: "marker"}
	for start := range log {
		got := make([]string, len(log))
		left := len(slices.DeleteFunc(slices.Clone(log[start:]), func(name string) bool { return name == "" }))
		drain(t, kafka, map[ranking.Partition]Start{at(topic, 0): {Offset: int64(start)}}, left, eachRecord(func(record *kgo.Record) {
			name := string(record.Key)
			if _, omitted := Omitted(record); omitted {
				name = "omitted"
			} else if record.Attrs.IsControl() {
				name = "marker"
			}
			got[record.Offset] += name
		}))
		if want := append(make([]string, start), log[start:]...); !slices.Equal(got, want) {
			t.Errorf("from offset %d: got %q, want %q", start, got, want)
		}
	}
}

type connectionCounter struct{ open atomic.Int64 }

func (c *connectionCounter) OnBrokerConnect(_ kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	if err == nil {
		c.open.Add(1)
	}
}

func (c *connectionCounter) OnBrokerDisconnect(kgo.BrokerMetadata, net.Conn) { c.open.Add(-1) }

func TestRunEndsWithItsContextAndClosesTheClient(t *testing.T) {
	kafka := testenv.Kafka(t)
	topic := kafka.Topic(1)
	kafka.Send(topic, 0, "a")
	ctx, cancel := context.WithCancel(t.Context())
	var connections connectionCounter
	options := []kgo.Opt{kgo.SeedBrokers(kafka.Brokers...), kgo.WithHooks(&connections)}
	testenv.Must(t, Run(ctx, options, fromStart(topic, 1), func(Poll) error {
		if cancel(); connections.open.Load() == 0 {
			t.Error("the hook saw no connection")
		}
		return ctx.Err()
	}))
	testenv.Until(t, "the connections are closed", func() bool { return connections.open.Load() == 0 })
}

func TestAPartitionThatCannotContinueEndsTheRun(t *testing.T) {
	kafka := testenv.Kafka(t)
	topic := kafka.Topic(1)
	kafka.Send(topic, 0, "a", "b")
	t.Run("offset out of range", func(t *testing.T) {
		err := failureOf(t, kafka, map[ranking.Partition]Start{at(topic, 0): {Offset: 3, Epoch: -1}})
		if !errors.Is(err, kerr.OffsetOutOfRange) {
			t.Errorf("got %v", err)
		}
	})
	t.Run("the epoch ends before the start", func(t *testing.T) {
		err := failureOf(t, kafka, map[ranking.Partition]Start{at(topic, 0): {Offset: 3, Epoch: 0}})
		if loss, ok := errors.AsType[*kgo.ErrDataLoss](err); !ok || loss.ResetTo != 2 {
			t.Errorf("got %v", err)
		}
	})

}

func TestABacklogIsCaughtUpOnlyWithItsLastRecord(t *testing.T) {
	const partitions, batches, perBatch = 4, 6, 500
	kafka := testenv.Kafka(t)
	topic := kafka.Topic(partitions)
	for number := range int32(partitions) {
		for range batches {
			produce(t, kafka, at(topic, number), newBatch(plainCodec, perBatch, func(int) []byte { return make([]byte, 1500) }))
		}
	}
	var next [partitions]int64
	drain(t, kafka, fromStart(topic, partitions), partitions*batches*perBatch, func(poll Poll) {
		eachRecord(func(record *kgo.Record) {
			if next[record.Partition]++; record.Offset+1 != next[record.Partition] {
				t.Fatalf("partition %d delivered offset %d, want %d", record.Partition, record.Offset, next[record.Partition]-1)
			}
		})(poll)
		if done := slices.Min(next[:]) == batches*perBatch; done && !poll.CaughtUp || poll.CaughtUp && slices.Max(next[:]) < batches*perBatch {
			t.Errorf("at offsets %v, caught up is %t", next, poll.CaughtUp)
		}
	})
}
