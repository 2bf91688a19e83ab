package dryrun

import (
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// FromKcat reads a record as `kcat -J` prints it.
func FromKcat(line []byte) (*kgo.Record, error) {
	var printed struct {
		Topic        string
		Millis       int64 `json:"ts"`
		Key, Payload *string
		// Headers alternates names and values.
		Headers []*string
	}
	if err := json.Unmarshal(line, &printed); err != nil || printed.Topic == "" || len(printed.Headers)%2 != 0 {
		return nil, errors.New("is not a record as kcat -J prints it")
	}
	record := &kgo.Record{
		Topic: printed.Topic, Timestamp: time.UnixMilli(printed.Millis), Key: bytesOf(printed.Key), Value: bytesOf(printed.Payload),
	}
	for pair := range slices.Chunk(printed.Headers, 2) {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: string(bytesOf(pair[0])), Value: bytesOf(pair[1])})
	}
	return record, nil
}

func bytesOf(text *string) []byte {
	if text == nil {
		return nil
	}
	return []byte(*text)
}
