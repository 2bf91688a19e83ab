package deadletter

import (
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/twmb/franz-go/pkg/kgo"

	"rollrank/internal/kafka"
	"rollrank/internal/mapping"
	"rollrank/internal/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func newPublisher(t *testing.T, broker *testenv.KafkaClient, topic string) (*Publisher, prometheus.Counter) {
	failures := prometheus.NewCounter(prometheus.CounterOpts{Name: "failures"})
	publisher, err := NewPublisher(kafka.Config{Brokers: broker.Brokers, DeadLetterTopic: topic}, broker.Admin, nil, slog.New(slog.DiscardHandler), failures)
	testenv.Must(t, err)
	t.Cleanup(publisher.Close)
	return publisher, failures
}

func letterAt(offset int64, value []byte) *kgo.Record {
	return New(&kgo.Record{
		Topic: "gifts", Partition: 3, Offset: offset, Timestamp: time.UnixMilli(1000), Key: []byte("key"), Value: value,
		Headers: []kgo.RecordHeader{{Key: "trace", Value: []byte("t1")}, {Key: HeaderReason, Value: []byte("an earlier one")}},
	}, &mapping.Rejection{Reason: mapping.ReasonBadID, Cause: "no ID"})
}

func TestALetterRestoresItsRecord(t *testing.T) {
	record := letterAt(7, []byte("value"))
	letter, err := Read(record)
	testenv.Must(t, err)
	if want := (Letter{Reason: "bad_id", Cause: "no ID", Topic: "gifts", Partition: 3, Offset: 7, Timestamp: time.UnixMilli(1000)}); letter != want {
		t.Fatalf("got %+v, want %+v", letter, want)
	}
	restored := letter.Restore(record)
	if got, want := fmt.Sprintf("%s %s %s", restored.Key, restored.Value, restored.Headers), "key value [{trace t1} {rollrank-timestamp 1000}]"; got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
	if _, err := Read(restored); !errors.Is(err, ErrNotALetter) {
		t.Fatalf("got %v, want ErrNotALetter", err)
	}
}

func TestOnlyALetterThatIsTooLargeLosesItsRecord(t *testing.T) {
	broker := testenv.Kafka(t)
	topic := broker.Topic(1, "max.message.bytes=2000")
	publisher, _ := newPublisher(t, broker, topic)
	large := make([]byte, 10_000)
	_, _ = rand.Read(large)
	testenv.Must(t, publisher.Publish(t.Context(), []*kgo.Record{letterAt(0, []byte("a")), letterAt(1, large), letterAt(2, []byte("c"))}))
	var got [3]string
	for _, record := range broker.Read(topic, 3) {
		letter, err := Read(record)
		testenv.Must(t, err)
		got[letter.Offset] = fmt.Sprint(string(record.Value), " ", letter.Omitted)
	}
	if want := [...]string{"a false", " true", "c false"}; got != want {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestAMissingTopicIsCountedAsAFailureAndCreated(t *testing.T) {
	broker, topic := testenv.Kafka(t), testenv.Unique("letters")
	publisher, failures := newPublisher(t, broker, topic)
	testenv.Must(t, publisher.Publish(t.Context(), []*kgo.Record{letterAt(0, []byte("a"))}))
	defer broker.DeleteTopic(topic)
	if value := broker.Read(topic, 1)[0].Value; string(value) != "a" || testutil.ToFloat64(failures) == 0 {
		t.Fatalf("got %q after %v failures", value, testutil.ToFloat64(failures))
	}
}
