// Package send produces a file of events to a topic.
package send

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"

	"rollrank/internal/eventfile"
	"rollrank/internal/kafka"
	"rollrank/internal/mapping"
)

// Options say what is sent where.
type Options struct {
	Kafka       kafka.Config
	Topic       string
	CreateTopic bool
	File        eventfile.Options
	// KeyField names the field, or dotted path, whose value is the record's key.
	KeyField     string
	SkipBadLines bool
	// Rules foretell which events the service will dead-letter.
	Rules *mapping.Rules
	// Watch wraps each pass over the input, whose size is -1 for a pipe.
	Watch func(pass string, in io.Reader, size int64) io.Reader
}

// Report is what a send did, also when it failed part of the way.
type Report struct {
	Topic string `json:"topic"`
	// Sent counts the events that Kafka confirmed.
	Sent    int          `json:"sent"`
	Keyless int          `json:"keyless,omitzero"`
	Skipped kafka.Faults `json:"skipped,omitzero"`
	// Uncountable are sent events that this configuration dead-letters.
	Uncountable kafka.Faults `json:"uncountable,omitzero"`
	Notes       []string     `json:"notes,omitempty"`
}

// Run checks a whole file before it sends any of it. A pipe cannot be read
// twice, so it is sent as it comes, up to its first bad line.
func Run(ctx context.Context, in io.Reader, options Options) (Report, error) {
	s := &sender{options: options, report: Report{Topic: options.Topic}}
	file, size := rereadable(in)
	err := s.findTopic(ctx)
	if err == nil && file != nil {
		err = s.check(ctx, options.Watch("checking", io.NewSectionReader(file, 0, size), size))
	}
	if err != nil {
		return s.report, fmt.Errorf("nothing was sent: %w", err)
	}
	if file != nil {
		in = file
	} else {
		in = interruptible(ctx, in)
	}
	err = s.produce(ctx, options.Watch("sending", in, size))
	return s.report, err
}

type sender struct {
	options Options
	topic   kafka.Topic
	report  Report
}

func (s *sender) findTopic(ctx context.Context) error {
	admin, err := kafka.Connect(ctx, s.options.Kafka)
	if err != nil {
		return err
	}
	defer admin.Close()
	s.topic, err = kafka.DescribeTopic(ctx, admin, s.options.Topic)
	if !errors.Is(err, kafka.ErrNoTopic) {
		return err
	}
	if !s.options.CreateTopic {
		return fmt.Errorf("%w: check the name, or add --create-topic", err)
	}
	s.topic, err = kafka.CreateTopic(ctx, admin, s.options.Topic)
	return err
}

var errNoEvents = errors.New("there are no events in the input")

func (s *sender) check(ctx context.Context, in io.Reader) error {
	rows, err := eventfile.NewReader(in, s.options.File)
	if err != nil {
		return err
	}
	var bad kafka.Faults
	for ctx.Err() == nil {
		_, _, err := s.next(rows)
		if fault, ok := errors.AsType[*eventfile.LineError](err); ok {
			bad.Add(fault)
		} else if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
	}
	if bad.Count > 0 && !s.options.SkipBadLines {
		return fmt.Errorf("mend these lines, or leave them out with --skip-bad-lines:%s", bad.List())
	}
	return context.Cause(ctx)
}

// batchOverhead bounds what Kafka adds to a lone record with no headers.
const batchOverhead = 90

func (s *sender) next(rows *eventfile.Reader) (record *kgo.Record, line int, err error) {
	event, err := rows.Next()
	if err != nil {
		return nil, 0, err
	}
	record = &kgo.Record{Topic: s.options.Topic, Key: keyOf(event.JSON, s.options.KeyField), Value: event.JSON}
	if size := len(record.Key) + len(record.Value) + batchOverhead; size > int(s.topic.MaxBatchBytes) {
		return nil, 0, &eventfile.LineError{Line: event.Line, Err: fmt.Errorf(
			"needs %d bytes, but the topic's max.message.bytes is %d", size, s.topic.MaxBatchBytes)}
	}
	return record, event.Line, nil
}

