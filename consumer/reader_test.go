package consumer

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"rollrank/internal/config"
	"rollrank/internal/kafka"
	"rollrank/internal/kafka/fetch"
	"rollrank/internal/test/testenv"
	"rollrank/ranking/store"
)

// newTestReader has a store that it never connects to.
func newTestReader(t *testing.T, boards int) *reader {
	text := `
kafka: {brokers: [localhost:1], group: g}
redis: {url: "redis://localhost:1"}
timezone: UTC
sources: {gifts: {topics: [gifts], each: gifts, id: id, time: kafka.timestamp}}
boards:
`
	var boardLines strings.Builder
	for board := range boards {
		fmt.Fprintf(&boardLines, "  b%d: {window: all, member: item, score: 1}\n", board)
	}
	settings, err := config.Parse([]byte(text + boardLines.String()))
	testenv.Must(t, err)
	db, err := store.Open(settings.Store)
	testenv.Must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	from := store.Positions{gifts: {{TopicID: kafka.FormatTopicID([16]byte{1})}}}
	return &reader{mapper: settings.Rules.NewMapper(), db: db, from: from, handover: newHandover(), progress: &progress{}, logger: silent}
}

func pollOf(values ...string) fetch.Poll {
	run := fetch.Records{Partition: gifts, TopicID: [16]byte{1}}
	for _, value := range values {
		run.Records = append(run.Records, &kgo.Record{Topic: gifts.Topic, Value: []byte(value), Timestamp: time.Now()})
	}
	return fetch.Poll{Runs: []fetch.Records{run}, CaughtUp: true}
}

const oneGift = `{"id": 1, "gifts": ["ann"]}`

func TestABatchGrowsUntilTheSessionTakesIt(t *testing.T) {
	r := newTestReader(t, 1)
	testenv.Must(t, r.addPoll(t.Context(), pollOf(oneGift)))
	testenv.Must(t, r.addPoll(t.Context(), pollOf(oneGift, oneGift)))
	taken := r.handover.takeOffered()
	equal(t, "events", taken.events.Len(), 3)
	equal(t, "caught up", taken.caughtUp, true)

	testenv.Must(t, r.addPoll(t.Context(), pollOf(oneGift)))
	equal(t, "events of the next batch", r.handover.takeOffered().events.Len(), 1)
}

func TestARecordHasOneLetterAndItsGoodEventsCount(t *testing.T) {
	r := newTestReader(t, 1)
	testenv.Must(t, r.addPoll(t.Context(), pollOf(`{"id": 1, "gifts": [null, "ann", []]}`, `{"id": 2, "gifts": []}`)))
	taken := r.handover.takeOffered()
	equal(t, "events", taken.events.Len(), 1)
	equal(t, "letters", len(taken.letters), 1)
	equal(t, "tally", fmt.Sprint(taken.tally.filtered, taken.tally.rejected), "1 map[bad_member:1 no_member:1]")
}

func TestAWideRecordFillsSeveralBatches(t *testing.T) {
	r := newTestReader(t, 250)
	done := make(chan error)
	go func() {
		done <- r.addPoll(t.Context(), pollOf(`{"id": 1, "gifts": [1`+strings.Repeat(",1", 4999)+`]}`))
	}()
	first := <-r.handover.full
	testenv.Must(t, <-done)
	equal(t, "the first is scored at once", first.caughtUp, false)
	equal(t, "events", first.events.Len()+r.handover.takeOffered().events.Len(), 5000)
}

func TestRecordsOfALaterTopicOfTheSameNameAreRefused(t *testing.T) {
	r, poll := newTestReader(t, 1), pollOf(oneGift)
	poll.Runs[0].TopicID[0]++
	equal(t, "refused", errors.Is(r.addPoll(t.Context(), poll), errTopicReplaced), true)
	equal(t, "offered", r.handover.takeOffered(), nil)
}
