// Package deadletter is the format of a record that could not be counted, and its publishing.
package deadletter

import (
	"bytes"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"rollrank/internal/mapping"
)

// The headers that a dead letter carries beside those of the original record.
const (
	HeaderReason    = "rollrank-reason"
	HeaderError     = "rollrank-error"
	HeaderTopic     = "rollrank-topic"
	HeaderPartition = "rollrank-partition"
	HeaderOffset    = "rollrank-offset"
	// HeaderTimestamp is the original record's timestamp in Unix milliseconds. A
	// redriven record keeps it, because a topic may stamp records on arrival.
	HeaderTimestamp = mapping.HeaderTimestamp
	// HeaderOmitted marks a letter that was too large for the dead-letter topic,
	// and so holds only these headers. The record is at its original offset.
	HeaderOmitted = "rollrank-omitted"
)

// ownHeaders lists them all.
var ownHeaders = []string{HeaderReason, HeaderError, HeaderTopic, HeaderPartition, HeaderOffset, HeaderTimestamp, HeaderOmitted}

// New copies what it needs, so that a letter does not hold a whole fetch in memory.
func New(record *kgo.Record, rejection *mapping.Rejection) *kgo.Record {
	letter := &kgo.Record{Key: bytes.Clone(record.Key), Value: bytes.Clone(record.Value)}
	timestamp := strconv.FormatInt(record.Timestamp.UnixMilli(), 10)
	for _, header := range record.Headers {
		if !slices.Contains(ownHeaders, header.Key) {
			letter.Headers = append(letter.Headers, kgo.RecordHeader{Key: header.Key, Value: bytes.Clone(header.Value)})
		} else if millis, err := strconv.ParseInt(string(header.Value), 10, 64); err == nil && header.Key == HeaderTimestamp {
			timestamp = strconv.FormatInt(millis, 10)
		}
	}
	for _, header := range [][2]string{
		{HeaderReason, string(rejection.Reason)}, {HeaderError, rejection.Cause}, {HeaderTopic, record.Topic},
		{HeaderPartition, strconv.Itoa(int(record.Partition))}, {HeaderOffset, strconv.FormatInt(record.Offset, 10)}, {HeaderTimestamp, timestamp},
	} {
		letter.Headers = append(letter.Headers, kgo.RecordHeader{Key: header[0], Value: []byte(header[1])})
	}
	return letter
}

// Size is about the memory that a letter takes, which is more than its size in Kafka.
func Size(letter *kgo.Record) int {
	const recordOverhead, headerOverhead = 200, 64
	size := recordOverhead + len(letter.Key) + len(letter.Value)
	for _, header := range letter.Headers {
		size += headerOverhead + len(header.Key) + len(header.Value)
	}
	return size
}

// WithoutRecord is a letter that only says where its record is.
func WithoutRecord(letter *kgo.Record) *kgo.Record {
	headers := slices.DeleteFunc(slices.Clone(letter.Headers), func(header kgo.RecordHeader) bool { return !slices.Contains(ownHeaders, header.Key) })
	return &kgo.Record{Headers: append(headers, kgo.RecordHeader{Key: HeaderOmitted, Value: []byte("true")})}
}

// Letter is what a dead letter's own headers say.
type Letter struct {
	Reason, Cause string
	Topic         string
	Partition     int32
	Offset        int64
	Timestamp     time.Time
	Omitted       bool
}

// ErrNotALetter is for a record that something else has put in the dead-letter topic.
var ErrNotALetter = errors.New("it lacks the rollrank headers that say where it came from")

// Read returns the reason even with an error.
func Read(record *kgo.Record) (Letter, error) {
	// The service's headers come last, and so replace any that the original had.
	headers := map[string]string{}
	for _, header := range record.Headers {
		headers[header.Key] = string(header.Value)
	}
	l := Letter{Reason: headers[HeaderReason], Cause: headers[HeaderError], Topic: headers[HeaderTopic]}
	partition, partitionErr := strconv.ParseUint(headers[HeaderPartition], 10, 31)
	offset, offsetErr := strconv.ParseUint(headers[HeaderOffset], 10, 63)
	millis, timestampErr := strconv.ParseInt(headers[HeaderTimestamp], 10, 64)
	if l.Topic == "" || errors.Join(partitionErr, offsetErr, timestampErr) != nil {
		return l, ErrNotALetter
	}
	l.Partition, l.Offset, l.Timestamp = int32(partition), int64(offset), time.UnixMilli(millis)
	_, l.Omitted = headers[HeaderOmitted]
	return l, nil
}

// Restore is the record to produce again. Its last header is the timestamp's.
func (l Letter) Restore(content *kgo.Record) *kgo.Record {
	headers := slices.DeleteFunc(slices.Clone(content.Headers), func(header kgo.RecordHeader) bool {
		return slices.Contains(ownHeaders, header.Key)
	})
	return &kgo.Record{
		Topic: l.Topic, Partition: l.Partition, Timestamp: l.Timestamp, Key: content.Key, Value: content.Value,
		Headers: append(headers, kgo.RecordHeader{Key: HeaderTimestamp, Value: strconv.AppendInt(nil, l.Timestamp.UnixMilli(), 10)}),
	}
}
