package fetch

import (
	"context"
	"fmt"
	"io"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"rollrank/ranking"
)

// largestLegacySet is low because a set of small messages grows tenfold when decoded whole.
const largestLegacySet = 8 << 20

// decodeLegacy leaves the formats from before Kafka 0.11 to franz-go. Their
// offsets count back from the last message, so they cannot be read in one pass.
func (d *decoder) decodeLegacy(_ context.Context, partition ranking.Partition, batch *batch, from int64, yield func(*kgo.Record) bool) (metrics kgo.FetchBatchMetrics, err error) {
	decoded, _ := kgo.ProcessFetchPartition(
		kgo.ProcessFetchPartitionOpts{Topic: partition.Topic, Partition: partition.Number, Offset: from},
		&kmsg.FetchResponseTopicPartition{Partition: partition.Number, RecordBatches: batch.legacy},
		legacyDecompressor{d.decompressor},
		func(read kgo.FetchBatchMetrics) { metrics = read },
	)
	if decoded.Err != nil {
		return metrics, decoded.Err
	}
	// Any one of the records keeps the whole set alive.
	d.held += metrics.UncompressedBytes
	for _, record := range decoded.Records {
		if !yield(record) {
			break
		}
	}
	return metrics, nil
}

type legacyDecompressor struct{ *decompressor }

// Decompress is a kgo.Decompressor.
func (l legacyDecompressor) Decompress(compressed []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	stream, err := l.open(compressed, codec)
	if err != nil {
		return nil, err
	}
	set, err := io.ReadAll(io.LimitReader(stream, largestLegacySet+1))
	if len(set) > largestLegacySet {
		return nil, fmt.Errorf("a message set from before Kafka 0.11 expands past %d MiB", largestLegacySet>>20)
	}
	return set, err
}
