package faults

import (
	"maps"
	"testing"
	"time"

	"rollrank/internal/test/testenv"
)

func TestStrikes(t *testing.T) {
	t.Parallel()
	for _, strike := range strikes {
		for _, during := range phases {
			t.Run(strike.name+" "+during.name, func(t *testing.T) {
				t.Parallel()
				d := deploy(t, withClock).start(2)
				d.burst()
				d.awaitCaughtUp()
				strike.hit(d, during)
				d.finish()
				d.noDeadLetters()
			})
		}
	}
}

// The writer learns of the loss from nothing but the positions that its next call names.
func TestOldSnapshotBetweenBatches(t *testing.T) {
	t.Parallel()
	d := deploy(t).start(1)
	d.burst()
	d.settle()
	snapshot := d.redis.Snapshot()
	d.burst()
	d.settle()

	held := d.proxy.setTrap(beforeRedis, startsList).spring(d.burst)
	d.redis.Restore(snapshot)
	held.dropConnection()
	d.finish()
}

func TestRollbackWithoutTraffic(t *testing.T) {
	t.Parallel()
	for name, rollBack := range map[string]func(*deployment, testenv.Snapshot){
		"an old snapshot": func(d *deployment, old testenv.Snapshot) { d.redis.Restore(old) },
		"FLUSHALL":        func(d *deployment, _ testenv.Snapshot) { must(d.t, d.client.FlushAll(ctx).Err()) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := deploy(t).start(2)
			d.burst()
			d.settle()
			old := d.redis.Snapshot()
			d.burst()
			d.settle()
			rewinds := d.metric("rollrank_rewinds_total")
			rollBack(d, old)
			rolledBack := time.Now()
			d.awaitRise(rewinds, "rollrank_rewinds_total")
			t.Logf("noticed after %v", time.Since(rolledBack).Round(100*time.Millisecond))
			d.settle()

			d.stopAll()
			rollBack(d, old)
			d.start(1).settle()
			d.finish()
		})
	}
}

func TestFrozenRedisHoldsBackCommits(t *testing.T) {
	t.Parallel()
	d := deploy(t).start(2)
	d.burst()
	d.settle()
	before := d.kafka.Committed(d.group, d.topics[gifts])

	d.redis.Freeze()
	d.burst()
	waiting := before.Behind(d.kafka.Ends(d.topics[gifts]))
	for _, running := range d.instances {
		running.AwaitLog("Redis did not take a write")
		_, err := running.Get("/healthz")
		must(t, err)
	}
	d.awaitMetric(float64(waiting), "rollrank_lag_records", "topic="+d.topics[gifts])
	if committed := d.kafka.Committed(d.group, d.topics[gifts]); !maps.Equal(committed, before) {
		t.Fatalf("the commits went from %v to %v", before, committed)
	}
	d.redis.Thaw()
	d.finish()
	d.noDeadLetters()
}

func TestStartWaitsForRedis(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	d.burst()
	d.redis.Kill()
	early := d.launch()
	early.AwaitLog("waiting to start")
	if _, err := early.Get("/readyz"); err == nil {
		t.Fatal("ready without Redis")
	}
	d.redis.Start()
	d.instances = append(d.instances, early)
	d.finish()
}

func TestEvictionTurnedOnUnderARunningInstance(t *testing.T) {
	t.Parallel()
	d := deploy(t).start(1)
	d.burst()
	d.settle()
	lift := d.limitMemory(ballastBytes, "allkeys-lru")
	d.awaitMetric(1, "rollrank_standby")
	d.awaitLog("allkeys-lru")
	d.burst()
	lift()
	d.awaitMetric(0, "rollrank_standby")
	d.finish()
}

func TestAnothersKeyIsNotCountedOn(t *testing.T) {
	t.Parallel()
	d := deploy(t).start(1)
	stray := d.key(allTime, d.now())
	must(t, d.client.ZIncrBy(ctx, stray, 5, "a1").Err())
	d.burst()
	d.instances[0].AwaitLog(stray + " was not written by rollrank")
	equal(t, "members of the stray key", d.client.ZCard(ctx, stray).Val(), 1)
	must(t, d.client.Del(ctx, stray).Err())
	d.finish()
}

func TestStartRefusesAnUnsafeRedis(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	d.burst()

	lift := d.limitMemory(ballastBytes, "allkeys-lru")
	d.refusesToStart("allkeys-lru", "noeviction")
	lift()

	stray := d.key(streamers, d.now())
	must(t, d.client.ZIncrBy(ctx, stray, 5, "a1").Err())
	d.refusesToStart(stray, "kafka.start: committed")
	equal(t, "keys after two refused starts", d.client.DBSize(ctx).Val(), 1)

	must(t, d.client.Del(ctx, stray).Err())
	d.start(1).finish()
}
