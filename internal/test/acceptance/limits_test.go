package acceptance

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"rollrank/internal/deadletter"
	"rollrank/internal/test/testenv"
)

var wideMembers = flag.Int("wide-members", 200, "different members among the 10,000 events of the wide record")

const mostResidentKiB = 512 << 10

func peakResidentKiB(t *testing.T, service *testenv.Service) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", service.PID()))
	if err != nil {
		t.Skip("this system does not give a process's peak memory")
	}
	peak, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
	testenv.Must(t, err)
	t.Logf("the peak is %d MiB", peak>>10)
	return peak
}

func TestInputWithinTheLimitsFitsInMemory(t *testing.T) {
	t.Parallel()
	kafka, redis := testenv.Kafka(t), testenv.Redis(t)
	topic, group := kafka.Topic(1), kafka.Group()
	config := fmt.Sprintf(`
kafka: {brokers: [%q], group: %s}
redis: {url: %q}
timezone: UTC
sources:
  gifts: {topics: [%s], each: gifts, id: id, time: kafka.timestamp}
boards:
`, kafka.Addr, group, redis.URL, topic)
	var boardLines strings.Builder
	for board := range 250 {
		fmt.Fprintf(&boardLines, "  b%d: {window: all, member: item, score: 1}\n", board)
	}
	config += boardLines.String()
	// The chart sets this, and lets the heap grow further than the default does.
	service := testenv.StartServiceWith(t, config, testenv.ServiceOptions{Binary: testenv.BinaryWithoutRace(t), Env: []string{"GOMEMLIMIT=512MiB"}})
	compressing := kafka.NewClient(kgo.DefaultProduceTopic(topic), kgo.ProducerBatchCompression(kgo.ZstdCompression()),
		kgo.ProducerBatchMaxBytes(400<<20), kgo.BrokerMaxWriteBytes(1<<30))
	produce := func(value []byte) {
		testenv.Must(t, compressing.ProduceSync(t.Context(), kgo.SliceRecord(value)).FirstErr())
	}

	members := make([]string, 10_000)
	for i := range members {
		members[i] = fmt.Sprintf(`"member %015d"`, i%*wideMembers)
	}
	produce(fmt.Appendf(nil, `{"id": "wide", "gifts": [%s]}`, strings.Join(members, ",")))
	padding := bytes.Repeat([]byte(" "), 350_000_000)
	produce(padding)
	for i := range 150 {
		produce(fmt.Appendf(nil, `{"id": %d, "gifts": ["padded"]}%s`, i, padding[:4_000_000]))
	}
	kafka.AwaitCommitted(group, topic)

	scores := redis.Client.ZMScore(t.Context(), "b249:all", "padded", strings.Trim(members[0], `"`)).Val()
	equal(t, "scores", fmt.Sprint(scores), fmt.Sprint([]int{150, len(members) / *wideMembers}))
	letter, err := deadletter.Read(kafka.Read(group+".dead-letters", 1)[0])
	testenv.Must(t, err)
	equal(t, "the letter", fmt.Sprint(letter.Reason, " at ", letter.Offset, " ", letter.Omitted), "too_large at 1 true")
	if peak := peakResidentKiB(t, service); peak > mostResidentKiB {
		t.Errorf("the service took %d KiB", peak)
	}
}
