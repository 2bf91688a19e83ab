// Package acceptance tests the built program as its users run it, on real Kafka and Redis.
package acceptance

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"rollrank/internal/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const (
	giftSource = "id: id, time: time"
	giftBoard  = "  gifts: {window: all, member: to, score: value}"
)

func gift(id int, to string, value int) string {
	return fmt.Sprintf(`{"id":%d,"time":"2023-12-25T12:00:00Z","to":%q,"value":%d}`, id, to, value)
}

// deployment is a configuration with one source. Its fields are pieces of YAML.
type deployment struct {
	t                    *testing.T
	kafka                *testenv.KafkaClient
	topic, group         string
	kafkaKeys, redisKeys string
	source, boards, rest string
}

func newDeployment(t *testing.T, kafka *testenv.KafkaClient, topicSettings ...string) *deployment {
	return &deployment{
		t: t, kafka: kafka, topic: kafka.Topic(3, topicSettings...), group: kafka.Group(),
		kafkaKeys: "brokers: [" + kafka.Addr + "]", source: giftSource, boards: giftBoard,
	}
}

func (d *deployment) withRedis() *testenv.RedisServer {
	redis := testenv.Redis(d.t)
	d.redisKeys = "url: " + redis.URL
	return redis
}

func (d *deployment) config() string {
	if d.redisKeys == "" {
		d.redisKeys = "url: redis://" + testenv.Address(d.t)
	}
	return fmt.Sprintf("kafka: {group: %s, %s}\nredis: {%s}\nsources:\n  events: {topics: [%s], %s}\nboards:\n%s\n%s\nlog: {level: debug}\n",
		d.group, d.kafkaKeys, d.redisKeys, d.topic, d.source, d.boards, cmp.Or(d.rest, "timezone: UTC"))
}

func (d *deployment) deadLetters() string { return d.group + ".dead-letters" }

func (d *deployment) start() *testenv.Service {
	d.t.Helper()
	service := testenv.StartService(d.t, d.config())
	service.AwaitReady()
	return service
}

func (d *deployment) drain() {
	d.t.Helper()
	d.kafka.AwaitCommitted(d.group, d.topic)
}

func (d *deployment) rollrank(args ...string) testenv.Result {
	d.t.Helper()
	return testenv.Rollrank(d.t, append(args, "--config", testenv.WriteFile(d.t, "config.yaml", d.config()))...)
}

// awaitNoProblems waits until status exits 0. An instance is ready before it
// has joined the group, and status calls an empty group a problem.
func (d *deployment) awaitNoProblems() {
	d.t.Helper()
	testenv.Eventually(d.t, func() error {
		if result := d.rollrank("status"); result.Code != 0 {
			return fmt.Errorf("status exits %d:\n%s%s", result.Code, result.Stdout, result.Stderr)
		}
		return nil
	})
}

// run expects an exit status and some words in the output, which it returns.
func (d *deployment) run(code int, words string, args ...string) string {
	d.t.Helper()
	result := d.rollrank(args...)
	output := result.Stdout + result.Stderr
	if result.Code != code || !strings.Contains(output, words) {
		d.t.Fatalf("%v: want status %d and %q, got %d:\n%s", args, code, words, result.Code, output)
	}
	return output
}

func (d *deployment) send(events ...string) string {
	d.t.Helper()
	file := testenv.WriteFile(d.t, "events.jsonl", strings.Join(events, "\n"))
	return d.run(0, fmt.Sprintf("sent %d event", len(events)), "send", file, "--topic", d.topic)
}

func (d *deployment) count(topic string) int {
	return int(testenv.Offsets{}.Behind(d.kafka.Ends(topic)))
}

func scores(t *testing.T, redis *testenv.RedisServer, key string) map[string]int64 {
	t.Helper()
	entries, err := redis.Client.ZRangeWithScores(t.Context(), key, 0, -1).Result()
	testenv.Must(t, err)
	board := map[string]int64{}
	for _, entry := range entries {
		board[fmt.Sprint(entry.Member)] = int64(entry.Score)
	}
	return board
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\ngot  %.500s\nwant %.500s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func TestExitStatusAndHints(t *testing.T) {
	t.Parallel()
	down := fmt.Sprintf("kafka: {group: g, brokers: [%s]}\nredis: {url: redis://%[1]s}\ntimezone: UTC\nsources: {s: {topics: [t], %s}}\nboards:\n%s",
		testenv.Address(t), giftSource, giftBoard)
	config := testenv.WriteFile(t, "config.yaml", down)
	for _, c := range []struct {
		args  string
		code  int
		words string
	}{
		{"version --json", 0, `{"version":"`},
		{"completion bash", 0, "complete "},
		{"sned", 2, "Did you mean this?\n\tsend"},
		{"send", 2, "missing FILE"},
		{"send x", 2, `"topic" not set`},
		{"send x --topic t --formt csv", 2, "rollrank send --help"},
		{"send x --topic t --format xlsx", 2, "jsonl or csv"},
		{"redrive --reason bad", 2, "bad_amount"},
		{"run", 2, "config.yaml: no such configuration file"},
		{"redrive -c " + config, 1, "cannot reach Kafka at 127.0.0.1:"},
		{"send absent.csv -t t -c " + config, 1, "absent.csv: no such file"},
	} {
		result := testenv.Rollrank(t, strings.Fields(c.args)...)
		if result.Code != c.code || !strings.Contains(result.Stdout+result.Stderr, c.words) {
			t.Errorf("%s: want status %d and %q, got %+v", c.args, c.code, c.words, result)
		}
	}
}
