package main

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"rollrank/internal/test/testenv"
)

// drain times a consumer from its start until it has committed the whole backlog.
func (r *run) drain() result {
	w := r.workload
	var topics []string
	var series [][]gift
	if w.before.events > 0 {
		before := r.backlog(r.t, w.before)
		topics, series = append(topics, before.topic), append(series, before.gifts)
		r.start(topics...)
		r.awaitCommitted(before.topic)
		r.stop()
	}
	timed := r.backlog(r.t, w.traffic)
	topics, series = append(topics, timed.topic), append(series, timed.gifts)

	measured := r.timeDrain(func() { r.start(topics...) }, func() { r.awaitCommitted(timed.topic) }, func() time.Duration { return 0 })
	r.check(r.expect(w, series...))
	return measured
}

// timeDrain runs the clock over begin and await, and stops the consumer. It adds
// the result of overtime, whose own load on Redis is not measured.
func (r *run) timeDrain(begin, await func(), overtime func() time.Duration) (measured result) {
	resumeCollector := sync.OnceFunc(pauseCollector())
	defer resumeCollector()
	redisCPU, cpuBefore := r.store.meterCPU(r.t), r.cpuSoFar()
	reading, stopReading := context.WithCancel(r.ctx)
	defer stopReading()
	var reader errgroup.Group
	var waits []time.Duration
	reader.Go(func() (err error) {
		waits, err = r.read(reading)
		return err
	})

	began := time.Now()
	begin()
	saveProfile := r.startProfile()
	await()
	elapsed := time.Since(began)

	stopReading()
	testenv.Must(r.t, reader.Wait())
	measured.readerP99, measured.readerMax = percentile(waits, 99), percentile(waits, 100)
	measured.redisCPU, measured.redisMemory = redisCPU(), r.store.info(r.t, "used_memory")
	resumeCollector()
	measured.figure = float64(r.workload.traffic.events) / (elapsed + overtime()).Seconds()
	saveProfile()
	measured.peakRSS, measured.cpu = r.stop()
	measured.cpu -= cpuBefore
	return measured
}

// todayKey is the streamers' board of the day on which the events are dated.
func (r *run) todayKey() string {
	board := r.streamers(r.workload)
	return r.store.key(board.Name + ":" + board.Label(r.began))
}

// read asks for ten members' scores at a steady pace, and returns the waits.
func (r *run) read(ctx context.Context) (waits []time.Duration, err error) {
	const interval = 5 * time.Millisecond
	var members []string
	for rank := range int32(10) {
		members = append(members, (&gift{anchor: rank * rank * rank}).anchorID())
	}
	key := r.todayKey()
	for ticks := time.Tick(interval); ctx.Err() == nil; <-ticks {
		sent := time.Now()
		if err := r.store.client.ZMScore(r.ctx, key, members...).Err(); err != nil {
			return nil, err
		}
		// A long wait also stands for the requests that fell due during it.
		for wait := time.Since(sent); wait > 0; wait -= interval {
			waits = append(waits, wait)
		}
	}
	return waits, nil
}

func percentile(samples []time.Duration, percent float64) time.Duration {
	slices.Sort(samples)
	return samples[int(math.Ceil(percent/100*float64(len(samples))))-1]
}
