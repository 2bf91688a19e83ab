package consumer

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"rollrank/internal/mapping"
	"rollrank/ranking"
	"rollrank/ranking/store"
)

const (
	operationCommit     = "commit"
	operationDeadLetter = "dead_letter"
	operationFetch      = "fetch"

	outcomeFiltered     = "filtered"
	outcomeDeadLettered = "dead_lettered"
)

var outcomeLabels = map[ranking.Outcome]string{
	ranking.OutsideCampaign: outcomeFiltered, ranking.Banned: outcomeFiltered, ranking.Expired: "expired",
	ranking.Applied: "applied", ranking.Duplicate: "duplicate", ranking.TooLate: outcomeDeadLettered,
}

type metrics struct {
	boards                                                        []ranking.Board
	events, deadLetters, skippedEntries, kafkaErrors, lostRecords *prometheus.CounterVec
	registryErrors, rebalances, rewinds                           prometheus.Counter
	delay, batchEvents                                            prometheus.Histogram
	lastProgress, standby                                         prometheus.Gauge
}

func newMetrics(registry prometheus.Registerer, options *store.Options, progress *progress) *metrics {
	registry.MustRegister(progress)
	factory := promauto.With(registry)
	counter := func(name, help string) prometheus.Counter {
		return factory.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	counters := func(name, help, label string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
	}
	m := &metrics{
		boards:         options.Boards,
		events:         counters("rollrank_events_total", "Events, by what became of them.", "outcome"),
		deadLetters:    counters("rollrank_dead_letters_total", "Events that could not be counted, by cause.", "reason"),
		skippedEntries: counters("rollrank_skipped_entries_total", "Events that had no member or scope for a board.", "board"),
		kafkaErrors:    counters("rollrank_kafka_errors_total", "Kafka requests that failed.", "operation"),
		lostRecords:    counters("rollrank_lost_records_total", "Records that were gone from Kafka when they were needed.", "topic"),
		registryErrors: counter("rollrank_registry_errors_total", "Schema Registry requests that failed."),
		rebalances:     counter("rollrank_rebalances_total", "Rebalances of the group that this instance took part in."),
		rewinds:        counter("rollrank_rewinds_total", "Times that Redis was not where this instance had left it."),
		delay: factory.NewHistogram(prometheus.HistogramOpts{
			Name:    "rollrank_delay_seconds",
			Help:    "Time from a record's timestamp until it is on the boards, sampled once for each fetched run of records.",
			Buckets: []float64{0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900, 3600},
		}),
		batchEvents: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "rollrank_batch_events", Help: "Events whose scores are written together.", Buckets: prometheus.ExponentialBuckets(1, 4, 11),
		}),
		lastProgress: factory.NewGauge(prometheus.GaugeOpts{
			Name: "rollrank_last_progress_timestamp_seconds", Help: "When Redis last confirmed a batch or the positions.",
		}),
		standby: factory.NewGauge(prometheus.GaugeOpts{
			Name: "rollrank_standby", Help: "Whether this instance has left the group because its configuration may not write.",
		}),
	}
	m.lastProgress.SetToCurrentTime()
	// A series that starts at 0 shows its first increase.
	for _, outcome := range outcomeLabels {
		m.events.WithLabelValues(outcome)
	}
	for _, reason := range mapping.Reasons {
		m.deadLetters.WithLabelValues(string(reason))
	}
	for _, operation := range []string{operationCommit, operationDeadLetter, operationFetch} {
		m.kafkaErrors.WithLabelValues(operation)
	}
	for i := range options.Boards {
		m.skippedEntries.WithLabelValues(options.Boards[i].Name)
	}
	for _, source := range options.Sources {
		for _, topic := range source.Topics {
			m.lostRecords.WithLabelValues(topic)
		}
	}
	return m
}

// count reports what became of some events, and returns how many Redis was asked about.
func (m *metrics) count(tally *tally) (events int) {
	for outcome, label := range outcomeLabels {
		m.events.WithLabelValues(label).Add(float64(tally.outcomes[outcome]))
		events += tally.outcomes[outcome]
	}
	m.deadLetters.WithLabelValues(string(mapping.ReasonTooLate)).Add(float64(tally.outcomes[ranking.TooLate]))
	m.events.WithLabelValues(outcomeFiltered).Add(float64(tally.filtered))
	for reason, count := range tally.rejected {
		m.events.WithLabelValues(outcomeDeadLettered).Add(float64(count))
		m.deadLetters.WithLabelValues(string(reason)).Add(float64(count))
	}
	for board, count := range tally.skipped {
		m.skippedEntries.WithLabelValues(m.boards[board].Name).Add(float64(count))
	}
	return events
}

// observeScored is for events that have just reached the boards.
func (m *metrics) observeScored(tally *tally, produced []time.Time) {
	for _, at := range produced {
		m.delay.Observe(max(time.Since(at).Seconds(), 0))
	}
	m.batchEvents.Observe(float64(m.count(tally)))
	m.lastProgress.SetToCurrentTime()
}

// countersOnly leaves out kprom's gauges, whose names end like counters' and fail Prometheus's lint.
type countersOnly struct{ prometheus.Registerer }

func (r countersOnly) MustRegister(collectors ...prometheus.Collector) {
	for _, collector := range collectors {
		if _, gauge := collector.(prometheus.GaugeFunc); !gauge {
			r.Registerer.MustRegister(collector)
		}
	}
}
