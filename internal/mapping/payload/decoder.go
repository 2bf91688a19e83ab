package payload

import (
	"errors"
	"fmt"

	"github.com/go-faster/jx"

	"rollrank/internal/mapping/value"
)

// The limits on one record's value.
const (
	MaxBytes = 4 << 20
	MaxDepth = 64
	// MaxElements and MaxValues count only what is wanted.
	MaxElements = 10_000
	MaxValues   = 250_000
)

// ErrTooLarge is wrapped by the error for a value past one of the limits.
var ErrTooLarge = errors.New("too large")

var (
	errTooDeep         = fmt.Errorf("%w: nested more than %d deep", ErrTooLarge, MaxDepth)
	errTooManyElements = fmt.Errorf("%w: an array has more than %d elements", ErrTooLarge, MaxElements)
	errTooManyValues   = fmt.Errorf("%w: more than %d values are used", ErrTooLarge, MaxValues)
)

// Decoder decodes values for one goroutine. What it returns points into the
// input and into the Decoder, and is valid until Reset.
type Decoder struct {
	arena value.Arena
	json  jx.Decoder
	avro  avroReader
	wire  []wireField
	// schemas has those used before, so that they never wait for another's fetch.
	schemas map[string]*schema
}

// Reset frees what has been decoded for reuse.
func (d *Decoder) Reset() { d.arena.Reset() }

func checkSize(data []byte) error {
	if len(data) > MaxBytes {
		return fmt.Errorf("%w: the value has %d bytes, and the limit is %d", ErrTooLarge, len(data), MaxBytes)
	}
	return nil
}

func (d *Decoder) addField(key string, v value.Value) error {
	if d.arena.Size() >= MaxValues {
		return errTooManyValues
	}
	d.arena.Add(key, v)
	return nil
}

func (d *Decoder) addElement(mark int, v value.Value) error {
	if d.arena.Begin()-mark >= MaxElements {
		return errTooManyElements
	}
	return d.addField("", v)
}
