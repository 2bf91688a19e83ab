package main

import (
	"fmt"
	"strings"
	"time"
)

// result is what one run measured.
type result struct {
	// figure is events a second for a drain, and for the other kinds a cost.
	figure float64
	// summary stands for the fields below, on a live workload.
	summary string

	readerP99 time.Duration
	// These have a value for each master.
	redisCPU, redisMemory []float64
	peakRSS               float64
	cpu                   time.Duration
}

const mebibyte = 1 << 20

const (
	drainHeader = `
| Workload | Consumer | Events/s | Ratio | Reader p99 | Redis CPU (s) | Redis memory (MiB) | Peak RSS (MiB) | CPU (s) |
|---|---|--:|--:|--:|--:|--:|--:|--:|`
	liveHeader = `
| Workload | rollrank | Baseline |
|---|---|---|`
)

func (k kind) header() string {
	if k == drainKind {
		return drainHeader
	}
	return liveHeader
}

// rows are a workload's lines of the table. Without a baseline, theirs is zero.
func (w workload) rows(ours, theirs result) string {
	switch {
	case w.kind != drainKind:
		return fmt.Sprintf("| %s | %s | %s |\n", w.about, ours.summary, theirs.summary)
	case theirs.figure == 0:
		return ours.row(w.about, product, "")
	default:
		return ours.row(w.about, product, fmt.Sprintf("%.1f×", ours.figure/theirs.figure)) + theirs.row("", baseline, "")
	}
}

func (r result) row(about string, c consumer, ratio string) string {
	return fmt.Sprintf("| %s | %s | %s | %s | %s | %s | %s | %.0f | %.1f |\n", about, c, thousands(r.figure), ratio,
		milliseconds(r.readerP99), perMaster("%.1f", r.redisCPU, 1), perMaster("%.0f", r.redisMemory, mebibyte), r.peakRSS/mebibyte, r.cpu.Seconds())
}

func perMaster(layout string, values []float64, unit float64) string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = fmt.Sprintf(layout, value/unit)
	}
	return strings.Join(texts, " / ")
}

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }

func thousands(number float64) string {
	text := fmt.Sprintf("%.0f", number)
	for cut := len(text) - 3; cut > 0; cut -= 3 {
		text = text[:cut] + "," + text[cut:]
	}
	return text
}
