package engine

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"rollrank/internal/test/testenv"
	"rollrank/ranking"
)

func redisSeconds(server *testenv.RedisServer) (seconds float64) {
	for _, field := range []string{"used_cpu_user", "used_cpu_sys"} {
		used, _ := strconv.ParseFloat(server.Info(field), 64)
		seconds += used
	}
	return seconds
}

// fill scores together some events numbered from first, dated now, for the rig's first board.
func (r *rig) fill(b *testing.B, first, count int, member func(event int) int) {
	writer := r.own(r.store)
	for i := first; i < first+count; i++ {
		testenv.Must(b, writer.add(b.Context(), &ranking.Event{
			ID: ranking.FingerprintOf(strconv.AppendInt(nil, int64(i), 10)), Micros: r.now.Load().UnixMicro(),
			Entries: []ranking.Entry{{Member: strconv.AppendInt(nil, int64(1e6+member(i)), 10), Amount: int64(1 + i*7919%1000)}},
		}))
	}
	testenv.Must(b, writer.count(b.Context(), nil))
}

// BenchmarkWrite is Redis's CPU for each event of two million, Zipf over 100,000 members.
func BenchmarkWrite(b *testing.B) {
	for _, window := range []struct {
		length   string
		strategy ranking.Strategy
	}{{"7d", ranking.StrategyFanout}, {"7d", ranking.StrategyIncremental}, {"30d", ranking.StrategyIncremental}, {"365d", ranking.StrategyIncremental}} {
		b.Run(window.length+"/"+string(window.strategy), func(b *testing.B) {
			const batches, width = 2, 1_000_000
			board := plainBoard("g", window.length)
			board.Strategy = window.strategy
			var used float64
			for b.Loop() {
				server := testenv.Redis(b)
				r, zipf := newRig(b, server, board), rand.NewZipf(rand.New(rand.NewPCG(1, 1)), 1.0001, 1, 99_999)
				for batch := range batches {
					r.fill(b, batch*width, width, func(int) int { return int(zipf.Uint64()) })
				}
				used += redisSeconds(server)
			}
			b.ReportMetric(used*1e6/float64(b.N*batches*width), "redis-µs/event")
		})
	}
}

// whileReading reports how long another client waits for ZMSCORE during work.
func whileReading(b *testing.B, server *testenv.RedisServer, work func()) {
	done, waits := make(chan struct{}), make(chan []time.Duration)
	go func() {
		var taken []time.Duration
		for {
			began := time.Now()
			server.Client.ZMScore(b.Context(), "g:20231225", "1000001", "1000002")
			taken = append(taken, time.Since(began))
			select {
			case <-done:
				waits <- taken
				return
			case <-time.After(time.Millisecond):
			}
		}
	}()
	work()
	close(done)
	taken := <-waits
	slices.Sort(taken)
	b.ReportMetric(taken[len(taken)*99/100].Seconds()*1000, "reader-p99-ms")
	b.ReportMetric(taken[len(taken)-1].Seconds()*1000, "reader-max-ms")
}

// BenchmarkBuild builds one window of a million members, a tenth of whom have events in the day that leaves it.
func BenchmarkBuild(b *testing.B) {
	const members = 1_000_000
	for _, days := range []int{30, 365} {
		b.Run(fmt.Sprint(days, "d"), func(b *testing.B) {
			for range b.N {
				b.StopTimer()
				server := testenv.Redis(b)
				r := newRig(b, server, plainBoard("g", fmt.Sprint(days, "d")))
				r.fill(b, 0, members, func(event int) int { return event })
				r.wait(-time.Duration(days-2) * oneDay)
				r.fill(b, members, members/10, func(event int) int { return event % members })
				r.wait(time.Duration(days-1) * oneDay)
				b.StartTimer()
				whileReading(b, server, r.upkeep)
				if built := server.Client.ZCard(b.Context(), "g:20231227").Val(); built != members {
					b.Fatalf("the window has %d members", built)
				}
			}
		})
	}
}

// BenchmarkScopes builds a window of each of 100,000 scopes, and sweeps them all.
func BenchmarkScopes(b *testing.B) {
	for range b.N {
		b.StopTimer()
		server, board := testenv.Redis(b), plainBoard("g", "30d")
		board.Scoped, board.Keep = true, 0
		r := newRig(b, server, board)
		events := r.crowd("e", 300_000)
		for i := range events {
			events[i].Entries[0].Scope = strconv.Itoa(i % 100_000)
		}
		r.count(events...)
		r.wait(oneDay)
		b.StartTimer()
		whileReading(b, server, r.upkeep)
		b.StopTimer()
		r.check()
	}
}

// BenchmarkMigration moves two million IDs from format 1.
func BenchmarkMigration(b *testing.B) {
	const ids = 2_000_000
	for range b.N {
		b.StopTimer()
		server := testenv.Redis(b)
		r, buckets := newRig(b, server, plainBoard("g", "7d")), map[string]string{}
		for i := range ids {
			addInFormat1(buckets, ranking.FingerprintOf(strconv.AppendInt(nil, int64(i), 10)), 0)
		}
		testenv.Must(b, server.Client.HSet(b.Context(), "rollrank:ids:a", buckets).Err())
		testenv.Must(b, server.Client.HSet(b.Context(), "rollrank:state", "format", "1").Err())
		b.StartTimer()
		whileReading(b, server, func() { testenv.Must(b, r.restart()) })
		r.wantIDs(ids)
	}
}
