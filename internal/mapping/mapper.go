package mapping

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Rules is a compiled Spec. It is safe for concurrent use.
type Rules struct{}

// Compile checks a Spec and prepares it. Its errors are of type *SpecError.
func Compile(Spec) (*Rules, error) { return &Rules{}, nil }

// Mapper maps records for one goroutine.
type Mapper struct{}

// NewMapper returns a Mapper with its own buffers.
func (r *Rules) NewMapper() *Mapper { return &Mapper{} }

// Map returns what became of each event in a record.
func (m *Mapper) Map(context.Context, *kgo.Record, time.Time) ([]Result, error) {
	return nil, errors.ErrUnsupported
}
