package faults

import (
	"syscall"
	"testing"
	"time"

	"rollrank/internal/test/testenv"
)

const steadyRate = 300

func TestKilledMembersPartitionsMove(t *testing.T) {
	t.Parallel()
	d := deploy(t).start(2)
	held := d.interrupt(inScoring)
	d.kill(d.caller(held))
	killed := time.Now()
	held.release()
	d.awaitBalance()
	t.Logf("the partitions moved after %v", time.Since(killed).Round(100*time.Millisecond))
	d.finish()
}

// pausePastSession wakes an instance, with a call of its batch in flight, after others have done its work.
func pausePastSession(d *deployment, at match) {
	d.t.Helper()
	held := d.proxy.setTrap(beforeRedis, at).spring(d.burst)
	sleeper := d.caller(held)
	sleeper.Freeze()
	held.letOthersPass()
	d.remove(sleeper)
	d.awaitBalance()
	d.burst()
	d.settle()

	says(d.t, held.sendCopy(), "rewound")
	held.release()
	sleeper.Thaw()
	d.instances = append(d.instances, sleeper)
	d.burst()
	d.awaitBalance()
}

func TestPausedInstanceWakes(t *testing.T) {
	t.Parallel()
	for name, at := range map[string]match{"first call": startsList, "middle call": midScoring, "last call": endsList} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := deploy(t).start(2)
			d.burst()
			d.awaitCaughtUp()
			pausePastSession(d, at)
			d.finish()
		})
	}
}

// scaleOutAndIn moves partitions away and back again.
func scaleOutAndIn(d *deployment, more int) {
	d.t.Helper()
	before := len(d.instances)
	d.start(more)
	for _, running := range d.instances {
		running.AwaitMetric(1, "rollrank_events_total", "outcome=applied")
	}
	d.stop(d.instances[before:]...)
	d.awaitBalance()
}

func TestScalingFromOneToFourAndBack(t *testing.T) {
	t.Parallel()
	d := deploy(t).start(1)
	stop := d.flow(steadyRate)
	scaleOutAndIn(d, 3)
	stop()
	d.finish()
}

// The first owner's call from before the partitions left arrives when they are back.
func TestPartitionMovesAwayAndBack(t *testing.T) {
	t.Parallel()
	d := deploy(t).start(1)
	stale := d.proxy.setTrap(beforeRedis, startsList).spring(d.burst)
	stale.release()
	stop := d.flow(steadyRate)
	scaleOutAndIn(d, 1)
	stop()
	d.awaitCaughtUp()
	says(t, stale.sendCopy(), "rewound")
	d.finish()
}

// A batch is waiting behind the one being written when the partitions move, and no traffic follows.
func TestNothingStaysPendingAfterARebalance(t *testing.T) {
	t.Parallel()
	d := deploy(t).start(1)
	held := d.interrupt(inScoring)
	d.burst()
	held.letOthersPass()
	d.proxy.refuse(callOf(dedupEvents))
	first := d.instances[0]
	all := first.partitions()
	d.add()
	testenv.Until(t, "partitions are being revoked", func() bool { return first.partitions() < all })
	d.proxy.refuse(nil)
	held.release()
	d.settle()
	d.awaitMetric(0, "rollrank_pending_age_seconds")
	d.finish()
}

func terminateInScoring(d *deployment) {
	d.t.Helper()
	held := d.interrupt(inScoring)
	leaver := d.caller(held)
	leaver.Signal(syscall.SIGTERM)
	testenv.Until(d.t, "the instance is draining", func() bool {
		_, err := leaver.Get("/readyz")
		return err != nil
	})
	held.release()
	equal(d.t, "exit status after SIGTERM", leaver.Wait(), 0)
	d.remove(leaver)
}

func TestSIGTERMDrainsCommitsAndLeaves(t *testing.T) {
	t.Parallel()
	d := deploy(t).start(1)
	terminateInScoring(d)

	groups, err := d.kafka.Admin.DescribeGroups(ctx, d.group)
	must(t, err)
	equal(t, "members left in the group", len(groups[d.group].Members), 0)
	var counted int64
	for _, partition := range d.offsets() {
		equal(t, "commit of "+partition.ID().String(), partition.Committed, partition.Position)
		counted += partition.Position
	}
	if counted == 0 {
		t.Fatal("the batch under way was not finished")
	}
	d.start(1).finish()
}

func TestSIGTERMWhileRedisIsDown(t *testing.T) {
	t.Parallel()
	d := deploy(t).start(1)
	held := d.interrupt(inScoring)
	d.redis.Stop()
	held.release()
	d.instances[0].AwaitLog("Redis did not take a write")
	d.stopAll()
	d.redis.Start()
	for _, partition := range d.offsets() {
		if partition.Committed > partition.Position {
			t.Fatalf("Kafka was told more than Redis holds: %+v", partition)
		}
	}
	d.start(1).finish()
}

func TestRebalanceWhileRedisIsDown(t *testing.T) {
	t.Parallel()
	d := deploy(t).start(3)
	held := d.interrupt(inScoring)
	d.redis.Stop()
	held.release()
	writer := d.caller(held)
	writer.AwaitLog("Redis did not take a write")
	d.burst()

	// The one that is killed has the group rebalance round two that are stuck in their batches.
	if victim := d.instances[0]; victim != writer {
		d.kill(victim)
	} else {
		d.kill(d.instances[1])
	}
	d.awaitBalance()
	d.redis.Start()
	d.finish()
	d.noDeadLetters()
}

func TestRepeatsAcrossRestartsAndARenamedGroup(t *testing.T) {
	t.Parallel()
	d := deploy(t).start(1)
	first := d.isolated(burstSize)
	d.send(first...)
	d.settle()

	d.stopAll()
	d.start(1)
	for _, repeat := range first {
		repeat.At, repeat.partition = d.load.date(d.now()), d.load.anyPartition(repeat.source)
		first = append(first, repeat)
	}
	d.send(first...)
	d.settle()
	d.awaitMetric(float64(len(first)), "rollrank_events_total", "outcome=duplicate")
	equal(t, "events applied", d.metric("rollrank_events_total", "outcome=applied"), 0)

	d.stopAll()
	d.group = d.kafka.Group()
	d.start(1).settle()
	equal(t, "events that the renamed group read again", d.metric("rollrank_events_total"), 0)
	d.finish()
}
