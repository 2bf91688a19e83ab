package main

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"rollrank/internal/test/testenv"
)

// cold times a consumer from its start until the boards are complete.
func (r *run) cold() result {
	w := r.workload
	topic := r.backlog(r.t, w.traffic).topic
	return r.timeToBoards(r.goal(w, w.traffic), func() { r.start(topic) })
}

// warm times a running consumer that has counted some history. The backlog is
// written in a transaction and released by its commit, so the consumer is never
// suspended and keeps its place in the group.
func (r *run) warm() result {
	w, h := r.workload, r.history()
	earlier, timed := h.series[:historySeries], h.series[historySeries]
	before, after := r.goal(w, earlier...), r.goal(w, h.series...)
	r.start(h.topic)
	r.awaitBoards(before)
	r.process.Await(func() error { return r.compareBoards(before.expected) })

	// A failure from here on leaves the topic unfit for the next run.
	r.spareHistory = nil
	producer := r.kafka.NewClient(bulkBuffer, kgo.TransactionalID(r.group), kgo.TransactionTimeout(10*time.Minute))
	testenv.Must(r.t, producer.BeginTransaction())
	r.produce(r.t, producer, h.topic, timed, timed.generate(r.began))
	if err := r.compareBoards(before.expected); err != nil {
		r.t.Fatalf("the boards moved before the backlog was released, so %s may lack isolation.level=read_committed: %v", r.consumer.name, err)
	}
	measured := r.timeToBoards(after, func() { testenv.Must(r.t, producer.EndTransaction(r.ctx, kgo.TryCommit)) })
	r.rotate(h)
	r.spareHistory = h
	return measured
}

// timeToBoards stops the clock by what Redis holds, since a peer may commit its
// offsets only at checkpoints, many seconds later.
func (r *run) timeToBoards(g goal, begin func()) result {
	measured := r.timeDrain(begin, func() {
		r.awaitBoards(g)
		r.process.Freeze()
	}, func() time.Duration { return r.overtime(g) })
	r.check(g.expected)
	return measured
}
