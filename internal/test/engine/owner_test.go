package engine

import (
	"context"
	"fmt"
	"slices"

	"rollrank/internal/test/model"
	"rollrank/internal/test/testenv"
	"rollrank/ranking"
	"rollrank/ranking/store"
	"rollrank/ranking/write"
)

var onlyPartition = ranking.Partition{Topic: "a"}

func convert(options *store.Options, event *model.Event) *ranking.Event {
	converted := &ranking.Event{
		Source: slices.IndexFunc(options.Sources, func(s ranking.Source) bool { return s.Name == event.Source }),
		ID:     ranking.FingerprintOf([]byte(event.ID)), Micros: event.Time.UnixMicro(),
	}
	if event.Streak != nil {
		converted.Streak = ranking.Streak{Key: ranking.FingerprintOf([]byte(event.Streak.Key)), Count: event.Streak.Count}
		converted.ID = ranking.FingerprintOf(fmt.Append(nil, event.ID, "#", event.Streak.Count))
	}
	for _, entry := range event.Entries {
		converted.Entries = append(converted.Entries, ranking.Entry{
			Board: slices.IndexFunc(options.Boards, func(b ranking.Board) bool { return b.Name == entry.Board }),
			Scope: []byte(entry.Scope), Member: []byte(entry.Member), Amount: entry.Amount, PerIncrease: entry.PerIncrease,
		})
	}
	return converted
}

// owner is a consumer of one partition, whose records are one event each.
type owner struct {
	*write.Writer
	db        *store.Store
	partition ranking.Partition
	// offset is that of the next record to read.
	offset   int64
	start    store.Positions
	batch    *write.Batch
	outcomes []ranking.Outcome
}

// takeOver goes on from what Redis holds. others are the partitions of other owners.
func takeOver(ctx context.Context, db *store.Store, partition ranking.Partition, others ...ranking.Partition) (*owner, error) {
	positions, err := db.Positions(ctx, []ranking.Partition{partition})
	if err == nil {
		err = write.FinishLists(ctx, db, positions, others)
	}
	return &owner{
		Writer: write.NewWriter(db, positions), db: db, partition: partition,
		start: positions, offset: max(positions.Earliest(partition).Offset, 0), batch: write.NewBatch(db, positions),
	}, err
}

func (r *rig) own(db *store.Store) *owner {
	r.t.Helper()
	o, err := takeOver(context.Background(), db, onlyPartition)
	testenv.Must(r.t, err)
	return o
}

// read sends only the batches that it fills.
func (o *owner) read(ctx context.Context, events []model.Event) error {
	for i := range events {
		if err := o.add(ctx, convert(o.db.Options(), &events[i])); err != nil {
			return err
		}
	}
	return nil
}

func (o *owner) add(ctx context.Context, event *ranking.Event) error {
	o.batch.Add(event, o.partition, o.offset)
	o.offset++
	if o.batch.Advance(o.partition, o.offset, 0); o.batch.Full() {
		return o.dedup(ctx)
	}
	return nil
}

func (o *owner) dedup(ctx context.Context) error {
	batch := o.batch
	batch.Advance(o.partition, o.offset, 0)
	o.batch = write.NewBatch(o.db, o.start)
	outcomes, err := o.Dedup(ctx, batch, func([]ranking.Outcome) error { return nil })
	o.outcomes = append(o.outcomes, outcomes...)
	return err
}

// leavePending takes events through the first step alone.
func (o *owner) leavePending(ctx context.Context, events []model.Event) error {
	err := o.read(ctx, events)
	if err == nil {
		err = o.dedup(ctx)
	}
	return err
}

func (o *owner) count(ctx context.Context, events []model.Event) error {
	err := o.leavePending(ctx, events)
	if err == nil {
		_, err = o.Score(ctx)
	}
	return err
}
