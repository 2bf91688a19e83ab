package faults

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"rollrank/internal/test/testenv"
)

const (
	soakRate = 1000
	// faultsPerCheck lets faults hit while the service is still healing from those before.
	faultsPerCheck = 3
	mostPartitions = 12
	newPartition   = "an added partition"
)

func soakFaults(broker *testenv.Broker, random *rand.Rand) map[string]func(*deployment) {
	faults := map[string]func(*deployment){
		"an instance paused past its session": func(d *deployment) { pausePastSession(d, midScoring) },
		"scaling out and in":                  func(d *deployment) { scaleOutAndIn(d, 2) },
		"an aborted transaction":              abortTransaction,
		"SIGTERM in mid-scoring": func(d *deployment) {
			terminateInScoring(d)
			d.add()
		},
		"Redis frozen": func(d *deployment) {
			failures := d.metric("rollrank_redis_errors_total")
			d.redis.Freeze()
			d.awaitRise(failures, "rollrank_redis_errors_total")
			d.redis.Thaw()
		},
		"a broker restart": func(*deployment) {
			broker.Stop()
			broker.Start()
		},
		newPartition: func(d *deployment) { addPartitions(d, 1) },
		// A wipe takes as long to heal as the soak is old, so it comes less often and is waited for.
		wipe: func(d *deployment) {
			flushAll(d, phases[random.IntN(len(phases))])
			d.settle()
		},
	}
	for _, strike := range strikes {
		if strike.name == wipe {
			continue
		}
		for _, during := range phases {
			faults[strike.name+" "+during.name] = func(d *deployment) { strike.hit(d, during) }
		}
	}
	return faults
}

func TestSoak(t *testing.T) {
	setting := os.Getenv("SOAK_DURATION")
	if setting == "" {
		t.Skip("make soak runs this")
	}
	duration, err := time.ParseDuration(setting)
	must(t, err)
	broker := testenv.PrivateKafka(t, testenv.BrokerOptions{})
	d := deploy(t, withClock, onKafka(broker.KafkaClient)).start(2)
	random := rand.New(rand.NewPCG(seed, 0))
	faults, counts, total := soakFaults(broker, random), map[string]int{}, 0
	var deck []string

	stop := d.flow(soakRate)
	for began := time.Now(); time.Since(began) < duration; {
		for range faultsPerCheck {
			// Each fault comes once before any comes again.
			if len(deck) == 0 {
				if d.load.partitions[gifts] >= mostPartitions {
					delete(faults, newPartition)
				}
				deck = slices.Sorted(maps.Keys(faults))
				random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
			}
			name := deck[0]
			t.Logf("%8v  %s", time.Since(began).Round(time.Second), name)
			faults[name](d)
			deck, total = deck[1:], total+1
			counts[name]++
		}
		d.settle()
		t.Logf("%8v  exact; %s", time.Since(began).Round(time.Second), d.vitals())
	}
	stop()
	d.finish()
	d.noDeadLetters()

	t.Logf("FAULT_SEED=%d: exact after %d events and %d faults over %d simulated days", seed, d.sent, total, time.Duration(d.ahead.Load())/day)
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		t.Logf("%5d  %s", counts[name], name)
	}
}

// vitals is the events so far, and the memory in use.
func (d *deployment) vitals() string {
	const mebibyte = 1 << 20
	var resident []int
	for _, running := range d.instances {
		resident = append(resident, int(running.Metrics().Sum("process_resident_memory_bytes")/mebibyte))
	}
	used, err := strconv.ParseFloat(d.redis.Info("used_memory"), 64)
	must(d.t, err)
	d.sending.Lock()
	defer d.sending.Unlock()
	return fmt.Sprintf("%d events; instances %v MiB; Redis %.1f MiB", d.sent, resident, used/mebibyte)
}
