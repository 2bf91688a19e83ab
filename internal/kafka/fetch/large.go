package fetch

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"rollrank/ranking"
)

const (
	// largestRecord has room for a value of 16 MiB, so that one well past the limit of a value still has its dead letter.
	largestRecord = 17 << 20
	// pieceBytes is about the memory of the records that are delivered at once.
	pieceBytes = 2 << 20
	// A stored batch has the length of its rest, its version and its number of records at these places.
	lengthAt, lengthEnd, versionAt, countAt = 8, 12, 16, 57
	recordBatchVersion                      = 2
)

// readLarge delivers, piece by piece, a batch that the client has turned down, and has the client go on behind it.
func (p *poller) readLarge(ctx context.Context, partition ranking.Partition, large *kgo.ErrDecompressTooLarge) error {
	topicID, stored, err := p.fetchStored(ctx, partition, max(large.Offset, p.next[partition]))
	if err != nil {
		return err
	}
	options := kgo.ProcessFetchPartitionOpts{
		Topic: partition.Topic, Partition: partition.Number, Offset: p.next[partition], IsolationLevel: kgo.ReadCommitted(), KeepControlRecords: true,
	}
	// Turning it down once more checks its CRC, and says which batch it is.
	refused, _ := kgo.ProcessFetchPartition(options, stored, refusal{}, nil)
	if again, ok := errors.AsType[*kgo.ErrDecompressTooLarge](refused.Err); !ok || *again != *large {
		return errors.Join(errReplaced, refused.Err)
	}
	var pieces pieces
	defer pieces.close()
	decompressor := kgo.Decompressor(&pieces)
	if stored.RecordBatches[versionAt] == recordBatchVersion {
		// The client makes room for as many records as the batch claims.
		binary.BigEndian.PutUint32(stored.RecordBatches[countAt:], pieceBytes/recordBytes+1)
		options.DisableCRCValidation = true
	} else {
		// A message set from before Kafka 0.11 is read whole.
		decompressor, pieces.done = p.budget.bounded, true
	}
	for more := true; more; more = !pieces.done {
		fetched, _ := kgo.ProcessFetchPartition(options, stored, decompressor, nil)
		if fetched.Err != nil {
			// The client leaves the partition where it is, and the others go on.
			return p.deliver(Poll{Stopped: fmt.Errorf("the batch of %s from offset %d to %d cannot be read: %w", partition, large.Offset, large.NextOffset-1, fetched.Err)})
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if len(fetched.Records) > 0 {
			if err := p.deliver(Poll{Runs: []Records{{Partition: partition, TopicID: topicID, Records: fetched.Records}}}); err != nil {
				return err
			}
		}
	}
	p.next[partition] = large.NextOffset
	p.client.SetOffsets(map[string]map[int32]kgo.EpochOffset{partition.Topic: {partition.Number: {Epoch: large.Epoch, Offset: large.NextOffset}}})
	return nil
}

var errReplaced = errors.New("it has been replaced in the log")

type refusal struct{}

func (refusal) Decompress([]byte, kgo.CompressionCodecType) ([]byte, error) {
	return nil, kgo.ErrMaxDecompress
}

// fetchStored returns one batch as Kafka stores it, with the transactions that were aborted around it.
func (p *poller) fetchStored(ctx context.Context, partition ranking.Partition, offset int64) (topicID [16]byte, _ *kmsg.FetchResponseTopicPartition, _ error) {
	topics, err := kadm.NewClient(p.client).ListTopics(ctx, partition.Topic)
	if err = cmp.Or(err, topics.Error()); err != nil {
		return topicID, nil, err
	}
	topic := topics[partition.Topic]
	wanted := kmsg.NewFetchRequestTopicPartition()
	// A broker sends its first batch whole, however little is asked for.
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = partition.Number, offset, 1
	request := kmsg.NewPtrFetchRequest()
	request.IsolationLevel, request.Topics = 1, []kmsg.FetchRequestTopic{{Topic: topic.Topic, TopicID: topic.ID, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	response, err := request.RequestWith(ctx, p.client.Broker(int(topic.Partitions[partition.Number].Leader)))
	if err != nil {
		return topicID, nil, err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return topicID, nil, cmp.Or(kerr.ErrorForCode(response.ErrorCode), errReplaced)
	}
	stored := &response.Topics[0].Partitions[0]
	if stored.ErrorCode != 0 || len(stored.RecordBatches) <= versionAt {
		return topicID, nil, cmp.Or(kerr.ErrorForCode(stored.ErrorCode), errReplaced)
	}
	stored.RecordBatches = stored.RecordBatches[:min(len(stored.RecordBatches), lengthEnd+int(binary.BigEndian.Uint32(stored.RecordBatches[lengthAt:])))]
	return topic.ID, stored, nil
}

// pieces is a kgo.Decompressor for one batch, which gives its next few records each time that it is asked.
type pieces struct {
	stream *bufio.Reader
	closer io.Closer
	done   bool
}

func (p *pieces) close() {
	if p.closer != nil {
		_ = p.closer.Close()
	}
}

func (p *pieces) Decompress(compressed []byte, codec kgo.CompressionCodecType) (records []byte, err error) {
	if p.stream == nil {
		stream, err := openStream(compressed, codec)
		if err != nil {
			return nil, err
		}
		p.stream, p.closer = bufio.NewReader(stream), stream
	}
	for memory := 0; memory < pieceBytes && !p.done; {
		record, err := p.nextRecord()
		if err != nil {
			return nil, err
		}
		records, memory = kbin.AppendVarintBytes(records, record), memory+len(record)+memoryOf(record)
		if _, err = p.stream.Peek(1); err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		p.done = err != nil
	}
	return records, nil
}

func (p *pieces) nextRecord() ([]byte, error) {
	const longestPlace = 1 + binary.MaxVarintLen64 + binary.MaxVarintLen32
	size, err := binary.ReadVarint(p.stream)
	if err != nil || size < 0 || size > math.MaxInt32 {
		return nil, errors.Join(errors.New("a record is malformed"), err)
	}
	kept := size
	if size > largestRecord {
		kept = longestPlace
	}
	record := make([]byte, kept)
	if _, err = io.ReadFull(p.stream, record); err == nil {
		_, err = p.stream.Discard(int(size) - len(record))
	}
	if err != nil || size <= largestRecord && memoryOf(record) <= largestRecord {
		return record, err
	}
	read := kbin.Reader{Src: record}
	readPlace(&read)
	// What is left has the place of the record, no key, no value, and one header.
	stub := kbin.AppendVarint(kbin.AppendVarint(kbin.AppendVarint(slices.Clone(record[:len(record)-len(read.Src)]), -1), -1), 1)
	return kbin.AppendVarintString(kbin.AppendVarintString(stub, omittedHeader), strconv.FormatInt(size, 10)), nil
}

// omittedHeader is random, so that no producer can set it.
var omittedHeader = rand.Text()

// Omitted reports whether a record was too large to hold, and its size before
// compression. Such a record has its offset and timestamp, and none of its contents.
func Omitted(record *kgo.Record) (bytes int64, omitted bool) {
	if len(record.Headers) != 1 || record.Headers[0].Key != omittedHeader {
		return 0, false
	}
	bytes, _ = strconv.ParseInt(string(record.Headers[0].Value), 10, 64)
	return bytes, true
}
