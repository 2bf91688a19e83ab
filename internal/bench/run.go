package main

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"syscall"
	"time"

	"rollrank/internal/testenv"
)

type consumer string

const (
	product  consumer = "rollrank"
	baseline consumer = "baseline"

	baselinePackage = "./internal/bench/baseline"
)

// run is one consumer on one workload, with a Redis and a group of its own.
type run struct {
	*bench
	t        testenv.T
	workload workload
	consumer consumer
	store    store
	kafka    *testenv.KafkaClient
	group    string

	process *testenv.Process
	started time.Time
}

func (b *bench) newRun(t testenv.T, w workload, c consumer) *run {
	kafka := testenv.Kafka(t)
	return &run{bench: b, t: t, workload: w, consumer: c, store: startStore(t, w.redis), kafka: kafka, group: kafka.Group()}
}

func (r *run) start(topics ...string) {
	r.started = time.Now()
	if r.consumer == product {
		r.process = testenv.StartService(r.t, r.config(topics)).Process
	} else {
		r.process = testenv.Start(r.t, exec.Command(testenv.Build(r.t, baselinePackage), r.baselineArgs(topics)...))
	}
}

// config leaves at its default all that the workload does not call for.
func (r *run) config(topics []string) string {
	w := r.workload
	var extra, redisKeys string
	source, member, score := "id: event_id, time: timestamp", "anchor_id", "value"
	switch w.traffic.format {
	case nestedFormat:
		source, member, score = `id: meta.id, time: meta.sent_at, where: 'type == "gift"'`, "data.anchor.id", "data.gift.price * data.gift.quantity"
	case avroFormat:
		source += ", format: registry"
		extra = fmt.Sprintf("schema_registry: {url: %q}\n", r.registry)
	case streakFormat:
		source += ", streak: {key: [streak_id], count: count}"
		score = "increase * value"
	}
	if w.kind == ledgerKind {
		extra += fmt.Sprintf("dedup: {window: %v}\nmax_future: %v\n", r.dedupWindow, r.dedupWindow/2)
	}
	if w.redis == clustered {
		redisKeys = fmt.Sprintf(", mode: cluster, shards: %d, namespace: %s", len(r.store.masters), r.store.namespace)
	}
	config := extra + fmt.Sprintf(`
kafka: {brokers: %q, group: %s}
redis: {url: "redis://%s"%s}
timezone: %s
sources:
  gifts: {topics: [%s], %s}
boards:
  streamers: {window: %dd, strategy: %s, member: %s, score: %q}
`, r.kafka.Addr, r.group, r.store.addr, redisKeys, r.began.Location(), strings.Join(topics, ", "), source, w.boards.days, w.strategy, member, score)
	if w.boards.four {
		config += `  gifters: {window: day, member: user_id, score: value}
  rooms: {window: day, scope: room_id, member: user_id, score: value}
  today: {window: day, member: anchor_id, score: value, ties: first}
`
	}
	return config
}

func (r *run) baselineArgs(topics []string) []string {
	w := r.workload
	args := []string{
		"-brokers", r.kafka.Addr, "-group", r.group, "-topics", strings.Join(topics, ","),
		"-redis", r.store.addr, "-shards", strconv.Itoa(len(r.store.masters)), "-namespace", r.store.namespace,
		"-zone", r.began.Location().String(), "-format", string(w.traffic.format), "-registry", r.registry,
		"-days", strconv.Itoa(w.boards.days), "-four-boards=" + strconv.FormatBool(w.boards.four),
	}
	if w.kind == ledgerKind {
		args = append(args, "-dedup", r.dedupWindow.String())
	}
	return args
}

// awaitCommitted returns when the group has committed the ends of a topic. It
// asks at a steady pace, since its return stops the clock.
func (r *run) awaitCommitted(topic string) {
	const stalled = 3 * time.Minute
	ends := r.kafka.Ends(topic)
	lag, progressed := int64(-1), time.Now()
	for ; ; time.Sleep(20 * time.Millisecond) {
		if now := r.kafka.Committed(r.group, topic).Behind(ends); now != lag {
			lag, progressed = now, time.Now()
		}
		testenv.Must(r.t, r.ctx.Err())
		switch {
		case lag == 0:
			return
		case !r.process.Running():
			r.t.Fatalf("%s ended with %d records to go", r.consumer, lag)
		case time.Since(progressed) > stalled:
			r.t.Fatalf("%s has been %d records behind for %v", r.consumer, lag, stalled)
		}
	}
}

var highWaterMark = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// stop ends the consumer, and returns its peak resident bytes and its CPU time.
func (r *run) stop() (peak float64, cpu time.Duration) {
	// Linux counts the parent's memory in a child's rusage, so /proc is asked first.
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", r.process.PID()))
	if code := r.process.Stop(); code != 0 {
		r.t.Fatalf("%s exited with %d", r.consumer, code)
	}
	state := r.process.State()
	if match := highWaterMark.FindSubmatch(status); match != nil {
		kibibytes, _ := strconv.ParseFloat(string(match[1]), 64)
		peak = kibibytes * 1024
	} else if usage, ok := state.SysUsage().(*syscall.Rusage); ok {
		peak = float64(usage.Maxrss)
	}
	return peak, state.UserTime() + state.SystemTime()
}

// pauseCollector keeps the benchmark's own large heap from taking CPU on the clock.
func pauseCollector() (resume func()) {
	runtime.GC()
	percent := debug.SetGCPercent(-1)
	return func() { debug.SetGCPercent(percent) }
}
