package fetch

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"iter"
	"reflect"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"

	"rollrank/ranking"
)

const (
	// largestRecord has room for a value of 16 MiB with its key and headers.
	largestRecord = 17 << 20
	// mostHeaders is needed as well, since an empty header grows twentyfold in memory.
	mostHeaders = 1 << 16
	headerBytes = 40
	// longestPrefix covers a record's length, attributes, timestamp and offset.
	longestPrefix = 2*binary.MaxVarintLen32 + 1 + binary.MaxVarintLen64
)

var errMalformedRecord = errors.New("a record is malformed")

// decoder reads batches as streams, so that it holds no more than the records
// that it has returned since the last recycle.
type decoder struct {
	decompressor *decompressor
	stream       *bufio.Reader
	hooks        []kgo.HookFetchBatchRead

	record   kgo.Record
	contents []byte
	headers  []kgo.RecordHeader
	// held is the memory that the records' contents and headers take.
	held int
}

func newDecoder(client *kgo.Client) (*decoder, error) {
	decompressor, err := newDecompressor()
	return &decoder{
		decompressor: decompressor, stream: bufio.NewReaderSize(nil, 32<<10), hooks: batchHooks(client),
		contents: make([]byte, 0, pollBytes),
	}, err
}

// batchHooks finds the hooks that franz-go's consumer would call, such as
// kprom's count of fetched bytes. It returns them in a slice type of its own.
func batchHooks(client *kgo.Client) (hooks []kgo.HookFetchBatchRead) {
	for _, hook := range reflect.ValueOf(client.OptValue(kgo.WithHooks)).Seq2() {
		if hook, ok := reflect.TypeAssert[kgo.HookFetchBatchRead](hook); ok {
			hooks = append(hooks, hook)
		}
	}
	return hooks
}

func (d *decoder) close() { d.decompressor.close() }

// recycle reuses the memory of all records so far. It may come in mid-batch.
func (d *decoder) recycle() {
	clear(d.headers)
	d.record.Key, d.record.Value, d.record.Headers = nil, nil, nil
	d.contents, d.headers, d.held = d.contents[:0], d.headers[:0], 0
}

// records yields a batch's records from an offset on, and stops after an error.
// The caller must copy each Record, though not what it points to.
func (d *decoder) records(ctx context.Context, broker int32, partition ranking.Partition, batch *batch, from int64) iter.Seq2[*kgo.Record, error] {
	return func(yield func(*kgo.Record, error) bool) {
		decode := d.decode
		if batch.legacy != nil {
			decode = d.decodeLegacy
		}
		metrics, err := decode(ctx, partition, batch, from, func(record *kgo.Record) bool { return yield(record, nil) })
		if err != nil {
			yield(nil, err)
		}
		for _, hook := range d.hooks {
			hook.OnFetchBatchRead(kgo.BrokerMetadata{NodeID: broker}, partition.Topic, partition.Number, metrics)
		}
	}
}

