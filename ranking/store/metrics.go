package store

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"rollrank/ranking"
)

type metrics struct {
	scriptDuration  *prometheus.HistogramVec
	redisErrors     prometheus.Counter
	saturatedScores *prometheus.CounterVec
	ledgerIDs       *prometheus.GaugeVec
	nextWindowReady *prometheus.GaugeVec
	memoryUsed      *prometheus.GaugeVec
	memoryLimit     *prometheus.GaugeVec
	// nodes are those that the memory gauges have series for.
	nodes []Node
}

func newMetrics(options *Options) *metrics {
	factory := promauto.With(options.Metrics)
	gauges := func(name, help, label string) *prometheus.GaugeVec {
		return factory.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, []string{label})
	}
	m := &metrics{
		scriptDuration: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "rollrank_script_duration_seconds",
			Help:    "Time from sending a script call to its reply.",
			Buckets: prometheus.ExponentialBuckets(0.00025, 2, 13),
		}, []string{"script"}),
		redisErrors: factory.NewCounter(prometheus.CounterOpts{
			Name: "rollrank_redis_errors_total",
			Help: "Script calls that failed or timed out.",
		}),
		saturatedScores: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "rollrank_saturated_scores_total",
			Help: "Additions that stopped at the largest exact score.",
		}, []string{"board"}),
		ledgerIDs:       gauges("rollrank_ledger_ids", "Event IDs that Redis remembers.", "source"),
		nextWindowReady: gauges("rollrank_next_window_ready", "Whether the board's next period is fully built.", "board"),
		memoryUsed:      gauges("rollrank_redis_memory_used_bytes", "Memory that a Redis master uses.", "node"),
		memoryLimit:     gauges("rollrank_redis_memory_limit_bytes", "A Redis master's maxmemory, or 0.", "node"),
	}
	for i := range options.Boards {
		m.saturatedScores.WithLabelValues(options.Boards[i].Name)
	}
	return m
}

// CountSaturations reports additions that stopped at the largest exact score.
func (s *Store) CountSaturations(board string, additions int) {
	s.metrics.saturatedScores.WithLabelValues(board).Add(float64(additions))
	s.logger.Error("a total has reached the largest exact score and stops there", "board", board, "limit", int64(ranking.MaxScore))
}
