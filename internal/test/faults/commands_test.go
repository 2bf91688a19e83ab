package faults

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"rollrank/consumer"
	"rollrank/internal/status"
	"rollrank/internal/test/testenv"
)

func decode[T any](t *testing.T, result testenv.Result) (value T) {
	t.Helper()
	must(t, json.Unmarshal([]byte(result.Stdout), &value))
	return value
}

func (d *deployment) status(exit int) status.Report {
	d.t.Helper()
	return decode[status.Report](d.t, d.command(exit, "", "status", "--json"))
}

func (d *deployment) offsets(args ...string) []consumer.PartitionStatus {
	d.t.Helper()
	return decode[[]consumer.PartitionStatus](d.t, d.command(0, "", append([]string{"offsets", "--json"}, args...)...))
}

func TestFromKcatToRedisCLI(t *testing.T) {
	t.Parallel()
	kcat, redisCLI := testenv.Tool(t, "kcat", "kafkacat"), testenv.Tool(t, "redis-cli", "valkey-cli")
	d := deploy(t, withBoards(streamers)).start(1)
	now := d.now()
	var lines strings.Builder
	for _, event := range []struct {
		id, anchor string
		value      int
	}{{"1", "ann", 5}, {"2", "bob", 30}, {"1", "ann", 5}, {"3", "ann", 7}} {
		fmt.Fprintf(&lines, `{"id": %q, "at": %d, "anchor": %q, "value": %d}`+"\n", event.id, now.UnixMilli(), event.anchor, event.value)
	}
	producer := exec.Command(kcat, "-P", "-b", d.kafka.Addr, "-t", d.topics[gifts])
	producer.Stdin = strings.NewReader(lines.String())
	testenv.Output(t, producer)
	d.awaitCaughtUp()

	top := testenv.Output(t, exec.Command(redisCLI, "-u", d.redis.URL, "ZREVRANGE", d.key(streamers, now), "0", "-1", "WITHSCORES"))
	equal(t, "ZREVRANGE", top, "bob\n30\nann\n12\n")
	var lags []string
	for line := range strings.Lines(d.kafka.ConsumerGroups("--describe", "--group", d.group)) {
		if columns := strings.Fields(line); len(columns) > 5 && columns[0] == d.group {
			lags = append(lags, columns[5])
		}
	}
	equal(t, "lag of each partition", strings.Join(lags, " "), "0 0 0 0")
}

func TestStatus(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	d.burst()
	says(t, d.command(1, "", "status").Stdout, "Current: no. Complete: no.", "Redis holds no state", "Start `rollrank run`")
	equal(t, "moving a partition that was never read", d.command(1, "", "offsets", "--to", "latest").Stderr,
		fmt.Sprintf("rollrank: partition %s has no position yet: run the service first, with kafka.start set to where it should begin\n", d.offsets()[0].ID()))

	d.start(2).settle()
	says(t, d.command(0, "", "status").Stdout, "Current: yes. Complete: yes. Instances: 2. Lag: 0 records.", "streamers", "the topics' start", d.topics[gifts])
	report := d.status(0)
	equal(t, "boards", len(report.Boards), len(usualBoards))
	equal(t, "IDs remembered", float64(report.Sources[0].IDs+report.Sources[1].IDs), d.metric("rollrank_events_total", "outcome=applied"))

	// Live traffic is not a backlog.
	stop := d.flow(steadyRate)
	config := testenv.WriteFile(t, "config.yaml", d.config())
	testenv.Until(t, "status finds nothing wrong", func() bool { return testenv.Rollrank(t, "status", "--config", config).Code == 0 })
	stop()
	d.settle()

	d.stopAll()
	sent := d.sent
	d.burst()
	report = d.status(1)
	equal(t, "lag", report.Lag, int64(d.sent-sent))
	says(t, fmt.Sprint(report.Problems), "No instance is in the group")

	d.addBallast()
	lift := d.limitMemory(ballastBytes/32, "allkeys-lfu")
	says(t, d.command(1, "", "status").Stdout, "allkeys-lfu", "nearly full")
	lift()

	d.redis.Kill()
	says(t, d.command(1, "", "status").Stdout, "Current: no. Complete: no.", "Redis cannot be read")
}

