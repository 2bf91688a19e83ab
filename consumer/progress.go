package consumer

import (
	"maps"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"rollrank/internal/kafka"
	"rollrank/ranking"
	"rollrank/ranking/store"
)

// progress is how this instance stands on its own partitions. It is a collector,
// so that a partition's series go when the partition does.
type progress struct {
	mutex     sync.Mutex
	assigned  map[ranking.Partition]struct{}
	confirmed store.Positions
	logs      map[ranking.Partition]kafka.Log
	stopped   map[ranking.Partition]bool
	// lostUpTo keeps a stopped partition's loss from being counted by every session.
	lostUpTo map[ranking.Partition]kafka.Log
	// When the first record of the batch being read, and of those being written, was produced.
	reading, writing time.Time
}

func (p *progress) update(change func()) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	change()
}

func (p *progress) assign(partitions map[ranking.Partition]struct{}) {
	p.update(func() { p.assigned = maps.Clone(partitions) })
}

func (p *progress) confirm(positions store.Positions) {
	p.update(func() { p.confirmed, p.writing = maps.Clone(positions), time.Time{} })
}

func (p *progress) advance(moved store.Positions) {
	p.update(func() {
		maps.Copy(p.confirmed, moved)
		p.writing = time.Time{}
	})
}

func (p *progress) measure(logs map[ranking.Partition]kafka.Log) { p.update(func() { p.logs = logs }) }
func (p *progress) stop(stopped map[ranking.Partition]bool)      { p.update(func() { p.stopped = stopped }) }
func (p *progress) readingSince(produced time.Time)              { p.update(func() { p.reading = produced }) }
func (p *progress) writingSince(produced time.Time)              { p.update(func() { p.writing = produced }) }

// noteLoss returns how many of the records gone from before a log's start are news.
func (p *progress) noteLoss(partition ranking.Partition, log kafka.Log, gone int64) int64 {
	p.update(func() {
		if before, noted := p.lostUpTo[partition]; noted && before.TopicID == log.TopicID {
			gone = min(gone, log.Start-before.Start)
		}
		if p.lostUpTo == nil {
			p.lostUpTo = map[ranking.Partition]kafka.Log{}
		}
		p.lostUpTo[partition] = log
	})
	return gone
}

var (
	partitionLabels = []string{"topic", "partition"}
	lagDesc         = prometheus.NewDesc("rollrank_lag_records", "Committed records in Kafka that are not yet on the boards.", partitionLabels, nil)
	stoppedDesc     = prometheus.NewDesc("rollrank_partition_stopped", "Whether the partition waits for an operator to accept lost records.", partitionLabels, nil)
	assignedDesc    = prometheus.NewDesc("rollrank_assigned_partitions", "Partitions that the group has given this instance.", nil, nil)
	pendingDesc     = prometheus.NewDesc("rollrank_pending_age_seconds", "Age of the first record that is read but not yet on the boards, or 0.", nil, nil)
)

func (p *progress) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{lagDesc, stoppedDesc, assignedDesc, pendingDesc} {
		descs <- desc
	}
}

func (p *progress) Collect(metrics chan<- prometheus.Metric) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	var age time.Duration
	for _, produced := range []time.Time{p.reading, p.writing} {
		if !produced.IsZero() && len(p.assigned) > 0 {
			age = max(age, time.Since(produced))
		}
	}
	gauge(pendingDesc, age.Seconds())
	gauge(assignedDesc, float64(len(p.assigned)))
	for partition := range p.assigned {
		labels := []string{partition.Topic, strconv.Itoa(int(partition.Number))}
		stopped := 0.0
		if p.stopped[partition] {
			stopped = 1
		}
		gauge(stoppedDesc, stopped, labels...)
		if log, listed := p.logs[partition]; listed && log.Known() && p.confirmed[partition] != nil {
			gauge(lagDesc, float64(max(log.Stable-p.confirmed.Earliest(partition).Offset, 0)), labels...)
		}
	}
}
