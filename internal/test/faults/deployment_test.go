package faults

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/redis/go-redis/v9"
	"github.com/twmb/franz-go/pkg/kgo"

	"rollrank/internal/test/model"
	"rollrank/internal/test/testenv"
)

const (
	day         = 24 * time.Hour
	dedupWindow = day
	// burstSize takes many calls to score.
	burstSize = 1200
)

// deployment is one test's topics, Redis and instances, with the model of what it was sent.
// Its settings may be changed until they are used.
type deployment struct {
	t     *testing.T
	kafka *testenv.KafkaClient
	proxy *proxy

	// redis is nil with Sentinel and Cluster.
	redis    *testenv.RedisServer
	servers  []*testenv.RedisServer
	client   redis.UniversalClient
	redisURL string

	group  string
	topics map[source]string
	// kafkaSettings and redisSettings are further keys, each after a comma.
	kafkaSettings, redisSettings string
	boards                       []board
	zone                         *time.Location
	keep                         time.Duration

	// binary is empty for this version, and otherwise is what the next instances run.
	binary string
	// clockFile is empty where the instances are release builds on the true time.
	clockFile string
	ahead     atomic.Int64
	instances []*instance

	// sending guards the load and the model, and keeps the clock still during a burst.
	sending  sync.Mutex
	producer *kgo.Client
	load     *load
	model    *model.Model
	sent     int
}

type option func(*deployment)

func onKafka(kafka *testenv.KafkaClient) option { return func(d *deployment) { d.kafka = kafka } }

func withBoards(boards ...board) option { return func(d *deployment) { d.boards = boards } }

func inZone(name string) option {
	return func(d *deployment) {
		var err error
		d.zone, err = time.LoadLocation(name)
		must(d.t, err)
	}
}

// withClock lets the test make time pass.
func withClock(d *deployment) { d.clockFile = testenv.WriteFile(d.t, "clock", "0s") }

func onSentinel(set *testenv.SentinelSet) option {
	return func(d *deployment) {
		d.servers, d.client = []*testenv.RedisServer{set.Master, set.Replica, set.Sentinel}, set.Client
		d.redisURL, d.redisSettings = set.URL, ", mode: sentinel"
	}
}

func onCluster(cluster *testenv.RedisCluster) option {
	return func(d *deployment) {
		d.servers, d.client = slices.Concat(cluster.Masters, cluster.Replicas), cluster.Client
		d.redisURL, d.redisSettings = cluster.URL, ", mode: cluster, shards: 3"
	}
}

func deploy(t *testing.T, options ...option) *deployment {
	t.Helper()
	d := &deployment{t: t, proxy: newProxy(t), boards: usualBoards, keep: day, topics: map[source]string{}}
	for _, apply := range slices.Concat([]option{inZone("Asia/Shanghai")}, options) {
		apply(d)
	}
	if d.kafka == nil {
		d.kafka = testenv.Kafka(t)
	}
	if d.client == nil {
		d.redis = testenv.Redis(t)
		d.servers, d.client, d.redisURL = []*testenv.RedisServer{d.redis}, d.redis.Client, d.redis.URL
	}
	name := fnv.New64()
	name.Write([]byte(t.Name()))
	d.load = &load{random: rand.New(rand.NewPCG(seed, name.Sum64())), partitions: map[source]int32{}}
	d.group, d.producer = d.kafka.Group(), d.newProducer()
	for source, partitions := range map[source]int32{gifts: 4, combos: 2} {
		if slices.ContainsFunc(d.boards, func(b board) bool { return b.source == source }) {
			d.topics[source], d.load.partitions[source] = d.kafka.Topic(partitions), partitions
		}
	}
	d.resetModel()
	return d
}

// newProducer lingers, so that a burst reaches a partition in one piece.
func (d *deployment) newProducer(options ...kgo.Opt) *kgo.Client {
	return d.kafka.NewClient(append(options, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(50*time.Millisecond))...)
}

