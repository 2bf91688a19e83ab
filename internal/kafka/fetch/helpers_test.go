package fetch

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"rollrank/internal/test/testenv"
	"rollrank/ranking"
)

func TestMain(m *testing.M) { testenv.Main(m) }

type codec struct {
	name     string
	number   kgo.CompressionCodecType
	compress func([]byte) []byte
}

func franzCodec(name string, number kgo.CompressionCodecType, setting kgo.CompressionCodec) codec {
	return codec{name, number, func(plain []byte) []byte {
		compressor, _ := kgo.DefaultCompressor(setting)
		compressed, _ := compressor.Compress(new(bytes.Buffer), plain)
		return compressed
	}}
}

var (
	plainCodec  = codec{"none", kgo.CodecNone, func(plain []byte) []byte { return plain }}
	snappyCodec = franzCodec("snappy", kgo.CodecSnappy, kgo.SnappyCompression())
	gzipCodec   = franzCodec("gzip", kgo.CodecGzip, kgo.GzipCompression())
	zstdCodec   = franzCodec("zstd", kgo.CodecZstd, kgo.ZstdCompression())
	xerialCodec = codec{"xerial", kgo.CodecSnappy, func(plain []byte) []byte {
		framed := []byte("\x82SNAPPY\x00\x00\x00\x00\x01\x00\x00\x00\x01")
		for chunk := range slices.Chunk(plain, 32<<10) {
			block := s2.EncodeSnappy(nil, chunk)
			framed = append(binary.BigEndian.AppendUint32(framed, uint32(len(block))), block...)
		}
		return framed
	}}
	codecs = []codec{gzipCodec, snappyCodec, xerialCodec, franzCodec("lz4", kgo.CodecLz4, kgo.Lz4Compression()), zstdCodec}
)

// appendRecord adds a record to the contents of a batch.
func appendRecord(contents []byte, record kmsg.Record) []byte {
	at := len(contents)
	contents = record.AppendTo(contents)
	// A length of 0 took one byte.
	return slices.Replace(contents, at, at+1, binary.AppendVarint(nil, int64(len(contents)-at-1))...)
}

// newBatch makes a batch that no producer would keep in one piece.
func newBatch(codec codec, count int, value func(i int) []byte) kmsg.RecordBatch {
	var contents []byte
	for i := range count {
		contents = appendRecord(contents, kmsg.Record{OffsetDelta: int32(i), Value: value(i)})
	}
	now := time.Now().UnixMilli()
	return kmsg.RecordBatch{
		Magic: 2, Attributes: int16(codec.number), FirstTimestamp: now, MaxTimestamp: now,
		ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
		NumRecords: int32(count), LastOffsetDelta: int32(count - 1), Records: codec.compress(contents),
	}
}

func encode(batch kmsg.RecordBatch) []byte {
	stored := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(stored[8:], uint32(len(stored)-12))
	binary.BigEndian.PutUint32(stored[17:], crc32.Checksum(stored[21:], crc32.MakeTable(crc32.Castagnoli)))
	return stored
}

func produce(t testing.TB, kafka *testenv.KafkaClient, partition ranking.Partition, batch kmsg.RecordBatch) {
	t.Helper()
	topics, err := kafka.Admin.ListTopics(t.Context(), partition.Topic)
	testenv.Must(t, err)
	topic := topics[partition.Topic]
	request := kmsg.NewPtrProduceRequest()
	request.TimeoutMillis = int32(testenv.Patience.Milliseconds())
	request.Topics = []kmsg.ProduceRequestTopic{{
		Topic: topic.Topic, TopicID: topic.ID,
		Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition.Number, Records: encode(batch)}},
	}}
	response, err := request.RequestWith(t.Context(), kafka.Client.Broker(int(topic.Partitions[partition.Number].Leader)))
	testenv.Must(t, err)
	testenv.Must(t, kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode))
}

func at(topic string, number int32) ranking.Partition {
	return ranking.Partition{Topic: topic, Number: number}
}

func fromStart(topic string, partitions int32) map[ranking.Partition]Start {
	starts := map[ranking.Partition]Start{}
	for number := range partitions {
		starts[at(topic, number)] = Start{Epoch: -1}
	}
	return starts
}

var errCaughtUp = errors.New("caught up")

// drain reads until a poll reports that it has caught up, after at least some records.
func drain(t testing.TB, kafka *testenv.KafkaClient, starts map[ranking.Partition]Start, records int, each func(Poll)) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	err := Run(ctx, []kgo.Opt{kgo.SeedBrokers(kafka.Brokers...)}, starts, func(poll Poll) error {
		each(poll)
		if eachRecord(func(*kgo.Record) { records-- })(poll); poll.CaughtUp && records <= 0 {
			return errCaughtUp
		}
		return nil
	})
	if !errors.Is(err, errCaughtUp) {
		t.Fatalf("Run returned %v before it caught up", err)
	}
}

func eachRecord(each func(*kgo.Record)) func(Poll) {
	return func(poll Poll) {
		for _, run := range poll.Runs {
			for _, record := range run.Records {
				each(record)
			}
		}
	}
}

// heapWatch measures the live heap from inside deliver, where a poll is held.
type heapWatch struct {
	before, most int64
	polls        int
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func watchHeap() *heapWatch {
	// The first collection only ages what sync.Pools hold.
	runtime.GC()
	return &heapWatch{before: liveHeap()}
}

func (h *heapWatch) during(each func(Poll)) func(Poll) {
	return func(poll Poll) {
		if h.polls++; h.polls < 4 || h.polls%16 == 0 {
			h.most = max(h.most, liveHeap()-h.before)
		}
		each(poll)
	}
}

func (h *heapWatch) atMost(t *testing.T, mebibytes int64) {
	t.Helper()
	t.Logf("live heap: %d MiB", h.most>>20)
	if h.most > mebibytes<<20 {
		t.Errorf("the live heap grew by %d MiB, want at most %d", h.most>>20, mebibytes)
	}
}

func failureOf(t *testing.T, kafka *testenv.KafkaClient, starts map[ranking.Partition]Start) error {
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	return Run(ctx, []kgo.Opt{kgo.SeedBrokers(kafka.Brokers...)}, starts, func(poll Poll) error {
		if len(poll.Runs) > 0 {
			t.Errorf("%d runs were delivered", len(poll.Runs))
		}
		return nil
	})
}
