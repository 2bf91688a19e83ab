package main

import (
	"runtime"
	"runtime/debug"
	"time"

	"rollrank/internal/test/testenv"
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
	// listen is the address of rollrank's HTTP server.
	listen string

	process *testenv.Process
	started time.Time
}

func (b *bench) newRun(t testenv.T, w workload, c consumer) *run {
	kafka := testenv.Kafka(t)
	return &run{bench: b, t: t, workload: w, consumer: c, store: startStore(t, w.redis), kafka: kafka, group: kafka.Group(), listen: testenv.Address(t)}
}

func (r *run) measure() result {
	switch r.workload.kind {
	case coldKind:
		return r.cold()
	case warmKind:
		return r.warm()
	case latencyKind:
		return r.latency()
	case ledgerKind:
		return r.ledgerMemory()
	default:
		return r.drain()
	}
}

func (r *run) start(topics ...string) {
	r.started = time.Now()
	r.process = testenv.Start(r.t, r.command(topics))
}

// awaitCommitted returns when the group has committed the ends of a topic.
func (r *run) awaitCommitted(topic string) {
	ends := r.kafka.Ends(topic)
	r.await("records", func() int64 { return r.kafka.Committed(r.group, topic).Behind(ends) })
}

const pollInterval = 20 * time.Millisecond

// await returns when the consumer is behind by nothing. It asks at a steady
// pace, since its return stops the clock.
func (r *run) await(unit string, behind func() int64) {
	const stalled = 3 * time.Minute
	lag, progressed := int64(-1), time.Now()
	for ; ; time.Sleep(pollInterval) {
		if now := behind(); now != lag {
			lag, progressed = now, time.Now()
		}
		testenv.Must(r.t, r.ctx.Err())
		switch {
		case lag == 0:
			return
		case !r.process.Running():
			r.t.Fatalf("%s ended with %d %s to go", r.consumer.name, lag, unit)
		case time.Since(progressed) > stalled:
			r.t.Fatalf("%s has been %d %s behind for %v", r.consumer.name, lag, unit, stalled)
		}
	}
}

// pauseCollector keeps the benchmark's own large heap from taking CPU on the clock.
func pauseCollector() (resume func()) {
	runtime.GC()
	percent := debug.SetGCPercent(-1)
	return func() { debug.SetGCPercent(percent) }
}
