package redrive

import (
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/zeebo/xxh3"
)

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
