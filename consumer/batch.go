package consumer

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"rollrank/internal/deadletter"
	"rollrank/internal/mapping"
	"rollrank/ranking"
	"rollrank/ranking/write"
)

// batch is a run of records, reduced to what is needed of them.
type batch struct {
	events  *write.Batch
	letters []*kgo.Record
	// mayBeLate has the events that the ledger may call too late.
	mayBeLate   []lateEvent
	letterBytes int
	// produced samples the records' timestamps, and is empty until there is one.
	produced []time.Time
	openedAt time.Time
	// caughtUp says that no backlog follows, so the batch is to be scored at once.
	caughtUp bool
	tally    tally
}

type lateEvent struct {
	// number is the event's place in the batch's outcomes.
	number int
	record *lateRecord
}

// lateRecord is shared by a record's events, which may be in several batches.
type lateRecord struct {
	// letter is nil once it has been published.
	letter *kgo.Record
}

// mostLetterBytes keeps a batch of dead letters smaller than one of events.
const mostLetterBytes = 16 << 20

func (b *batch) empty() bool { return len(b.produced) == 0 }

func (b *batch) full() bool { return b.events.Full() || b.letterBytes >= mostLetterBytes }

func (b *batch) letterFor(record *kgo.Record, rejection *mapping.Rejection) *kgo.Record {
	letter := deadletter.New(record, rejection)
	b.letterBytes += deadletter.Size(letter)
	return letter
}

func (b *batch) takeLateLetters(outcomes []ranking.Outcome) (letters []*kgo.Record) {
	for _, event := range b.mayBeLate {
		if outcomes[event.number] == ranking.TooLate && event.record.letter != nil {
			letters, event.record.letter = append(letters, event.record.letter), nil
		}
	}
	return letters
}
