package testenv_test

import (
	"context"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"rollrank/internal/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestRedisRemembersOnlyWhatWasSaved(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	set := func(value string) { testenv.Must(t, server.Client.Set(t.Context(), "key", value, 0).Err()) }
	expect := func(after, want string) {
		t.Helper()
		if got := server.Client.Get(t.Context(), "key").Val(); got != want {
			t.Fatalf("after %s the key holds %q, want %q", after, got, want)
		}
	}

	set("old")
	snapshot := server.Snapshot()
	set("new")
	server.Stop()
	server.Start()
	expect("a clean restart", "new")
	set("unsaved")
	server.Kill()
	server.Start()
	expect("a kill", "new")
	server.Restore(snapshot)
	expect("a restore", "old")

	server.Freeze()
	testenv.Until(t, "the frozen server stops answering", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		return server.Client.Ping(ctx).Err() != nil
	})
	server.Thaw()
	expect("a thaw", "old")
}

func TestSentinelPromotesTheReplica(t *testing.T) {
	t.Parallel()
	set := testenv.Sentinel(t)
	set.Master.Kill()
	set.AwaitMaster(set.Replica)
	testenv.Eventually(t, func() error { return set.Client.Set(t.Context(), "key", "value", 0).Err() })
}

func TestClusterPromotesAReplica(t *testing.T) {
	t.Parallel()
	cluster := testenv.ClusterWithReplicas(t)
	// Slot 3300 is in the first third.
	const key = "b"
	if cluster.MasterOf(key) != cluster.Masters[0] {
		t.Fatalf("%s serves the key, want the first master", cluster.MasterOf(key).Addr)
	}
	cluster.Masters[0].Kill()
	testenv.Eventually(t, func() error { return cluster.Replicas[0].Client.Set(t.Context(), key, "value", 0).Err() })
}

func TestKafkaHasTransactionsGroupsAndRecreatedTopics(t *testing.T) {
	t.Parallel()
	kafka := testenv.Kafka(t)
	topic, group := kafka.Topic(2), kafka.Group()
	kafka.Send(topic, 1, "deleted")
	kafka.DeleteTopic(topic)
	kafka.CreateTopic(topic, 1)

	producer := kafka.NewClient(kgo.TransactionalID(testenv.Unique("producer")))
	testenv.Must(t, producer.BeginTransaction())
	testenv.Must(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Value: []byte("aborted")}).FirstErr())
	testenv.Must(t, producer.EndTransaction(t.Context(), kgo.TryAbort))
	testenv.Until(t, "the marker is written", func() bool { return kafka.Ends(topic)[0] == 2 })
	kafka.Send(topic, 0, "kept")
	records := kafka.Read(topic, 1)
	if len(records) != 1 || string(records[0].Value) != "kept" {
		t.Fatalf("read %v, want only the kept record", records)
	}

	if lag := kafka.Committed(group, topic).Behind(kafka.Ends(topic)); lag != 3 {
		t.Fatalf("a new group lags by %d, want 3", lag)
	}
	testenv.Must(t, kafka.Admin.CommitAllOffsets(t.Context(), group, kadm.OffsetsFromRecords(*records[0])))
	kafka.AwaitCommitted(group, topic)
}

func TestPortsAreNotHandedOutTwice(t *testing.T) {
	t.Parallel()
	seen := map[int]bool{}
	// Enough draws that a repeat is all but certain without reservations.
	for range 500 {
		port := testenv.Port(t)
		if seen[port] {
			t.Fatalf("port %d came twice", port)
		}
		seen[port] = true
	}
}

func TestProcessKeepsOutputAndExitCode(t *testing.T) {
	t.Parallel()
	process := testenv.Start(t, exec.Command("sh", "-c", "echo out; echo err >&2; exit 3"))
	if code := process.Wait(); code != 3 || process.Logs() != "out\nerr\n" {
		t.Fatalf("exit code %d and output %q", code, process.Logs())
	}
}

func TestMissingToolFailsInCI(t *testing.T) {
	t.Setenv("CI", "true")
	err := testenv.Run(func(t testenv.T) { testenv.Tool(t, "no-such-program") })
	if err == nil || !strings.Contains(err.Error(), "CI=true") {
		t.Fatalf("got %v, want a failure that names CI=true", err)
	}
}

func TestMetricsSumMatchesWholeLabels(t *testing.T) {
	t.Parallel()
	metrics := testenv.ParseMetrics(t, `# TYPE lag gauge
lag{partition="1",topic="a b"} 2
lag{partition="11",topic="a b"} 30
lag{subpartition="1",topic="c"} 400
lag_total 5000
`)
	if all, one := metrics.Sum("lag"), metrics.Sum("lag", "partition=1"); all != 432 || one != 2 {
		t.Fatalf("sums are %v and %v, want 432 and 2", all, one)
	}
}
