package consumer

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"rollrank/internal/deadletter"
	"rollrank/internal/mapping"
	"rollrank/ranking"
	"rollrank/ranking/write"
)

const (
	// batchBytes is about a million plain events. At most two batches are held.
	batchBytes = 96 << 20
	// batchPartitions bounds the positions that each call checks.
	batchPartitions = 500
)

// batch is a run of records from each of some partitions, reduced to what is needed of them.
type batch struct {
	events  *write.Batch
	letters []*kgo.Record
	// mayBeLate has the letter of each record with events that the ledger may call too late.
	mayBeLate   []lateRecord
	letterBytes int
	// produced samples the records' timestamps.
	produced []time.Time

	filtered int
	rejected map[mapping.Reason]int
	skipped  map[int]int
}

type lateRecord struct {
	// The record's events run from firstEvent to before endEvent.
	firstEvent, endEvent int
	letter               *kgo.Record
}

func newBatch(events *write.Batch) *batch {
	return &batch{events: events, rejected: map[mapping.Reason]int{}, skipped: map[int]int{}}
}

func (b *batch) empty() bool { return len(b.produced) == 0 }

func (b *batch) full() bool {
	return b.events.Bytes()+b.letterBytes >= batchBytes || len(b.events.Moved()) >= batchPartitions
}

func (b *batch) oldest() time.Time { return b.produced[0] }

var tooLate = &mapping.Rejection{
	Reason: mapping.ReasonTooLate,
	Cause:  "the event is no later than others whose IDs have been forgotten, so it may have been counted before",
}

// add takes the events of one record. A record is dead-lettered whole and for
// its first cause. Its other events count now, and are duplicates if it is redriven.
func (b *batch) add(partition ranking.Partition, record *kgo.Record, results []mapping.Result) {
	firstEvent, lettered, mayBeLate := b.events.Len(), false, false
	for i := range results {
		result := &results[i]
		for _, board := range result.Skipped {
			b.skipped[board]++
		}
		switch {
		case result.Filtered:
			b.filtered++
		case result.Rejection != nil:
			b.rejected[result.Rejection.Reason]++
			if !lettered {
				b.letters, lettered = append(b.letters, b.letterFor(record, result.Rejection)), true
			}
		default:
			mayBeLate = b.events.Add(&result.Event, partition, record.Offset) || mayBeLate
		}
	}
	if mayBeLate {
		b.mayBeLate = append(b.mayBeLate, lateRecord{firstEvent: firstEvent, endEvent: b.events.Len(), letter: b.letterFor(record, tooLate)})
	}
}

func (b *batch) letterFor(record *kgo.Record, rejection *mapping.Rejection) *kgo.Record {
	letter := deadletter.New(record, rejection)
	b.letterBytes += deadletter.Size(letter)
	return letter
}

func (b *batch) lateLetters(outcomes write.Outcomes) []*kgo.Record {
	var letters []*kgo.Record
	for _, record := range b.mayBeLate {
		if slices.Contains(outcomes[record.firstEvent:record.endEvent], write.TooLate) {
			letters = append(letters, record.letter)
		}
	}
	return letters
}
