package redrive

import (
	"encoding/binary"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/zeebo/xxh3"

	"rollrank/consumer"
)

// letter is what a dead letter's own headers say.
type letter struct {
	reason, cause string
	topic         string
	partition     int32
	offset        int64
	timestamp     time.Time
	omitted       bool
}

var errNotALetter = errors.New("it lacks the rollrank headers that say where it came from")

// readLetter returns the reason even with an error.
func readLetter(record *kgo.Record) (letter, error) {
	// The service's headers come last, and so replace any that the original had.
	headers := map[string]string{}
	for _, header := range record.Headers {
		headers[header.Key] = string(header.Value)
	}
	l := letter{reason: headers[consumer.HeaderReason], cause: headers[consumer.HeaderError], topic: headers[consumer.HeaderTopic]}
	partition, partitionErr := strconv.ParseUint(headers[consumer.HeaderPartition], 10, 31)
	offset, offsetErr := strconv.ParseUint(headers[consumer.HeaderOffset], 10, 63)
	millis, timestampErr := strconv.ParseInt(headers[consumer.HeaderTimestamp], 10, 64)
	if l.topic == "" || errors.Join(partitionErr, offsetErr, timestampErr) != nil {
		return l, errNotALetter
	}
	l.partition, l.offset, l.timestamp = int32(partition), int64(offset), time.UnixMilli(millis)
	_, l.omitted = headers[consumer.HeaderOmitted]
	return l, nil
}

// restore is the record to produce again. Its last header is the timestamp's.
func (l letter) restore(content *kgo.Record) *kgo.Record {
	headers := slices.DeleteFunc(slices.Clone(content.Headers), func(header kgo.RecordHeader) bool {
		return slices.Contains(consumer.LetterHeaders, header.Key)
	})
	return &kgo.Record{
		Topic: l.topic, Partition: l.partition, Timestamp: l.timestamp, Key: content.Key, Value: content.Value,
		Headers: append(headers, kgo.RecordHeader{Key: consumer.HeaderTimestamp, Value: strconv.AppendInt(nil, l.timestamp.UnixMilli(), 10)}),
	}
}

// identity covers all that an expression can read, so two restored records that
// share it are one event. The offset would not do: each redrive gives a new one.
func identity(record *kgo.Record) xxh3.Uint128 {
	var content []byte
	add := func(part []byte) { content = append(binary.AppendUvarint(content, uint64(len(part))), part...) }
	add([]byte(record.Topic))
	add(record.Key)
	add(record.Value)
	for _, header := range record.Headers {
		add([]byte(header.Key))
		add(header.Value)
	}
	return xxh3.Hash128(content)
}
