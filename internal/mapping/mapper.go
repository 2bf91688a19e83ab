package mapping

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"rollrank/internal/mapping/expression"
	"rollrank/internal/mapping/payload"
	"rollrank/internal/mapping/value"
	"rollrank/ranking"
)

// Mapper maps records for one goroutine.
type Mapper struct {
	rules        *Rules
	decoder      payload.Decoder
	env, eachEnv expression.Env
	// latest is the last event time that is not too far ahead.
	latest time.Time

	// The current event's result, and the memory that it points into.
	result  Result
	entries []ranking.Entry
	skipped []int
	names   []byte

	// Working memory of the current event.
	wanted   []*boardRules
	identity []byte

	// visit gets the current record's results, until it fails with stopped.
	visit   func(*Result) error
	stopped error
	// heldFiltered holds back the filtered events of a source that has wanted nothing of
	// the record so far. They are passed on only if it wants some, or if no other source does.
	heldFiltered []Result
	// lastWanting is the latest source that wanted something of the record.
	lastWanting *sourceRules

	// coverage is set in a DryRun.
	coverage payload.Coverage
}

// NewMapper returns a Mapper with its own buffers.
func (r *Rules) NewMapper() *Mapper { return &Mapper{rules: r} }

// Map passes visit what became of each event in a record, one at a time, since a
// small record can make millions of entries. There is at least one Result, and each
// is valid during its visit. An error is visit's, or else wraps ErrUnavailable.
func (m *Mapper) Map(ctx context.Context, record *kgo.Record, now time.Time, visit func(*Result) error) error {
	return m.mapBy(ctx, m.rules.byTopic[record.Topic], record, now, visit)
}

// ErrUnavailable means that the Schema Registry cannot answer now, and that the record must be mapped again.
var ErrUnavailable = payload.ErrUnavailable

func (m *Mapper) mapBy(ctx context.Context, sources []*sourceRules, record *kgo.Record, now time.Time, visit func(*Result) error) error {
	m.env.Record, m.env.Timestamp = record, timestampOf(record)
	m.latest = now.Add(m.rules.maxFuture)
	m.visit, m.stopped, m.heldFiltered, m.lastWanting = visit, nil, m.heldFiltered[:0], nil
	if len(sources) == 0 {
		return visit(&Result{Filtered: true, FilterCause: "no source reads its topic"})
	}
	for _, source := range sources {
		if err := cmp.Or(m.mapRecord(ctx, source), m.stopped); err != nil {
			return err
		}
		m.heldFiltered = slices.DeleteFunc(m.heldFiltered, func(result Result) bool { return result.Event.Source != sources[0].index })
	}
	if m.lastWanting == nil {
		m.flushFiltered(sources[0])
	}
	return m.stopped
}

// emit passes on the current event's result.
func (m *Mapper) emit(source *sourceRules, rejection *Rejection) {
	m.result.Event.Source, m.result.Rejection = source.index, rejection
	if m.result.Filtered && m.lastWanting != source {
		m.heldFiltered = append(m.heldFiltered, m.result)
	} else {
		m.lastWanting = source
		if m.flushFiltered(source); m.stopped == nil {
			m.stopped = m.visit(&m.result)
		}
	}
	m.result, m.entries, m.skipped, m.names = Result{}, m.entries[:0], m.skipped[:0], m.names[:0]
}

func (m *Mapper) emitFiltered(source *sourceRules, cause string) {
	m.result.filter(cause)
	m.emit(source, nil)
}

func (m *Mapper) flushFiltered(source *sourceRules) {
	for i := range m.heldFiltered {
		if m.heldFiltered[i].Event.Source == source.index && m.stopped == nil {
			m.stopped = m.visit(&m.heldFiltered[i])
		}
	}
	m.heldFiltered = m.heldFiltered[:0]
}

func timestampOf(record *kgo.Record) time.Time {
	for _, header := range record.Headers {
		if header.Key == HeaderTimestamp {
			if millis, err := strconv.ParseInt(string(header.Value), 10, 64); err == nil {
				return time.UnixMilli(millis)
			}
		}
	}
	return record.Timestamp
}

