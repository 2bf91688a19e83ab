package faults

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"sort"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"rollrank/internal/test/testenv"
)

func headersOf(record *kgo.Record) map[string]string {
	headers := map[string]string{}
	for _, header := range record.Headers {
		headers[header.Key] = string(header.Value)
	}
	return headers
}

// letterFor waits for count letters, and finds the one that points to a record.
func (d *deployment) letterFor(record *kgo.Record, count int) *kgo.Record {
	d.t.Helper()
	for _, letter := range d.kafka.Read(d.deadLetterTopic(), count) {
		headers := headersOf(letter)
		if headers["rollrank-topic"] == record.Topic && headers["rollrank-partition"] == fmt.Sprint(record.Partition) &&
			headers["rollrank-offset"] == fmt.Sprint(record.Offset) {
			return letter
		}
	}
	d.t.Fatalf("no letter for offset %d of partition %d", record.Offset, record.Partition)
	return nil
}

func TestBadEventsAreDeadLetteredWhileTheRestGoOn(t *testing.T) {
	t.Parallel()
	d := deploy(t).start(2)
	now := d.now().UnixMilli()
	event := func(id, at, value string) string {
		return fmt.Sprintf(`{"id": %s, "at": %s, "value": %s, "anchor": "a1", "user": "u1", "room": "r1"}`, id, at, value)
	}
	bad := map[*kgo.Record]string{}
	for value, reason := range map[string]string{
		"not JSON \xff":                                        "malformed",
		event("null", fmt.Sprint(now), "1"):                    "bad_id",
		event(`"b1"`, `"soon"`, "1"):                           "bad_time",
		event(`"b2"`, fmt.Sprint(now+3*3600*1000), "1"):        "future",
		event(`"b3"`, fmt.Sprint(now), `"many"`):               "bad_amount",
		event(`"b4"`, fmt.Sprint(now), "1.5"):                  "bad_amount",
		fmt.Sprintf(`{"id": "b5", "at": %d, "value": 1}`, now): "no_member",
	} {
		record := &kgo.Record{
			Topic: d.topics[gifts], Partition: d.load.anyPartition(gifts), Key: []byte(reason), Value: []byte(value),
			Headers: []kgo.RecordHeader{{Key: "trace", Value: []byte(value)}},
		}
		must(t, d.trySend(50))
		d.kafka.ProduceExact(record)
		bad[record] = reason
	}
	d.kafka.ProduceExact(&kgo.Record{Topic: d.topics[gifts], Key: []byte("tombstone")})
	d.burst()
	d.settle()

	for record, reason := range bad {
		letter := d.letterFor(record, len(bad))
		headers := headersOf(letter)
		equal(t, "reason for "+string(record.Value), headers["rollrank-reason"], reason)
		equal(t, "key", string(letter.Key), string(record.Key))
		equal(t, "value", string(letter.Value), string(record.Value))
		equal(t, "the record's own header", headers["trace"], string(record.Value))
		equal(t, "timestamp", headers["rollrank-timestamp"], fmt.Sprint(record.Timestamp.UnixMilli()))
		equal(t, "has a cause", headers["rollrank-error"] != "", true)
	}
	d.awaitMetric(float64(len(bad)), "rollrank_dead_letters_total")
	d.awaitMetric(1, "rollrank_events_total", "outcome=filtered")
	d.finish()
}

func (d *deployment) setOnTopic(topic, key, value string) {
	d.t.Helper()
	altered, err := d.kafka.Admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: key, Value: &value}}, topic)
	must(d.t, err)
	must(d.t, altered[0].Err)
}

