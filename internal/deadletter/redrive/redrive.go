// Package redrive sends dead letters back to the topics that they came from.
package redrive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/zeebo/xxh3"

	"rollrank/internal/deadletter"
	"rollrank/internal/kafka"
)

// Options choose the letters.
type Options struct {
	Kafka kafka.Config
	// Topics are the only ones written to, whatever a letter's headers say.
	Topics []string
	// Reasons is empty for all.
	Reasons []string
	// Again includes the letters that earlier runs have sent.
	Again  bool
	DryRun bool
}

// Report is what a run sent, or with DryRun would send.
type Report struct {
	DryRun  bool              `json:"dry_run"`
	Records int               `json:"records"`
	Reasons map[string]*Tally `json:"reasons"`
	// Copies counts further letters about the same records.
	Copies int `json:"copies"`
	// Unsendable letters are reported once, and then passed over.
	Unsendable kafka.Faults `json:"unsendable,omitzero"`
}

// Tally is the records of one reason.
type Tally struct {
	Records    int    `json:"records"`
	FirstCause string `json:"first_cause"`
}

type redrive struct {
	options  Options
	admin    *kadm.Client
	progress *progress
	topics   map[string]kafka.Topic
	seen     map[xxh3.Uint128]struct{}
	report   Report
}

// Run reads the dead-letter topic as far as it reaches now, so that a record
// that fails again waits for the next run. Progress is saved only once every
// record is confirmed: after a failure, the next run repeats this one.
func Run(ctx context.Context, options Options) (Report, error) {
	admin, err := kafka.Connect(ctx, options.Kafka)
	if err != nil {
		return Report{}, err
	}
	defer admin.Close()
	r := &redrive{
		options: options, admin: admin, topics: map[string]kafka.Topic{}, seen: map[xxh3.Uint128]struct{}{},
		report: Report{DryRun: options.DryRun, Reasons: map[string]*Tally{}},
	}
	if err := r.prepare(ctx); err != nil {
		return Report{}, err
	}
	if err := r.sendAll(ctx); err != nil {
		return Report{}, fmt.Errorf("%w; no progress was saved, and running again is safe", err)
	}
	if !options.DryRun {
		err = r.progress.save(ctx, admin, options.Reasons)
	}
	return r.report, err
}

func (r *redrive) prepare(ctx context.Context) error {
	settings := r.options.Kafka
	_, err := kafka.DescribeTopic(ctx, r.admin, settings.DeadLetterTopic)
	if errors.Is(err, kafka.ErrNoTopic) {
		return fmt.Errorf("%w: `rollrank run` creates it, so check kafka.group and kafka.dead_letter_topic", err)
	} else if err != nil {
		return err
	}
	for _, name := range r.options.Topics {
		if topic, err := kafka.DescribeTopic(ctx, r.admin, name); err == nil {
			r.topics[name] = topic
		} else if !errors.Is(err, kafka.ErrNoTopic) {
			return err
		}
	}
	r.progress, err = loadProgress(ctx, r.admin, settings.Group+".redrive", settings.DeadLetterTopic)
	return err
}

func (r *redrive) sendAll(ctx context.Context) error {
	out, err := newWriter(r.options.Kafka, r.topics)
	if err != nil {
		return err
	}
	defer out.close()
	ranges := map[int32]offsetRange{}
	for partition, span := range r.progress.spans {
		ranges[partition] = offsetRange{span.firstWanted(r.options.Reasons), span.end}
		if r.options.Again {
			ranges[partition] = offsetRange{span.start, span.end}
		}
	}
	// A record that is too large must not hold back the rest.
	var tooLarge error
	send := func(records []*kgo.Record) error {
		if r.options.DryRun || len(records) == 0 {
			return nil
		}
		err := out.write(ctx, records)
		if errors.Is(err, kerr.MessageTooLarge) {
			tooLarge, err = fmt.Errorf("raise the topic's max.message.bytes: %w", err), nil
		}
		return err
	}
	err = readRanges(ctx, r.options.Kafka, r.progress.topic, ranges, func(letters []*kgo.Record) error {
		return r.restoreAll(ctx, letters, send)
	})
	return cmp.Or(err, tooLarge)
}

// restoreAll sends in parts, because small letters may stand for huge records.
func (r *redrive) restoreAll(ctx context.Context, letters []*kgo.Record, send func([]*kgo.Record) error) error {
	const partBytes, partRecords = 16 << 20, 10_000
	var part []*kgo.Record
	size := 0
	for _, stored := range letters {
		record, err := r.restore(ctx, stored)
		switch {
		case errors.Is(err, deadletter.ErrNotALetter), errors.Is(err, errOriginalGone), errors.Is(err, errForeignTopic):
			r.report.Unsendable.Add(fmt.Errorf("partition %d, offset %d: %w", stored.Partition, stored.Offset, err))
		case err != nil:
			return err
		case record != nil:
			part, size = append(part, record), size+len(record.Value)
		}
		if size >= partBytes || len(part) == partRecords {
			if err := send(part); err != nil {
				return err
			}
			part, size = nil, 0
		}
	}
	return send(part)
}

var errForeignTopic = errors.New("its topic does not exist, or no source reads it")

// restore returns nil for a letter that this run does not want.
func (r *redrive) restore(ctx context.Context, stored *kgo.Record) (*kgo.Record, error) {
	l, err := deadletter.Read(stored)
	sentBefore := !r.options.Again && stored.Offset < r.progress.spans[stored.Partition].mark(l.Reason)
	if sentBefore || len(r.options.Reasons) > 0 && !slices.Contains(r.options.Reasons, l.Reason) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	topic, known := r.topics[l.Topic]
	if !known {
		return nil, fmt.Errorf("%w: %.80q", errForeignTopic, l.Topic)
	}
	content := stored
	if l.Omitted {
		if content, err = r.fetchOriginal(ctx, l); err != nil {
			return nil, err
		}
	}
	record := l.Restore(content)
	record.Partition %= topic.Partitions
	id := identity(record)
	if _, repeated := r.seen[id]; repeated {
		r.report.Copies++
		return nil, nil
	}
	r.seen[id] = struct{}{}
	if r.report.Reasons[l.Reason] == nil {
		r.report.Reasons[l.Reason] = &Tally{FirstCause: l.Cause}
	}
	r.report.Reasons[l.Reason].Records++
	r.report.Records++
	return record, nil
}