func (r *Result) filter(cause string) { r.Filtered, r.FilterCause = true, cause }

func (m *Mapper) mapRecord(ctx context.Context, source *sourceRules) error {
	err := m.decode(ctx, source)
	switch {
	case err != nil && errors.Is(err, payload.ErrUnavailable):
		return err
	case err != nil:
		m.emit(source, reject(ReasonMalformed, err))
	case m.env.Root.IsNil():
		m.emitFiltered(source, "it is a tombstone")
	case source.each != nil:
		m.mapEach(source)
	default:
		m.env.Reset()
		m.emit(source, m.mapEvent(source, 0, &m.result))
	}
	return nil
}

func (m *Mapper) decode(ctx context.Context, source *sourceRules) (err error) {
	m.decoder.Reset()
	record, shape, root := m.env.Record, source.scope.Shape, &m.env.Root
	switch {
	case record.Value == nil:
		*root = value.Value{}
	case source.framed && m.coverage == nil:
		*root, err = m.decoder.Framed(ctx, m.rules.registry, record, shape)
	default:
		*root, err = m.decoder.JSON(record.Value, shape)
	}
	if err != nil || root.IsNil() {
		return err
	}
	if m.coverage != nil {
		m.coverage.Observe(shape, *root)
	}
	// Otherwise every path would be nil, and a where would filter it out unnoticed.
	if root.Kind() == value.KindArray && shape.NeedsObject() {
		return errors.New("the value is an array: set each: $env to read its elements as item")
	}
	if root.Kind() != value.KindObject && shape.NeedsObject() {
		return fmt.Errorf("the value is %s, not an object", root.Describe())
	}
	return nil
}

func (m *Mapper) mapEach(source *sourceRules) {
	// The array gets memory of its own, as the events' is reset for each element.
	m.eachEnv.Reset()
	m.eachEnv.Record, m.eachEnv.Timestamp, m.eachEnv.Root = m.env.Record, m.env.Timestamp, m.env.Root
	array, err := source.each.Eval(&m.eachEnv)
	switch {
	case err != nil:
		m.emit(source, source.each.reject(ReasonBadExpression, err))
	case array.Kind() != value.KindArray && m.isOtherMessage(source, array):
		m.emitFiltered(source, filteredByWhere)
	case array.Kind() != value.KindArray:
		m.emit(source, source.each.reject(ReasonMalformed, fmt.Errorf("%s is not an array", array.Describe())))
	case len(array.Items()) == 0:
		m.emitFiltered(source, "its array is empty")
	default:
		for index, item := range array.Items() {
			m.env.Reset()
			m.env.Item = item.Value
			rejection := m.mapEvent(source, index, &m.result)
			if rejection != nil {
				rejection.Cause = fmt.Sprintf("item %d: %s", index, rejection.Cause)
			}
			if m.emit(source, rejection); m.stopped != nil {
				return
			}
		}
	}
}

// isOtherMessage reports whether where turns down a record that has no array.
func (m *Mapper) isOtherMessage(source *sourceRules, found value.Value) bool {
	if source.where == nil || source.where.UsesItem && !found.IsNil() {
		return false
	}
	m.env.Reset()
	m.env.Item = value.Value{}
	wanted, err := source.where.Test(&m.env)
	return !wanted && err == nil
}

// reject gives a limit or an unknown schema its own reason, wherever it turns up.
func reject(reason Reason, err error) *Rejection {
	switch {
	case errors.Is(err, payload.ErrTooLarge):
		reason = ReasonTooLarge
	case errors.Is(err, payload.ErrUnknownSchema):
		reason = ReasonUnknownSchema
	}
	return &Rejection{Reason: reason, Cause: err.Error()}
}

func (s *setting) reject(reason Reason, err error) *Rejection {
	return reject(reason, fmt.Errorf("%s: %w", s.label, err))
}
