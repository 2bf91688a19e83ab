package acceptance

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"rollrank/internal/test/testenv"
)

func TestRedriveCountsMendedEventsOnceAndMultipliesNothing(t *testing.T) {
	t.Parallel()
	// This topic stamps records on arrival, so only the header can keep their day.
	d := newDeployment(t, testenv.Kafka(t), "message.timestamp.type=LogAppendTime")
	redis := d.withRedis()
	d.source, d.boards = "id: id, time: kafka.timestamp", "  gifts: {window: day, member: to, score: value, keep: forever}"
	service := d.start()
	d.kafka.ProduceExact(
		&kgo.Record{Topic: d.topic, Partition: 2, Value: []byte(`{"id":1,"anchor":"a","value":5}`),
			Headers: []kgo.RecordHeader{{Key: "rollrank-timestamp", Value: []byte("1703505600000")}}},
		&kgo.Record{Topic: d.topic, Partition: 1, Value: []byte("never JSON")},
	)
	d.drain()
	service.Stop()
	d.boards = strings.Replace(d.boards, "member: to", "member: anchor", 1)
	d.start()

	d.run(0, "would send 2 records", "redrive", "--dry-run")
	equal(t, "records after a dry run", d.count(d.topic), 2)
	d.run(0, "sent 1 record\n       1  no_member", "redrive", "--reason", "no_member")
	d.run(0, "no dead letters to send", "redrive", "--reason", "no_member")
	for range 3 {
		d.run(0, "sent 1 record\n       1  malformed", "redrive")
		d.drain()
	}
	d.run(0, "sent 2 records, leaving out 3 repeated letters", "redrive", "--again")
	d.drain()
	equal(t, "board", scores(t, redis, "gifts:20231225"), map[string]int64{"a": 5})
	equal(t, "ends", d.kafka.Ends(d.topic), testenv.Offsets{0: 0, 1: 5, 2: 3})
}

func TestRedriveRestoresEvenTheLargestRecords(t *testing.T) {
	t.Parallel()
	const limit = 2 << 20
	d := newDeployment(t, testenv.Kafka(t), fmt.Sprint("max.message.bytes=", limit))
	d.withRedis()
	d.kafka.CreateTopic(d.deadLetters(), 2, "max.message.bytes=2000")
	noise := make([]byte, limit-80)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	at := time.UnixMilli(1703505600123)
	originals := []*kgo.Record{
		{Partition: 0, Key: []byte("k"), Value: []byte("small"), Headers: []kgo.RecordHeader{{Key: "trace", Value: []byte("t")}}},
		{Partition: 1, Value: noise},
		{Partition: 2, Value: []byte(strings.Repeat("fits only when compressed ", limit/8))},
	}
	producer := d.kafka.NewClient(kgo.ProducerBatchMaxBytes(16<<20), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	for _, record := range originals {
		record.Topic, record.Timestamp = d.topic, at
		testenv.Must(t, producer.ProduceSync(t.Context(), record).FirstErr())
	}
	service := d.start()
	d.drain()
	service.Stop()

	d.run(0, "sent 3 records", "redrive")
	equal(t, "ends", d.kafka.Ends(d.topic), testenv.Offsets{0: 2, 1: 2, 2: 2})
	for _, record := range d.kafka.Read(d.topic, 6) {
		original := originals[record.Partition]
		headers := original.Headers
		// The noise leaves no room for another header.
		if record.Offset == 1 && record.Partition != 1 {
			headers = append(slices.Clone(headers), kgo.RecordHeader{Key: "rollrank-timestamp", Value: []byte("1703505600123")})
		}
		equal(t, "key and value", [][]byte{record.Key, record.Value}, [][]byte{original.Key, original.Value})
		equal(t, "time and headers", fmt.Sprint(record.Timestamp.UnixMilli(), record.Headers), fmt.Sprint(at.UnixMilli(), headers))
	}

	var past kadm.Offsets
	past.AddOffset(d.topic, 1, 2, -1)
	_, err := d.kafka.Admin.DeleteRecords(t.Context(), past)
	testenv.Must(t, err)
	d.run(1, "the original is no longer in Kafka", "redrive", "--again")
	equal(t, "ends", d.kafka.Ends(d.topic), testenv.Offsets{0: 3, 1: 2, 2: 3})
}

func TestRedriveWritesOnlyToSourceTopics(t *testing.T) {
	t.Parallel()
	d := newDeployment(t, testenv.Kafka(t))
	d.run(1, "does not exist: `rollrank run` creates it", "redrive")
	d.kafka.CreateTopic(d.deadLetters(), 1)
	letter := func(topic string) *kgo.Record {
		record := &kgo.Record{Topic: d.deadLetters(), Value: []byte("x")}
		for key, value := range map[string]string{"reason": "malformed", "topic": topic, "partition": "7", "offset": "0", "timestamp": "1703505600000"} {
			record.Headers = append(record.Headers, kgo.RecordHeader{Key: "rollrank-" + key, Value: []byte(value)})
		}
		return record
	}
	other := d.kafka.Topic(1)
	d.kafka.ProduceExact(letter(other), &kgo.Record{Topic: d.deadLetters(), Value: []byte("no headers")}, letter(d.topic), letter(d.topic))
	d.run(1, "2 letters in "+d.deadLetters()+" cannot be sent", "redrive")
	equal(t, "records, though partition 7 is gone", []int{d.count(d.topic), d.count(other)}, []int{1, 0})
	d.run(0, "no dead letters to send", "redrive")
}
