package testenv

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Metrics holds each series under its name as exposed, labels included:
// rollrank_events_total{outcome="applied"}.
type Metrics map[string]float64

// ParseMetrics reads Prometheus's text format.
func ParseMetrics(t T, text string) Metrics {
	t.Helper()
	metrics := Metrics{}
	for line := range strings.Lines(text) {
		if cut := strings.LastIndexByte(line, ' '); cut > 0 && line[0] != '#' {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[cut:]), 64)
			Must(t, err)
			metrics[line[:cut]] = value
		}
	}
	return metrics
}

// Sum adds up the series of a metric that have all the labels, each written as
// "outcome=applied". With no such series it is 0.
func (m Metrics) Sum(name string, labels ...string) (sum float64) {
	for series, value := range m {
		seriesName, seriesLabels, _ := strings.Cut(series, "{")
		lacks := func(label string) bool {
			key, value, _ := strings.Cut(label, "=")
			return !strings.Contains(","+seriesLabels, fmt.Sprintf(",%s=%q", key, value))
		}
		if seriesName == name && !slices.ContainsFunc(labels, lacks) {
			sum += value
		}
	}
	return sum
}

// Has reports whether a metric has any series.
func (m Metrics) Has(name string) bool {
	for series := range m {
		if seriesName, _, _ := strings.Cut(series, "{"); seriesName == name {
			return true
		}
	}
	return false
}

// Metrics scrapes the service, once it listens.
func (s *Service) Metrics() Metrics {
	s.t.Helper()
	var text string
	s.Await(func() (err error) {
		text, err = s.Get("/metrics")
		return err
	})
	return ParseMetrics(s.t, text)
}

// AwaitMetric waits until Sum(name, labels...) is at least least.
func (s *Service) AwaitMetric(least float64, name string, labels ...string) {
	s.t.Helper()
	s.Await(func() error {
		if sum := s.Metrics().Sum(name, labels...); sum < least {
			return fmt.Errorf("%s%v is %v, want at least %v", name, labels, sum, least)
		}
		return nil
	})
}
