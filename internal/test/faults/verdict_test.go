package faults

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"rollrank/internal/test/model"
	"rollrank/internal/test/testenv"
)

// view has the periods that must be in Redis now. No other may be.
func (d *deployment) view() model.View {
	now := d.now()
	return model.View{OthersAbsent: true, Present: func(name, label string) bool {
		at := slices.IndexFunc(d.boards, func(b board) bool { return b.Name == name })
		if at < 0 {
			return false
		}
		b, local := d.boards[at], now.In(d.zone)
		tomorrow := time.Date(local.Year(), local.Month(), local.Day()+1, 12, 0, 0, 0, d.zone)
		return label >= d.label(b, now.Add(-d.keep)) && (!b.incremental || label <= d.label(b, tomorrow))
	}}
}

func (d *deployment) compare() error { return d.model.Compare(ctx, d.client, d.view()) }

// caughtUp demands that Kafka's commits are exactly at the ends of the logs.
func (d *deployment) caughtUp() error {
	for _, topic := range d.topics {
		if ends, committed := d.kafka.Ends(topic), d.kafka.Committed(d.group, topic); !maps.Equal(ends, committed) {
			return fmt.Errorf("%s ends at %v, and %v is committed", topic, ends, committed)
		}
	}
	return nil
}

func (d *deployment) awaitCaughtUp() {
	d.t.Helper()
	testenv.Eventually(d.t, d.caughtUp)
}

// settle waits until all that was sent is committed, and every board equals the model.
func (d *deployment) settle() {
	d.t.Helper()
	d.sending.Lock()
	defer d.sending.Unlock()
	// After a wipe, all that was ever sent is read again.
	const perEvent = 200 * time.Microsecond
	testenv.EventuallyWithin(d.t, testenv.Patience+time.Duration(d.sent)*perEvent, func() error {
		if err := d.caughtUp(); err != nil {
			return err
		}
		err := d.compare()
		if err != nil {
			// A comparison is costly, and would slow down what it waits for.
			time.Sleep(300 * time.Millisecond)
		}
		return err
	})
}

// finish shows that the service still counts, and that no write was still to come
// when the boards were found exact.
func (d *deployment) finish() {
	d.t.Helper()
	before := d.label(gifters, d.now())
	must(d.t, d.trySend(burstSize/4))
	d.settle()
	d.stopAll()
	// With no instance left, nothing follows a true midnight.
	if err := d.compare(); before == d.label(gifters, d.now()) {
		must(d.t, err)
	}
}

func (d *deployment) deadLetterTopic() string { return d.group + ".dead-letters" }

func (d *deployment) noDeadLetters() {
	d.t.Helper()
	equal(d.t, "dead letters", testenv.Offsets{}.Behind(d.kafka.Ends(d.deadLetterTopic())), 0)
}

// stateHas looks into the stored state, to know how far upkeep has got.
func (d *deployment) stateHas(text string) bool {
	return strings.Contains(d.client.HGet(ctx, "rollrank:state", "document").Val(), text)
}