func TestOffsets(t *testing.T) {
	t.Parallel()
	d := deploy(t).start(2)
	d.burst()
	d.settle()
	topic, ends := d.topics[gifts], d.kafka.Ends(d.topics[gifts])
	for _, partition := range d.offsets("--topic", topic) {
		end := ends[partition.Partition]
		equal(t, "partition", partition, consumer.PartitionStatus{Topic: topic, Partition: partition.Partition, Position: end, Committed: end, End: end})
	}
	says(t, d.command(0, "", "offsets").Stdout, "POSITION", topic, d.topics[combos])
	says(t, d.command(2, "", "offsets", "--to", "99999").Stderr, "is outside")
	says(t, d.command(2, "", "offsets", "--to", "yesterday").Stderr, "RFC 3339")
	says(t, d.command(2, "", "offsets", "--topic", "other").Stderr, "no partition")

	// With nobody to answer, the answer is no.
	says(t, d.command(1, "", "offsets", "--to", "earliest").Stderr, "none counts twice", "Go ahead?", "--yes")
	duplicates := d.metric("rollrank_events_total", "outcome=duplicate")
	type move struct{ From, To int64 }
	moves := decode[[]move](t, d.command(0, "", "offsets", "--to", "earliest", "--topic", topic, "--partition", "1", "--yes", "--json"))
	equal(t, "moves", fmt.Sprint(moves), fmt.Sprint([]move{{From: ends[1]}}))
	d.awaitMetric(duplicates+float64(ends[1]), "rollrank_events_total", "outcome=duplicate")
	d.command(0, "yes\n", "offsets", "--to", time.Now().Add(-time.Hour).Format(time.RFC3339))
	d.awaitMetric(duplicates+float64(ends[1])+float64(d.sent), "rollrank_events_total", "outcome=duplicate")
	d.settle()
	equal(t, "complete", d.status(0).Complete, true)

	d.stopAll()
	d.produce(d.isolated(burstSize)...)
	movedAt := time.Now()
	says(t, d.command(0, "", "offsets", "--to", "latest", "--yes").Stderr, "never counted")
	d.start(1).settle()
	d.completeOnlyFrom(movedAt)
	d.finish()
}

func TestDrop(t *testing.T) {
	t.Parallel()
	d := deploy(t).start(2)
	d.burst()
	d.settle()
	keysOfRooms := func() []string { return d.client.Keys(ctx, "*rooms*").Val() }
	sets := len(keysOfRooms()) - len([]string{"rollrank:index:rooms"})

	says(t, d.command(2, "", "drop", "halls", "--yes").Stderr, `no board "halls"`)
	says(t, d.command(1, "no\n", "drop", "rooms").Stderr, fmt.Sprintf("board rooms and its %d windows and buckets", sets), "Go ahead?", "nothing was changed")
	must(t, d.compare())

	held := d.proxy.setTrap(beforeRedis, midScoring).spring(d.burst)
	says(t, d.command(0, "y\n", "drop", "rooms").Stdout, "Dropped rooms")
	held.release()
	says(t, d.command(1, "", "status").Stdout, "does not list board rooms")
	type dropped struct {
		Board string
		Sets  int
	}
	equal(t, "dropped", decode[dropped](t, d.command(0, "", "drop", "all_time", "--yes", "--json")), dropped{"all_time", 1})
	d.boards = slices.DeleteFunc(slices.Clone(d.boards), func(b board) bool { return b.Name == rooms.Name || b.Name == allTime.Name })
	d.burst()
	d.settle()
	equal(t, "keys left", fmt.Sprint(keysOfRooms()), "[]")

	// The instances still have the boards in their configuration, and a wipe does not bring them back.
	must(t, d.client.FlushAll(ctx).Err())
	d.settle()
	d.add()
	d.awaitBalance()
	d.finish()
}
