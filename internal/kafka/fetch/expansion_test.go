package fetch

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"rollrank/internal/test/testenv"
	"rollrank/ranking"
)

const roomyTopic = "max.message.bytes=90000000"

// numbered is a value that compresses well and starts with its number.
func numbered(i, size int) []byte {
	value := make([]byte, size)
	copy(value, strconv.Itoa(i))
	return value
}

// expectNumbered checks that a partition delivers numbered values from an
// offset to its end, and that the next partition's record comes too.
func expectNumbered(t *testing.T, kafka *testenv.KafkaClient, topic string, from, count int, size func(i int) int) *heapWatch {
	t.Helper()
	next, neighbors, heap := from, 0, watchHeap()
	starts := map[ranking.Partition]Start{at(topic, 0): {Offset: int64(from)}, at(topic, 1): {}}
	drain(t, kafka, starts, count-from+1, heap.during(eachRecord(func(record *kgo.Record) {
		if record.Partition == 1 {
			neighbors++
			return
		}
		total, omitted := Omitted(record)
		right := !omitted && bytes.Equal(record.Value, numbered(next, min(size(next), largestRecord)))
		if overhead := total - int64(size(next)); size(next) > largestRecord {
			right = omitted && record.Value == nil && overhead > 0 && overhead < 20 && !record.Timestamp.IsZero()
		}
		if !right || record.Offset != int64(next) {
			t.Fatalf("want record %d of %d bytes, got offset %d with %d bytes and %d omitted", next, size(next), record.Offset, len(record.Value), total)
		}
		next++
	})))
	if next != count || neighbors != 1 {
		t.Errorf("read to offset %d of %d, and %d of the other partition's 1", next, count, neighbors)
	}
	return heap
}

func TestOneBatchThatExpandsPastMemory(t *testing.T) {
	for _, shape := range []struct {
		name   string
		codecs []codec
		count  int
		size   func(i int) int
	}{
		{"huge value", codecs, 3, func(i int) int { return []int{100, 24 << 20, 100}[i] }},
		{"large values", codecs, 6, func(int) int { return 4 << 20 }},
		{"tiny records", []codec{zstdCodec}, 200_000, func(int) int { return 8 }},
	} {
		for _, codec := range shape.codecs {
			t.Run(shape.name+"/"+codec.name, func(t *testing.T) {
				kafka := testenv.Kafka(t)
				topic := kafka.Topic(2, roomyTopic)
				produce(t, kafka, at(topic, 0), newBatch(codec, shape.count, func(i int) []byte { return numbered(i, shape.size(i)) }))
				kafka.Send(topic, 1, "neighbor")
				for _, from := range []int{0, shape.count * 2 / 3} {
					heap := expectNumbered(t, kafka, topic, from, shape.count, shape.size)
					// One block of snappy can only be decompressed whole.
					if codec.name != snappyCodec.name {
						heap.atMost(t, 22)
					}
				}
			})
		}
	}
}

func TestCompressedBatchesAfterPlainOnes(t *testing.T) {
	const perBatch, size = 10, 100_000
	kafka := testenv.Kafka(t)
	topic, batches := kafka.Topic(2), 100
	for number := range batches {
		codec := zstdCodec
		if number < 3 {
			codec = plainCodec
		}
		produce(t, kafka, at(topic, 0), newBatch(codec, perBatch, func(i int) []byte { return numbered(number*perBatch+i, size) }))
	}
	kafka.Send(topic, 1, "neighbor")
	expectNumbered(t, kafka, topic, 0, batches*perBatch, func(int) int { return size }).atMost(t, 75)
}

func TestTheLimitsOfAWholeRecord(t *testing.T) {
	kafka := testenv.Kafka(t)
	topic := kafka.Topic(1, roomyTopic)
	var contents []byte
	for i, record := range []kmsg.Record{
		{Key: make([]byte, 1000), Value: make([]byte, 16<<20)},
		{Value: []byte("a"), Headers: make([]kmsg.Header, 1000)},
		{Value: []byte("b"), Headers: make([]kmsg.Header, largestRecord/headerBytes)},
		{Value: []byte("c")},
	} {
		record.OffsetDelta = int32(i)
		contents = appendRecord(contents, record)
	}
	batch := newBatch(snappyCodec, 4, func(int) []byte { return nil })
	batch.Records = snappyCodec.compress(contents)
	produce(t, kafka, at(topic, 0), batch)
	var got []string
	drain(t, kafka, fromStart(topic, 1), 4, eachRecord(func(record *kgo.Record) {
		_, omitted := Omitted(record)
		got = append(got, fmt.Sprint(len(record.Value), len(record.Headers), omitted))
	}))
	if want := []string{"16777216 0 false", "1 1000 false", "0 1 true", "1 0 false"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestABatchThatCannotBeReadStopsOnlyItsPartition(t *testing.T) {
	kafka := testenv.Kafka(t)
	topic := kafka.Topic(2, roomyTopic)
	produce(t, kafka, at(topic, 0), newBatch(snappyCodec, 1, func(int) []byte { return make([]byte, largestWindow) }))
	var stopped error
	drain(t, kafka, fromStart(topic, 2), 1, func(poll Poll) {
		if poll.Stopped != nil {
			stopped = poll.Stopped
			kafka.Send(topic, 1, "neighbor")
		}
	})
	if stopped == nil || !strings.Contains(stopped.Error(), topic+"/0 from offset 0 to 0") {
		t.Errorf("got %v, want the partition and the offsets", stopped)
	}
}
