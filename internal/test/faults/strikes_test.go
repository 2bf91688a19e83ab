package faults

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"rollrank/internal/test/testenv"
)

// phase is work of several calls, which a fault interrupts.
type phase struct {
	name  string
	match match
	// daily work comes when a day has passed.
	daily bool
}

var (
	inScoring    = phase{name: "in mid-scoring", match: midScoring}
	betweenSteps = phase{name: "between dedup and scoring", match: callOf(dedupEvents)}
	inBuild      = phase{name: "during a window build", match: callOf(buildWindow), daily: true}
	phases       = []phase{
		betweenSteps, inScoring, inBuild,
		{name: "during a sweep", match: callOf(removeSets), daily: true},
		{name: "during a ledger rotation", match: callOf(forgetIDs), daily: true},
	}
)

func (d *deployment) provoker(during phase) func() {
	return func() {
		d.burst()
		if during.daily {
			d.letPass(day + time.Hour)
		}
	}
}

// interrupt holds the reply to a call of a phase.
func (d *deployment) interrupt(during phase) *trap {
	d.t.Helper()
	return d.proxy.setTrap(afterRedis, during.match).spring(d.provoker(during))
}

// strike is a fault that can hit any phase on a standalone Redis. It fails the test unless it is felt.
type strike struct {
	name string
	hit  func(*deployment, phase)
}

const wipe = "FLUSHALL"

var strikes = []strike{
	{"kill -9", killCaller},
	{"a lost reply", loseReply},
	{"a late copy", copyLate},
	{"SCRIPT FLUSH", flushScripts},
	{"an old snapshot", restoreSnapshot},
	{wipe, flushAll},
	{"out of memory", fillMemory},
	{"a key of the wrong type", mistypeKey},
	{"volatile-lru evicting", evictOthers},
}

func killCaller(d *deployment, during phase) {
	held := d.interrupt(during)
	d.kill(d.caller(held))
	held.release()
	d.add()
}

// loseReply tries again if it hit a call that an earlier fault had made its sender give up on.
func loseReply(d *deployment, during phase) {
	testenv.Until(d.t, "an instance misses a reply", func() bool {
		held := d.interrupt(during)
		failures := d.metric("rollrank_redis_errors_total")
		held.dropConnection()
		d.settle()
		return d.metric("rollrank_redis_errors_total") > failures
	})
}

// copyLate repeats a call at once, after its successor, and when all the work is over.
func copyLate(d *deployment, during phase) {
	first := d.interrupt(during)
	first.sendCopy()
	second := first.next(d.provoker(during))
	first.sendCopy()
	second.release()
	d.settle()
	first.sendCopy()
	second.sendCopy()
}

func flushScripts(d *deployment, during phase) {
	held := d.interrupt(during)
	misses := d.proxy.count("NOSCRIPT")
	must(d.t, d.client.ScriptFlush(ctx).Err())
	held.release()
	d.proxy.await("NOSCRIPT", misses)
}

// restoreSnapshot loses a call that its sender is then told has run.
func restoreSnapshot(d *deployment, during phase) {
	kept := d.interrupt(during)
	snapshot := d.redis.Snapshot()
	lost := kept.next(d.provoker(during))
	d.redis.Restore(snapshot)
	lost.release()
}

func flushAll(d *deployment, during phase) {
	held := d.interrupt(during)
	rewinds := d.metric("rollrank_rewinds_total")
	must(d.t, d.client.FlushAll(ctx).Err())
	held.release()
	d.awaitRise(rewinds, "rollrank_rewinds_total")
}

const ballastBytes = 32 << 20

// addBallast dwarfs the buffers that come and go in Redis's memory.
func (d *deployment) addBallast() {
	must(d.t, d.client.SetRange(ctx, "ballast", ballastBytes, "!").Err())
}

// limitMemory sets maxmemory some way from what is in use, and returns how to lift it.
func (d *deployment) limitMemory(room int, policy string) (lift func()) {
	used, err := strconv.Atoi(d.redis.Info("used_memory"))
	must(d.t, err)
	must(d.t, d.client.ConfigSet(ctx, "maxmemory-policy", policy).Err())
	must(d.t, d.client.ConfigSet(ctx, "maxmemory", strconv.Itoa(used+room)).Err())
	return func() { must(d.t, d.client.ConfigSet(ctx, "maxmemory", "0").Err()) }
}

func fillMemory(d *deployment, during phase) {
	held := d.interrupt(during)
	d.addBallast()
	defer d.limitMemory(-ballastBytes/2, "noeviction")()
	d.stall(held, "OOM")
	must(d.t, d.client.Del(ctx, "ballast").Err())
	d.awaitProgress()
}

// mistypeKey takes the newest window of an incremental board, which both writers and the builder write.
func mistypeKey(d *deployment, during phase) {
	held := d.interrupt(during)
	key := d.key(regulars, d.now().Add(day))
	_, err := d.client.TxPipelined(ctx, func(tx redis.Pipeliner) error {
		tx.Copy(ctx, key, "aside", 0, false)
		tx.Set(ctx, key, "text", 0)
		return nil
	})
	must(d.t, err)
	d.stall(held, "WRONGTYPE")
	d.awaitLog(key)
	_, err = d.client.TxPipelined(ctx, func(tx redis.Pipeliner) error {
		tx.Del(ctx, key)
		tx.Copy(ctx, "aside", key, 0, false)
		tx.Del(ctx, "aside")
		return nil
	})
	must(d.t, err)
}

// stall lets work go on until Redis has refused it several times.
func (d *deployment) stall(held *trap, refusal string) {
	d.t.Helper()
	before := d.proxy.count(refusal)
	held.release()
	d.burst()
	d.proxy.await(refusal, before+5)
}

func (d *deployment) awaitProgress() {
	d.t.Helper()
	before := d.proxy.count(string(dedupEvents))
	d.burst()
	d.proxy.await(string(dedupEvents), before)
}

// evictOthers keeps Redis at its limit with a cache's keys, until the interrupted work is over.
func evictOthers(d *deployment, during phase) {
	held := d.interrupt(during)
	defer d.limitMemory(ballastBytes, "volatile-lru")()
	const entryBytes = 256 << 10
	entry, entries := strings.Repeat("!", entryBytes), 0
	evict := func() {
		evicted := d.redis.Info("evicted_keys")
		for d.redis.Info("evicted_keys") == evicted {
			entries++
			must(d.t, d.client.Set(ctx, fmt.Sprint("cache:", entries), entry, time.Hour).Err())
		}
	}
	evict()
	held.release()
	for range 3 {
		d.awaitProgress()
		evict()
	}
	d.settle()
	for i := range entries {
		must(d.t, d.client.Del(ctx, fmt.Sprint("cache:", i+1)).Err())
	}
}

// cutReplication leaves a master's replica with what it has now.
func (d *deployment) cutReplication(master *testenv.RedisServer) {
	d.t.Helper()
	// WAIT is for the writes of its own connection, and so for all before them.
	conn := master.Client.Conn()
	defer conn.Close()
	must(d.t, conn.Publish(ctx, "mark", "").Err())
	equal(d.t, "replicas in step", conn.Wait(ctx, 1, 0).Val(), 1)
	must(d.t, conn.ACLSetUser(ctx, "default", "-psync", "-sync").Err())
	must(d.t, conn.ClientKillByFilter(ctx, "TYPE", "replica").Err())
}
