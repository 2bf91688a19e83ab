package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"rollrank/internal/test/testenv"
)

const (
	latencyRate = 10_000
	// Every so many events one is a probe: the only gift of a new member.
	probeEvery = 20
	// Only the oldest probes are looked for, or watching would slow a consumer that is behind.
	mostWatched = 64
	// The ledger is measured over this many dedup windows, less the first.
	ledgerWindows = 4
)

// startLive has the consumer count a first few gifts, so that what follows
// finds it in its group. It returns the topic, all the gifts, and those to come.
func (r *run) startLive() (topic string, gifts, rest []gift) {
	topic, gifts = r.kafka.Topic(partitions), r.workload.traffic.generate(r.began)
	warmUp := min(1000, len(gifts)/10)
	r.start(topic)
	r.stream(topic, gifts[:warmUp], latencyRate, func(*gift) {})
	r.awaitCommitted(topic)
	return topic, gifts, gifts[warmUp:]
}

// stream produces gifts at a steady rate, each dated as it leaves. It returns
// the rate that it reached.
func (r *run) stream(topic string, gifts []gift, perSecond float64, leaving func(*gift)) float64 {
	var failure error
	begin := time.Now()
	for i := range gifts {
		time.Sleep(time.Until(begin.Add(time.Duration(float64(i) / perSecond * float64(time.Second)))))
		testenv.Must(r.t, r.ctx.Err())
		gifts[i].millis = time.Now().UnixMilli()
		leaving(&gifts[i])
		// The client runs these one at a time, and before Flush returns.
		r.kafka.Client.Produce(r.ctx, r.workload.traffic.record(topic, &gifts[i]), func(_ *kgo.Record, err error) {
			if err != nil {
				failure = err
			}
		})
	}
	testenv.Must(r.t, r.kafka.Client.Flush(r.ctx))
	testenv.Must(r.t, failure)
	return float64(len(gifts)) / time.Since(begin).Seconds()
}

func (r *run) finishLive(topic string, gifts []gift) (peakRSS float64) {
	r.awaitCommitted(topic)
	peakRSS, _ = r.stop()
	r.check(r.expect(r.workload, gifts))
	return peakRSS
}

type probe struct {
	member string
	sent   time.Time
}

// latency measures from handing a record to the producer until a reader sees it.
func (r *run) latency() result {
	topic, gifts, rest := r.startLive()
	firstProbe, probes := int32(r.workload.traffic.members), 0
	for i := 0; i < len(rest); i += probeEvery {
		rest[i].anchor = firstProbe + int32(i)
		probes++
	}
	defer pauseCollector()()
	ctx, cancel := context.WithTimeout(r.ctx, time.Duration(len(rest)/latencyRate)*time.Second+testenv.Patience)
	defer cancel()
	sent := make(chan probe, probes)
	var watcher errgroup.Group
	var delays []time.Duration
	watcher.Go(func() (err error) {
		delays, err = r.watch(ctx, sent, probes)
		return err
	})
	r.resetPeakRSS()
	meter := r.store.meterCPU(r.t)
	reached := r.stream(topic, rest, latencyRate, func(g *gift) {
		if g.anchor >= firstProbe {
			sent <- probe{member: g.anchorID(), sent: time.Now()}
		}
	})
	testenv.Must(r.t, watcher.Wait())
	redisCPU := meter()[0]
	peakRSS := r.finishLive(topic, gifts)
	p99 := percentile(delays, 99)
	summary := fmt.Sprintf("p50 %s, p99 %s, at %s events/s; Redis CPU %.2f s; peak RSS %.0f MiB",
		milliseconds(percentile(delays, 50)), milliseconds(p99), thousands(reached), redisCPU, peakRSS/mebibyte)
	return result{figure: p99.Seconds(), summary: summary}
}

// watch looks for the outstanding probes every millisecond, which adds up to that much to each delay.
func (r *run) watch(ctx context.Context, sent <-chan probe, probes int) (delays []time.Duration, err error) {
	var waiting []probe
	for ticks := time.Tick(time.Millisecond); len(delays) < probes; <-ticks {
		for len(sent) > 0 {
			waiting = append(waiting, <-sent)
		}
		if ctx.Err() != nil {
			return nil, fmt.Errorf("%d probes never showed: %w", probes-len(delays), ctx.Err())
		}
		if len(waiting) == 0 {
			continue
		}
		members := make([]string, min(len(waiting), mostWatched))
		for i := range members {
			members[i] = waiting[i].member
		}
		scores, err := r.store.client.ZMScore(ctx, r.todayKey(), members...).Result()
		if err != nil {
			return nil, err
		}
		for i, score := range slices.Backward(scores) {
			if score > 0 {
				delays = append(delays, time.Since(waiting[i].sent))
				waiting = slices.Delete(waiting, i, i+1)
			}
		}
	}
	return delays, nil
}

// ledgerMemory spreads the events over several dedup windows. It divides the
// peak growth of Redis's memory by the IDs that one window holds.
func (r *run) ledgerMemory() result {
	topic, gifts, rest := r.startLive()
	// Clients' buffers are no part of the ledger.
	dataBytes := func() float64 {
		return r.store.info(r.t, "used_memory")[0] - r.store.info(r.t, "mem_clients_normal")[0]
	}
	idle, peak := dataBytes(), 0.0
	perSecond := float64(len(rest)) / (ledgerWindows * r.dedupWindow.Seconds())
	nextSample := time.Now().Add(r.dedupWindow)
	reached := r.stream(topic, rest, perSecond, func(*gift) {
		if time.Now().After(nextSample) {
			peak, nextSample = max(peak, dataBytes()), time.Now().Add(100*time.Millisecond)
		}
	})
	perWindow := reached * r.dedupWindow.Seconds()
	r.finishLive(topic, gifts)
	perID := (peak - idle) / perWindow
	return result{figure: perID, summary: fmt.Sprintf("%.1f bytes, with %s IDs in a window of %v", perID, thousands(perWindow), r.dedupWindow)}
}