func (d *decoder) decode(ctx context.Context, partition ranking.Partition, batch *batch, from int64, yield func(*kgo.Record) bool) (kgo.FetchBatchMetrics, error) {
	codec := kgo.CompressionCodecType(batch.Attributes & codecBits)
	metrics := kgo.FetchBatchMetrics{CompressionType: uint8(codec), CompressedBytes: len(batch.Records)}
	// Compaction leaves empty batches, which have nothing to decompress.
	if batch.NumRecords == 0 {
		return metrics, nil
	}
	if batch.NumRecords < 0 {
		return metrics, errMalformedRecord
	}
	stream, err := d.decompressor.open(batch.Records, codec)
	if err != nil {
		return metrics, err
	}
	d.stream.Reset(stream)
	d.record = kgo.Record{
		Topic: partition.Topic, Partition: partition.Number, LeaderEpoch: batch.PartitionLeaderEpoch,
		ProducerID: batch.ProducerID, ProducerEpoch: batch.ProducerEpoch,
		Attrs: kgo.NewRecordAttrs(kgo.RecordAttrsOpts{
			Codec: codec, TimestampType: int8(batch.Attributes & logAppendTimeBit),
			Transactional: batch.Attributes&transactionalBit != 0, Control: batch.Attributes&controlBit != 0,
		}),
	}
	for range batch.NumRecords {
		size, unread, err := d.readPrefix(batch)
		if err != nil {
			return metrics, err
		}
		metrics.NumRecords++
		metrics.UncompressedBytes += size
		if d.record.Offset < from {
			// Skipping can take seconds, during which no poll would notice the end of ctx.
			if _, err := d.stream.Discard(unread); err != nil || ctx.Err() != nil {
				return metrics, cmp.Or(ctx.Err(), err)
			}
			continue
		}
		if err := d.readContents(size, unread); err != nil {
			return metrics, err
		}
		if from = d.record.Offset + 1; !yield(&d.record) {
			break
		}
	}
	return metrics, nil
}

// readPrefix reads the next record up to its key. It returns the record's
// size, and how much of that is still to be read.
func (d *decoder) readPrefix(batch *batch) (size, unread int, err error) {
	// A batch's last record may be shorter than longestPrefix.
	prefix, peekErr := d.stream.Peek(longestPrefix)
	fields := kbin.Reader{Src: prefix}
	size = int(fields.Varint())
	afterLength := len(fields.Src)
	fields.Int8()
	millis, offsetDelta := batch.FirstTimestamp+fields.Varlong(), fields.Varint()
	unread = size - (afterLength - len(fields.Src))
	if !fields.Ok() || unread < 0 || offsetDelta < 0 || offsetDelta > batch.LastOffsetDelta {
		return 0, 0, errors.Join(errMalformedRecord, peekErr)
	}
	if batch.Attributes&logAppendTimeBit != 0 {
		millis = batch.MaxTimestamp
	}
	d.record.Offset, d.record.Timestamp = batch.FirstOffset+int64(offsetDelta), time.UnixMilli(millis)
	_, err = d.stream.Discard(len(prefix) - len(fields.Src))
	return size, unread, err
}

func (d *decoder) readContents(size, unread int) error {
	if size > largestRecord {
		// Ending the poll here keeps thousands of these from delaying it for minutes.
		d.held += pollBytes
		omit(&d.record, size)
		_, err := d.stream.Discard(unread)
		return err
	}
	contents := d.allocate(unread)
	if _, err := io.ReadFull(d.stream, contents); err != nil {
		return err
	}
	fields := kbin.Reader{Src: contents}
	d.record.Key, d.record.Value, d.record.Context = fields.VarintBytes(), fields.VarintBytes(), nil
	if count := int(fields.Varint()); count > mostHeaders {
		omit(&d.record, size)
	} else {
		d.record.Headers = d.readHeaders(&fields, count)
	}
	if !fields.Ok() {
		return errMalformedRecord
	}
	return nil
}

func (d *decoder) allocate(size int) []byte {
	d.held += size
	used := len(d.contents)
	if size > cap(d.contents)-used {
		return make([]byte, size)
	}
	d.contents = d.contents[:used+size]
	return d.contents[used:]
}

func (d *decoder) readHeaders(fields *kbin.Reader, count int) []kgo.RecordHeader {
	if count <= 0 {
		return nil
	}
	first, previous := len(d.headers), d.record.Headers
	for i := range count {
		key, header := fields.VarintBytes(), kgo.RecordHeader{Value: fields.VarintBytes()}
		// Neighbors mostly have the same keys, and sharing them saves an allocation.
		if i < len(previous) && previous[i].Key == string(key) {
			header.Key = previous[i].Key
		} else {
			header.Key = string(key)
		}
		d.headers = append(d.headers, header)
	}
	d.held += count * headerBytes
	return d.headers[first:len(d.headers):len(d.headers)]
}