// resetModel knows every board that a test may use, so that a key of one that is not configured shows as extra.
func (d *deployment) resetModel() {
	var boards []model.Board
	for _, b := range append(slices.Clone(usualBoards), newcomer) {
		b.Zone = d.zone
		boards = append(boards, b.Board)
	}
	d.model = model.New(boards...)
}

func (d *deployment) config() string { return d.configFor(d.redisURL) }

func (d *deployment) configFor(redisURL string) string {
	var config strings.Builder
	fmt.Fprintf(&config, "kafka: {brokers: [%q], group: %s%s}\nredis: {url: %q%s}\ntimezone: %s\ndedup: {window: %s}\nsources:\n",
		d.kafka.Addr, d.group, d.kafkaSettings, redisURL, d.redisSettings, d.zone, dedupWindow)
	for source, topic := range d.topics {
		fmt.Fprintf(&config, "  %s: {topics: [%s], %s}\n", source, topic, sourceSettings[source])
	}
	config.WriteString("boards:\n")
	for _, b := range d.boards {
		config.WriteString(b.yaml(d.keep))
	}
	return config.String()
}

func (d *deployment) now() time.Time { return time.Now().Add(time.Duration(d.ahead.Load())) }

// letPass moves the instances' clock.
func (d *deployment) letPass(duration time.Duration) {
	d.sending.Lock()
	defer d.sending.Unlock()
	draft := d.clockFile + ".draft"
	must(d.t, os.WriteFile(draft, []byte(time.Duration(d.ahead.Add(int64(duration))).String()), 0o600))
	must(d.t, os.Rename(draft, d.clockFile))
	// A gift that comes again after the dedup window may count again.
	d.load.stopRepeating()
}

// key is that of a board's period, outside Cluster.
func (d *deployment) key(b board, at time.Time) string { return b.Name + ":" + d.label(b, at) }

func (d *deployment) label(b board, at time.Time) string {
	b.Zone = d.zone
	return b.Label(at)
}

func (d *deployment) records(drawn []gift) []*kgo.Record {
	records := make([]*kgo.Record, len(drawn))
	for i, g := range drawn {
		value, _ := json.Marshal(g)
		records[i] = &kgo.Record{Topic: d.topics[g.source], Partition: g.partition, Value: value}
	}
	return records
}

func (d *deployment) produce(drawn ...gift) {
	d.t.Helper()
	must(d.t, d.producer.ProduceSync(ctx, d.records(drawn)...).FirstErr())
}

func (d *deployment) expect(drawn ...gift) {
	for _, g := range drawn {
		d.model.Add(eventOf(g, d.boards))
	}
	d.sent += len(drawn)
}

// send produces gifts that must count.
func (d *deployment) send(drawn ...gift) {
	d.t.Helper()
	d.produce(drawn...)
	d.expect(drawn...)
}

func (d *deployment) trySend(count int) error {
	d.sending.Lock()
	defer d.sending.Unlock()
	drawn := d.load.draw(count, d.now())
	d.expect(drawn...)
	return d.producer.ProduceSync(ctx, d.records(drawn)...).FirstErr()
}

func (d *deployment) burst() {
	d.t.Helper()
	must(d.t, d.trySend(burstSize))
}

// isolated draws gifts that neither repeat others nor are repeated.
func (d *deployment) isolated(count int) []gift {
	d.sending.Lock()
	defer d.sending.Unlock()
	d.load.stopRepeating()
	defer d.load.stopRepeating()
	return d.load.draw(count, d.now())
}

// flow sends ten times a second until the function that it returns is called.
func (d *deployment) flow(perSecond int) (stop func()) {
	stopping, failure := make(chan struct{}), make(chan error, 1)
	go func() {
		defer close(failure)
		for ticks := time.Tick(time.Second / 10); ; {
			select {
			case <-stopping:
				return
			case <-ticks:
				if err := d.trySend(perSecond / 10); err != nil {
					failure <- err
					return
				}
			}
		}
	}()
	stop = sync.OnceFunc(func() {
		close(stopping)
		if err := <-failure; err != nil {
			d.t.Errorf("the load failed: %v", err)
		}
	})
	d.t.Cleanup(stop)
	return stop
}
