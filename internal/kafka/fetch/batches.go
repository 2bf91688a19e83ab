package fetch

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"rollrank/ranking"
)

// Positions in a stored batch. The first three hold in every format.
const (
	lengthAt  = 8
	lengthEnd = 12
	magicAt   = 16
	crcEnd    = 21
)

// Bits of a batch's attributes.
const (
	codecBits        = 0b111
	logAppendTimeBit = 1 << 3
	transactionalBit = 1 << 4
	controlBit       = 1 << 5
)

// recordsPerTurn ends a partition's share of a reply early, and the rest is
// fetched again. Otherwise one that compresses well would hold up the others.
const recordsPerTurn = 128 << 10

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// logSlice is the batches to deliver between two offsets of a partition, still compressed.
type logSlice struct {
	partition ranking.Partition
	topicID   [16]byte
	from, to  int64
	batches   []batch
}

type batch struct {
	kmsg.RecordBatch
	// legacy is the whole of a message in a format from before Kafka 0.11.
	legacy []byte
}

func (b *batch) lastOffset() int64 { return b.FirstOffset + int64(b.LastOffsetDelta) }

// take moves the cursor past the whole batches of an answer. A broker cuts
// the last one off at the byte limit, so that one is fetched again.
func (c *cursor) take(answer *kmsg.FetchResponseTopicPartition) (logSlice, error) {
	slice := logSlice{partition: c.partition, topicID: c.topicID, from: c.next.Offset, to: c.next.Offset}
	if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
		return slice, err
	}
	aborts := newAborts(answer.AbortedTransactions)
	for stored, records := answer.RecordBatches, 0; len(stored) > magicAt && records < recordsPerTurn; {
		size := lengthEnd + int64(binary.BigEndian.Uint32(stored[lengthAt:]))
		if size > int64(len(stored)) {
			break
		}
		batch, err := parseBatch(stored[:size])
		// The batches before a damaged one are delivered first. The next fetch begins with it.
		if err != nil && slice.to > slice.from {
			break
		}
		if err != nil {
			return slice, fmt.Errorf("the batch at offset %d is damaged: %w", slice.to, err)
		}
		stored = stored[size:]
		aborted := aborts.covers(&batch)
		if batch.lastOffset() < slice.to {
			continue
		}
		if !aborted {
			slice.batches, records = append(slice.batches, batch), records+int(batch.NumRecords)
		}
		// Compaction may have removed a batch's last records, but keeps its last offset.
		slice.to = batch.lastOffset() + 1
		c.next = Start{Offset: slice.to, Epoch: batch.PartitionLeaderEpoch}
	}
	return slice, nil
}

func parseBatch(stored []byte) (parsed batch, err error) {
	if len(stored) <= magicAt {
		return parsed, errors.New("it is shorter than a header")
	}
	switch magic := stored[magicAt]; magic {
	case 0, 1:
		// A compressed message has the offset of the last one inside it.
		parsed.FirstOffset, parsed.PartitionLeaderEpoch, parsed.legacy = int64(binary.BigEndian.Uint64(stored)), -1, stored
	case 2:
		if err := parsed.ReadFrom(stored); err != nil {
			return parsed, err
		}
		if int32(crc32.Checksum(stored[crcEnd:], castagnoli)) != parsed.CRC {
			return parsed, errors.New("its checksum is wrong")
		}
	default:
		return parsed, fmt.Errorf("format %d is unknown", magic)
	}
	return parsed, nil
}

type abortedTransaction = kmsg.FetchResponseTopicPartitionAbortedTransaction

// aborts follows the aborted transactions of an answer. Each covers its
// producer's batches from its first offset to the next abort marker.
type aborts struct {
	ahead []abortedTransaction
	// open is by producer ID.
	open map[int64]bool
}

func newAborts(transactions []abortedTransaction) aborts {
	if len(transactions) == 0 {
		return aborts{}
	}
	slices.SortFunc(transactions, func(a, b abortedTransaction) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
	return aborts{ahead: transactions, open: map[int64]bool{}}
}

// covers must see every batch, in order. It is false for the markers themselves.
func (a *aborts) covers(batch *batch) bool {
	for len(a.ahead) > 0 && a.ahead[0].FirstOffset <= batch.lastOffset() {
		a.open[a.ahead[0].ProducerID], a.ahead = true, a.ahead[1:]
	}
	if batch.Attributes&transactionalBit == 0 || !a.open[batch.ProducerID] {
		return false
	}
	if batch.Attributes&controlBit == 0 {
		return true
	}
	// Brokers never compress markers.
	var marker kmsg.Record
	var key kmsg.ControlRecordKey
	if marker.ReadFrom(batch.Records) == nil && key.ReadFrom(marker.Key) == nil && key.Type == kmsg.ControlRecordKeyTypeAbort {
		delete(a.open, batch.ProducerID)
	}
	return false
}
