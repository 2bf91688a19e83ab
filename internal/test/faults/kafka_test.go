package faults

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"rollrank/internal/test/testenv"
)

// A broker is slow to start, so one serves for all that needs a broker to die.
func TestBrokerRestartsAndLosesTheEndOfALog(t *testing.T) {
	t.Parallel()
	logDir := t.TempDir()
	broker := testenv.PrivateKafka(t, testenv.BrokerOptions{Properties: map[string]string{"log.dirs": logDir}})
	running, stopped := deploy(t, onKafka(broker.KafkaClient)).start(2), deploy(t, onKafka(broker.KafkaClient)).start(1)

	held := running.interrupt(inScoring)
	broker.Stop()
	held.release()
	running.awaitRise(0, "rollrank_kafka_errors_total")
	broker.Start()
	running.settle()

	// The cut records were counted, and stay so. Their offsets go to new ones.
	sizes, endsBefore := map[string]int64{}, map[*deployment]testenv.Offsets{}
	for _, d := range []*deployment{running, stopped} {
		d.burst()
		segments, err := filepath.Glob(filepath.Join(logDir, d.topics[gifts]+"-*", "*.log"))
		must(t, err)
		for _, segment := range segments {
			file, err := os.Stat(segment)
			must(t, err)
			sizes[segment] = file.Size()
		}
		endsBefore[d] = d.kafka.Ends(d.topics[gifts])
		d.send(d.isolated(burstSize / 4)...)
		d.settle()
	}
	stopped.stopAll()
	broker.Kill()
	for segment, size := range sizes {
		must(t, os.Truncate(segment, size))
	}
	broker.Start()
	for d, want := range endsBefore {
		if ends := d.kafka.Ends(d.topics[gifts]); !maps.Equal(ends, want) {
			t.Fatalf("the log ends at %v, want it cut to %v", ends, want)
		}
		d.producer = d.newProducer()
		d.burst()
	}
	stopped.start(1)
	for _, d := range []*deployment{running, stopped} {
		d.settle()
		d.awaitLog("the log was truncated")
		d.finish()
	}
}

// transact produces in a transaction that it leaves open.
func (d *deployment) transact(drawn []gift) *kgo.Client {
	d.t.Helper()
	producer := d.newProducer(kgo.TransactionalID(testenv.Unique("transaction")))
	must(d.t, producer.BeginTransaction())
	must(d.t, producer.ProduceSync(ctx, d.records(drawn)...).FirstErr())
	return producer
}

func abortTransaction(d *deployment) {
	d.t.Helper()
	producer := d.transact(d.isolated(burstSize / 4))
	defer producer.Close()
	d.burst()
	must(d.t, producer.EndTransaction(ctx, kgo.TryAbort))
}

func TestTransactions(t *testing.T) {
	t.Parallel()
	d := deploy(t).start(2)
	abortTransaction(d)
	d.settle()

	committed := d.isolated(burstSize / 4)
	producer := d.transact(committed)
	says(t, d.command(0, "", "status").Stdout, "Note: an open transaction", fmt.Sprintf("holds back %d records", len(committed)))
	must(t, d.compare())
	must(t, producer.EndTransaction(ctx, kgo.TryCommit))
	d.expect(committed...)
	d.settle()

	// Nothing but aborted records and their marker now ends each log.
	must(t, d.transact(d.isolated(burstSize/4)).EndTransaction(ctx, kgo.TryAbort))
	d.settle()
	d.awaitMetric(0, "rollrank_lag_records")
	d.finish()
}

func addPartitions(d *deployment, more int32) {
	d.t.Helper()
	added, err := d.kafka.Admin.CreatePartitions(ctx, int(more), d.topics[gifts])
	must(d.t, err)
	must(d.t, added.Error())
	total := d.load.partitions[gifts] + more
	testenv.Until(d.t, "the new partitions are served", func() bool { return len(d.kafka.Ends(d.topics[gifts])) == int(total) })
	d.sending.Lock()
	defer d.sending.Unlock()
	d.producer, d.load.partitions[gifts] = d.newProducer(), total
}

// With kafka.start: latest, a new partition must still be read from its first record.
func TestAddedPartitions(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	d.kafkaSettings = ", start: latest"
	d.start(2).burst()
	addPartitions(d, 2)
	d.burst()
	d.settle()

	d.stopAll()
	addPartitions(d, 1)
	d.burst()
	d.start(1).settle()
	must(t, d.client.FlushAll(ctx).Err())
	d.finish()
}

func TestTopicIsMissingForAWhileAndComesBackSmaller(t *testing.T) {
	t.Parallel()
	d := deploy(t).start(2)
	d.burst()
	d.settle()
	d.kafka.DeleteTopic(d.topics[gifts])
	says(t, d.command(1, "", "status").Stdout, "Current: no.", d.topics[gifts]+" does not exist")
	for _, running := range d.instances {
		running.AwaitLog("a topic was deleted or created")
	}

	// The other source goes on.
	d.send(d.load.combo(d.now())...)
	d.kafka.AwaitCommitted(d.group, d.topics[combos])

	d.kafka.CreateTopic(d.topics[gifts], 2)
	d.producer, d.load.partitions[gifts] = d.newProducer(), 2
	d.load.stopRepeating()
	d.burst()
	d.settle()
	addPartitions(d, 2)
	d.finish()
}

func TestTopicIsCreatedAgain(t *testing.T) {
	t.Parallel()
	for _, running := range []bool{true, false} {
		// The new log may be shorter or longer than the old position.
		for _, size := range []int{burstSize / 4, 2 * burstSize} {
			t.Run(fmt.Sprintf("running=%t records=%d", running, size), func(t *testing.T) {
				t.Parallel()
				d := deploy(t).start(2)
				d.burst()
				d.settle()
				if !running {
					d.stopAll()
				}
				d.kafka.DeleteTopic(d.topics[gifts])
				d.kafka.CreateTopic(d.topics[gifts], d.load.partitions[gifts])
				d.producer = d.newProducer()
				must(t, d.trySend(size))
				if !running {
					d.start(2)
				}
				d.settle()
				d.awaitLog("the topic was created again")
				d.finish()
			})
		}
	}
}
