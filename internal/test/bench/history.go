package main

import (
	"github.com/twmb/franz-go/pkg/kadm"

	"rollrank/internal/test/testenv"
)

// historySeries is how many backlogs' worth of events a warm consumer has counted.
const historySeries = 3

// history is a topic that the warm runs pass on. It holds every series but the
// last, which is the next run's backlog.
type history struct {
	topic  string
	series []traffic
	// ends has the offsets after each series in the topic.
	ends []testenv.Offsets
}

func (r *run) history() *history {
	if r.spareHistory != nil {
		return r.spareHistory
	}
	h := &history{topic: r.bench.kafka.Topic(partitions)}
	producer := r.kafka.NewClient(bulkBuffer)
	for i := range uint64(historySeries) {
		tr := r.workload.traffic
		tr.seed += 1 + i
		r.produce(r.t, producer, h.topic, tr, tr.generate(r.began))
		h.series, h.ends = append(h.series, tr), append(h.ends, r.kafka.Ends(h.topic))
	}
	h.series = append(h.series, r.workload.traffic)
	r.spareHistory = h
	return h
}

// rotate deletes the oldest series and makes it the next backlog. Each run then
// counts the same events, though only a quarter of them are produced for it.
func (r *run) rotate(h *history) {
	var oldest kadm.Offsets
	for partition, end := range h.ends[0] {
		oldest.AddOffset(h.topic, partition, end, -1)
	}
	deleted, err := r.kafka.Admin.DeleteRecords(r.ctx, oldest)
	testenv.Must(r.t, err)
	testenv.Must(r.t, deleted.Error())
	h.series, h.ends = append(h.series[1:], h.series[0]), append(h.ends[1:], r.kafka.Ends(h.topic))
}
