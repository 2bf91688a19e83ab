package consumer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"

	"rollrank/internal/backoff"
	"rollrank/internal/deadletter"
	"rollrank/internal/kafka"
	"rollrank/internal/kafka/fetch"
	"rollrank/internal/mapping"
	"rollrank/ranking"
	"rollrank/ranking/store"
	"rollrank/ranking/write"
)

// Under backlog a batch is gathered until it has leastBacklogBatch events, or for longestFill, and
// then for as long as the session is busy. So batches widen until Redis keeps up with them.
const (
	leastBacklogBatch = 100_000
	longestFill       = time.Second
)

// reader maps records to events, and hands them over in batches.
type reader struct {
	mapper   *mapping.Mapper
	db       *store.Store
	from     store.Positions
	handover handover
	// open is nil while it is offered.
	open *batch

	progress                    *progress
	registryErrors, fetchErrors prometheus.Counter
	logger                      *slog.Logger

	// These are of the record being mapped.
	partition ranking.Partition
	record    *kgo.Record
	lettered  bool
	late      *lateRecord
}

// starts are where reading resumes, so that no shard misses a record.
func (r *reader) starts(partitions []ranking.Partition) map[ranking.Partition]fetch.Start {
	starts := make(map[ranking.Partition]fetch.Start, len(partitions))
	for _, partition := range partitions {
		position := r.from.Earliest(partition)
		starts[partition] = fetch.Start{Offset: position.Offset, Epoch: position.Epoch}
	}
	return starts
}

// addPoll offers a batch however small once it has caught up, so that no event waits for another.
func (r *reader) addPoll(ctx context.Context, poll fetch.Poll) error {
	if poll.Stopped != nil {
		r.fetchErrors.Inc()
		r.logger.Error("a partition waits until `rollrank offsets` moves it past a batch", "error", poll.Stopped)
	}
	if r.open == nil {
		if r.open = r.handover.takeOffered(); r.open == nil {
			r.openNext()
		}
	}
	for _, run := range poll.Runs {
		if r.from.Earliest(run.Partition).ReplacedBy(kafka.FormatTopicID(run.TopicID)) {
			return fmt.Errorf("%w: %s", errTopicReplaced, run.Partition.Topic)
		}
		if err := r.addRun(ctx, run); err != nil {
			return err
		}
	}
	if r.open.caughtUp = poll.CaughtUp; poll.CaughtUp || r.open.events.Len() >= leastBacklogBatch || time.Since(r.open.openedAt) >= longestFill {
		r.offer()
	}
	return nil
}

func (r *reader) offer() {
	if r.open != nil {
		r.handover.offered <- r.open
		r.open = nil
		r.progress.readingSince(time.Time{})
	}
}

func (r *reader) openNext() {
	r.open = &batch{events: write.NewBatch(r.db, r.from), openedAt: time.Now()}
}

func (r *reader) addRun(ctx context.Context, run fetch.Records) error {
	now, visit := r.db.Now(), func(result *mapping.Result) error { return r.addEvent(ctx, result) }
	r.partition = run.Partition
	for i, record := range run.Records {
		r.record, r.lettered, r.late = record, false, nil
		if i == 0 && !r.open.empty() {
			r.open.produced = append(r.open.produced, record.Timestamp)
		}
		if err := r.makeRoom(ctx); err != nil {
			return err
		}
		if err := r.mapRecord(ctx, now, visit); err != nil {
			return err
		}
		r.open.events.Advance(run.Partition, record.Offset+1, record.LeaderEpoch)
	}
	return nil
}

// makeRoom comes before each record, and before each event, since one record may fill many batches.
func (r *reader) makeRoom(ctx context.Context) error {
	if r.open.full() {
		r.open.caughtUp = false
		select {
		case r.handover.full <- r.open:
			r.openNext()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if r.open.empty() {
		r.open.produced = append(r.open.produced, r.record.Timestamp)
		r.progress.readingSince(r.record.Timestamp)
	}
	return nil
}

func (r *reader) mapRecord(ctx context.Context, now time.Time, visit func(*mapping.Result) error) error {
	if r.record.Attrs.IsControl() {
		return nil
	}
	if bytes, omitted := fetch.Omitted(r.record); omitted {
		r.open.tally.reject(mapping.ReasonTooLarge)
		r.open.letters = append(r.open.letters, deadletter.WithoutRecord(r.open.letterFor(r.record, mapping.TooLarge(bytes))))
		return nil
	}
	var pause backoff.Backoff
	for {
		err := r.mapper.Map(ctx, r.record, now, visit)
		if err == nil || !errors.Is(err, mapping.ErrUnavailable) {
			return err
		}
		if ctx.Err() == nil {
			r.registryErrors.Inc()
			r.logger.Warn("the Schema Registry did not answer; trying again", "error", err)
		}
		if err := pause.Wait(ctx); err != nil {
			return err
		}
		now = r.db.Now()
	}
}

var tooLate = &mapping.Rejection{
	Reason: mapping.ReasonTooLate,
	Cause:  "the event is older than dedup.window and its ID may have been forgotten, so it may be a repeat",
}

// addEvent dead-letters a record whole and for its first cause. Its other events
// count now, and are duplicates if it is redriven.
func (r *reader) addEvent(ctx context.Context, result *mapping.Result) error {
	if r.open.events.Full() {
		if err := r.makeRoom(ctx); err != nil {
			return err
		}
	}
	open := r.open
	for _, board := range result.Skipped {
		open.tally.skip(board)
	}
	switch {
	case result.Filtered:
		open.tally.filtered++
	case result.Rejection != nil:
		open.tally.reject(result.Rejection.Reason)
		if !r.lettered {
			open.letters, r.lettered = append(open.letters, open.letterFor(r.record, result.Rejection)), true
		}
	case open.events.Add(&result.Event, r.partition, r.record.Offset):
		if r.late == nil {
			r.late = &lateRecord{letter: open.letterFor(r.record, tooLate)}
		}
		open.mayBeLate = append(open.mayBeLate, lateEvent{number: open.events.Len() - 1, record: r.late})
	}
	return nil
}
