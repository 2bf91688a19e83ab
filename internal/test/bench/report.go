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

	readerP99, readerMax time.Duration
	// These have a value for each master. The CPU is in seconds.
	redisCPU, redisMemory []float64
	peakRSS               float64
	cpu                   time.Duration
}

const mebibyte = 1 << 20

const (
	drainHeader = `
| Workload | Consumer | Events/s | rollrank's lead | Reader p99 | Reader max | Redis µs/event | Redis memory (MiB) | Peak RSS (MiB) | CPU (s) |
|---|---|--:|--:|--:|--:|--:|--:|--:|--:|`
	liveHeader = `
| Workload | Consumer | Result |
|---|---|---|`
)

func (k kind) live() bool { return k == latencyKind || k == ledgerKind }

func (k kind) header() string {
	if k.live() {
		return liveHeader
	}
	return drainHeader
}

// rows are a workload's lines of the table, one for each consumer that can run it.
func (b *bench) rows(w workload) string {
	var rows strings.Builder
	about := w.about
	for _, c := range b.consumers {
		if c.canRun(w) {
			fmt.Fprintf(&rows, "| %s | %s | %s |\n", about, c.name, b.cells(w, c))
			about = ""
		}
	}
	return rows.String()
}

func (b *bench) cells(w workload, c consumer) string {
	r, ok := b.results[entry{w.name, c}]
	switch {
	case !ok:
		return "failed"
	case w.kind.live():
		return r.summary
	}
	rate, lead := thousands(r.figure), ""
	if whole, ok := b.results[entry{w.shareOf, c}]; ok {
		rate += fmt.Sprintf(" (%.1f%% of `%s`)", 100*r.figure/whole.figure, w.shareOf)
	}
	if ours, ok := b.results[entry{w.name, b.consumers[0]}]; ok && c != b.consumers[0] {
		lead = fmt.Sprintf("%.2f×", ours.figure/r.figure)
	}
	return fmt.Sprintf("%s | %s | %s | %s | %s | %s | %.0f | %.1f", rate, lead, milliseconds(r.readerP99), milliseconds(r.readerMax),
		perMaster("%.2f", r.redisCPU, float64(w.traffic.events)/1e6), perMaster("%.0f", r.redisMemory, mebibyte), r.peakRSS/mebibyte, r.cpu.Seconds())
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