func TestDeadLetterTopicRefusesWrites(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	// Not even a letter of headers alone fits.
	d.kafka.CreateTopic(d.deadLetterTopic(), 1, "max.message.bytes=100")
	d.start(1).burst()
	d.settle()

	bad := &kgo.Record{Topic: d.topics[gifts], Value: []byte("not JSON")}
	d.kafka.ProduceExact(bad)
	d.burst()
	d.awaitRise(3, "rollrank_kafka_errors_total", "operation=dead_letter")
	d.awaitLog("the dead-letter topic did not take a write")
	equal(t, "position", d.offsets("--topic", bad.Topic, "--partition", "0")[0].Position, bad.Offset)
	says(t, d.command(1, "", "status").Stdout, "Current: no.", "behind")

	d.setOnTopic(d.deadLetterTopic(), "max.message.bytes", "100000")
	d.letterFor(bad, 1)
	d.settle()

	d.kafka.DeleteTopic(d.deadLetterTopic())
	bad = &kgo.Record{Topic: d.topics[gifts], Value: []byte("nor this")}
	d.kafka.ProduceExact(bad)
	d.settle()
	d.letterFor(bad, 1)
	d.finish()
}

// produceLargest finds by bisection the largest record that the topic of gifts takes, and leaves it there.
func (d *deployment) produceLargest(limit int) *kgo.Record {
	d.t.Helper()
	noise := make([]byte, limit)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	producer := d.newProducer(kgo.ProducerBatchMaxBytes(int32(2*limit)), kgo.ProducerBatchCompression(kgo.NoCompression()))
	probe := d.kafka.Topic(1, "max.message.bytes="+strconv.Itoa(limit))
	const mostOverhead = 128
	size := limit - sort.Search(mostOverhead, func(overhead int) bool {
		err := producer.ProduceSync(ctx, &kgo.Record{Topic: probe, Value: noise[:limit-overhead]}).FirstErr()
		if err != nil && !strings.Contains(err.Error(), kerr.MessageTooLarge.Message) {
			d.t.Fatal(err)
		}
		return err == nil
	})
	record := &kgo.Record{Topic: d.topics[gifts], Value: noise[:size]}
	must(d.t, producer.ProduceSync(ctx, record).FirstErr())
	return record
}

func TestLargestRecordIsDeadLettered(t *testing.T) {
	t.Parallel()
	const limit = 6 << 20
	for name, smallTopic := range map[string]bool{"whole": false, "by reference in a topic too small for it": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := deploy(t)
			d.setOnTopic(d.topics[gifts], "max.message.bytes", strconv.Itoa(limit))
			if smallTopic {
				d.kafka.CreateTopic(d.deadLetterTopic(), 1, "max.message.bytes=10000")
			}
			small := &kgo.Record{Topic: d.topics[gifts], Value: []byte("not JSON")}
			d.burst()
			d.kafka.ProduceExact(small)
			largest := d.produceLargest(limit)
			d.burst()
			d.start(1).settle()

			equal(t, "the small letter", string(d.letterFor(small, 2).Value), string(small.Value))
			letter := d.letterFor(largest, 2)
			equal(t, "reason", headersOf(letter)["rollrank-reason"], "too_large")
			equal(t, "omitted", headersOf(letter)["rollrank-omitted"] == "true", smallTopic)
			equal(t, "holds the record", bytes.Equal(letter.Value, largest.Value), !smallTopic)
			d.finish()
		})
	}
}

func TestForgottenIDIsTooLate(t *testing.T) {
	t.Parallel()
	d := deploy(t, withClock).start(1)
	old := d.load.fresh(gifts, d.now())
	d.send(old)
	d.settle()
	d.awaitMetric(1, "rollrank_ledger_ids")
	testenv.Until(t, "the ledger is empty", func() bool {
		d.letPass(dedupWindow)
		// Upkeep and the gauges each load the state once a second.
		d.awaitRise(d.metric(stateLoads, "script=load_state")+2, stateLoads, "script=load_state")
		return d.metric("rollrank_ledger_ids") == 0
	})

	// A repeat and a new gift of that age cannot be told apart. One a millisecond later is new.
	unseen, later := old, old
	unseen.ID, later.ID, later.At = "unseen", "later", old.At+1
	late := d.records([]gift{old, unseen})
	d.kafka.ProduceExact(late...)
	d.send(later)
	d.settle()
	for _, record := range late {
		letter := d.letterFor(record, len(late))
		equal(t, "reason", headersOf(letter)["rollrank-reason"], "too_late")
		equal(t, "value", string(letter.Value), string(record.Value))
	}
	d.awaitMetric(2, "rollrank_dead_letters_total", "reason=too_late")
	d.finish()
}
