package mapping

import (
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

	// The results of the current record, and the memory that they point into.
	results []Result
	entries []ranking.Entry
	skipped []int
	names   []byte

	// Working memory of the current event.
	wanted   []*boardRules
	identity []byte

	// coverage is set in a DryRun.
	coverage payload.Coverage
}

// NewMapper returns a Mapper with its own buffers.
func (r *Rules) NewMapper() *Mapper { return &Mapper{rules: r} }

// Map returns what became of each event in a record: at least one Result, valid
// until the next call. An error means that the Schema Registry cannot answer
// now, and that the record must be mapped again.
func (m *Mapper) Map(ctx context.Context, record *kgo.Record, now time.Time) ([]Result, error) {
	return m.mapBy(ctx, m.rules.byTopic[record.Topic], record, now)
}

func (m *Mapper) mapBy(ctx context.Context, sources []*sourceRules, record *kgo.Record, now time.Time) ([]Result, error) {
	m.results, m.entries, m.skipped, m.names = m.results[:0], m.entries[:0], m.skipped[:0], m.names[:0]
	m.env.Record, m.env.Timestamp = record, timestampOf(record)
	m.latest = now.Add(m.rules.maxFuture)
	if len(sources) == 0 {
		return append(m.results, Result{Filtered: true, FilterCause: "no source reads its topic"}), nil
	}
	for _, source := range sources {
		start := len(m.results)
		if err := m.mapRecord(ctx, source); err != nil {
			return nil, err
		}
		// A source that wants none of the record is heard only if no other takes it.
		if start > 0 && allFiltered(m.results[start:]) {
			m.results = m.results[:start]
		} else if start > 0 && allFiltered(m.results[:start]) {
			m.results = slices.Delete(m.results, 0, start)
		}
	}
	return m.results, nil
}

func allFiltered(results []Result) bool {
	return !slices.ContainsFunc(results, func(result Result) bool { return !result.Filtered })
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

func (m *Mapper) newResult(source *sourceRules) *Result {
	m.results = append(m.results, Result{Event: ranking.Event{Source: source.index}})
	return &m.results[len(m.results)-1]
}

func (r *Result) filter(cause string) { r.Filtered, r.FilterCause = true, cause }

func (m *Mapper) mapRecord(ctx context.Context, source *sourceRules) error {
	err := m.decode(ctx, source)
	switch {
	case err != nil && errors.Is(err, payload.ErrUnavailable):
		return err
	case err != nil:
		m.newResult(source).Rejection = reject(ReasonMalformed, err)
	case m.env.Root.IsNil():
		m.newResult(source).filter("it is a tombstone")
	case source.each != nil:
		m.mapEach(source)
	default:
		m.env.Reset()
		result := m.newResult(source)
		result.Rejection = m.mapEvent(source, 0, result)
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
		m.newResult(source).Rejection = source.each.reject(ReasonBadExpression, err)
	case array.Kind() != value.KindArray && m.isOtherMessage(source, array):
		m.newResult(source).filter(filteredByWhere)
	case array.Kind() != value.KindArray:
		m.newResult(source).Rejection = source.each.reject(ReasonMalformed, fmt.Errorf("%s is not an array", array.Describe()))
	case len(array.Items()) == 0:
		m.newResult(source).filter("its array is empty")
	default:
		for index, item := range array.Items() {
			m.env.Reset()
			m.env.Item = item.Value
			result := m.newResult(source)
			if result.Rejection = m.mapEvent(source, index, result); result.Rejection != nil {
				result.Rejection.Cause = fmt.Sprintf("item %d: %s", index, result.Rejection.Cause)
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