func keyOf(event []byte, field string) []byte {
	if field == "" {
		return nil
	}
	key := gjson.GetBytes(event, gjson.Escape(field))
	if !key.Exists() {
		key = gjson.GetBytes(event, field)
	}
	if text := key.String(); text != "" {
		return []byte(text)
	}
	return nil
}

func (s *sender) produce(ctx context.Context, in io.Reader) error {
	rows, err := eventfile.NewReader(in, s.options.File)
	if err != nil {
		return fmt.Errorf("nothing was sent: %w", err)
	}
	s.report.Notes = rows.Notes()
	client, err := kafka.NewProducer(s.options.Kafka, kgo.ProducerBatchMaxBytes(s.topic.MaxBatchBytes))
	if err != nil {
		return err
	}
	defer client.Close()
	// An interrupt stops the reading only, so that what was sent is known exactly.
	uninterrupted := context.WithoutCancel(ctx)
	delivering, abandon := context.WithCancelCause(uninterrupted)
	defer abandon(nil)
	delivery := delivery{abandon: abandon}
	lastLine, stopped := s.feed(ctx, rows, &delivery, func(record *kgo.Record, line int) {
		client.Produce(delivering, record, func(_ *kgo.Record, err error) { delivery.settle(line, err) })
	})
	if err := client.Flush(uninterrupted); err != nil {
		return err
	}
	s.report.Sent = int(delivery.confirmed.Load())
	switch failedLine := delivery.firstFailedLine.Load(); {
	case failedLine != 0:
		return fmt.Errorf("every event before line %d was sent, and some later ones may be; send the file again, since repeated IDs count once: %w",
			failedLine, context.Cause(delivering))
	case s.report.Sent == 0:
		return fmt.Errorf("nothing was sent: %w", cmp.Or(stopped, errNoEvents))
	case stopped != nil:
		return fmt.Errorf("every event up to line %d was sent, and none after it: %w", lastLine, stopped)
	default:
		return nil
	}
}

// feed hands over records until the input ends or something stops it.
func (s *sender) feed(ctx context.Context, rows *eventfile.Reader, delivery *delivery, produce func(*kgo.Record, int)) (lastLine int, stopped error) {
	mapper := s.options.Rules.NewMapper()
	for ctx.Err() == nil && delivery.firstFailedLine.Load() == 0 {
		record, line, err := s.next(rows)
		if fault, ok := errors.AsType[*eventfile.LineError](err); ok && s.options.SkipBadLines {
			s.report.Skipped.Add(fault)
			continue
		} else if errors.Is(err, io.EOF) {
			return lastLine, nil
		} else if err != nil {
			return lastLine, err
		}
		record.Timestamp = time.Now()
		if record.Key == nil && s.options.KeyField != "" {
			s.report.Keyless++
		}
		s.foretell(ctx, mapper, record, line)
		produce(record, line)
		lastLine = line
	}
	return lastLine, context.Cause(ctx)
}

func (s *sender) foretell(ctx context.Context, mapper *mapping.Mapper, record *kgo.Record, line int) {
	// Only a registry could fail otherwise, and plain JSON never asks one.
	err := mapper.Map(ctx, record, record.Timestamp, func(result *mapping.Result) error {
		if rejection := result.Rejection; rejection != nil {
			return fmt.Errorf("(%s) %s", rejection.Reason, rejection.Cause)
		}
		return nil
	})
	if err != nil {
		s.report.Uncountable.Add(&eventfile.LineError{Line: line, Err: err})
	}
}

// delivery gathers Kafka's answers, which the client gives one at a time.
type delivery struct {
	confirmed, firstFailedLine atomic.Int64
	// abandon fails the waiting records, which would each wait out a dead broker anew.
	abandon context.CancelCauseFunc
}

func (d *delivery) settle(line int, err error) {
	if err == nil {
		d.confirmed.Add(1)
	} else if first := d.firstFailedLine.Load(); first == 0 || int64(line) < first {
		d.firstFailedLine.Store(int64(line))
		d.abandon(err)
	}
}
