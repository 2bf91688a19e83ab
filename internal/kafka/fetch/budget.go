package fetch

import (
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// largestWholeBatch is the most that the client decompresses in one piece.
	largestWholeBatch = 8 << 20
	// budgetBytes is the most memory that compressed batches become between two polls.
	budgetBytes = 32 << 20
	// recordBytes and headerBytes are about what each takes in memory, beside its contents.
	recordBytes = 200
	headerBytes = 48
)

// budget is a kgo.Decompressor that turns down what would take too much memory. The
// client fetches such a batch again later, or reports it if it is a partition's next.
type budget struct {
	bounded kgo.Decompressor
	pool    *pool
	spent   atomic.Int64
}

func newBudget(pool *pool) (*budget, error) {
	// franz-go gives out a bounded decompressor only as a client's. This one never connects.
	client, err := kgo.NewClient(kgo.MaxDecompressBatchBytes(largestWholeBatch), kgo.WithPools(pool))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	return &budget{bounded: client.OptValue(kgo.WithDecompressor).(kgo.Decompressor), pool: pool}, nil
}

func (b *budget) renew() { b.spent.Store(0) }

func (b *budget) Decompress(compressed []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if b.spent.Load() >= budgetBytes {
		return nil, kgo.ErrMaxDecompress
	}
	records, err := b.bounded.Decompress(compressed, codec)
	if err != nil {
		return nil, err
	}
	memory := len(records)
	for read := (kbin.Reader{Src: records}); len(read.Src) > 0; {
		memory += memoryOf(read.VarintBytes())
	}
	// Other brokers' replies may have spent the budget meanwhile.
	if memory > budgetBytes || b.spent.Add(int64(memory))-int64(memory) >= budgetBytes {
		return nil, kgo.ErrMaxDecompress
	}
	return records, nil
}

// memoryOf is what a record takes once it is decoded, beside its encoded bytes.
func memoryOf(record []byte) int {
	read := kbin.Reader{Src: record}
	readPlace(&read)
	read.VarintBytes()
	read.VarintBytes()
	return recordBytes + headerBytes*min(max(int(read.Varint()), 0), len(record))
}

// readPlace passes a record's attributes, timestamp and offset.
func readPlace(record *kbin.Reader) {
	record.Int8()
	record.Varlong()
	record.Varint()
}

// pool is a kgo.Pool. Allocating each batch afresh would cost a tenth of the service's time.
type pool struct {
	bytes, records sync.Pool
}

func (p *pool) GetDecompressBytes([]byte, kgo.CompressionCodecType) []byte {
	return take[byte](&p.bytes)
}
func (p *pool) PutDecompressBytes(bytes []byte) { p.bytes.Put(&bytes) }
func (p *pool) GetRecords(int) []kgo.Record     { return take[kgo.Record](&p.records) }
func (p *pool) PutRecords(records []kgo.Record) { p.records.Put(&records) }

func take[Element any](from *sync.Pool) []Element {
	if kept, ok := from.Get().(*[]Element); ok {
		return (*kept)[:0]
	}
	return nil
}
