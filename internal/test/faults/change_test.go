package faults

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

func TestRollingDeployAddsABoard(t *testing.T) {
	t.Parallel()
	d := deploy(t).start(2)
	old := d.instances
	d.burst()
	d.settle()
	d.load.stopRepeating()

	// An old instance is about to write gifts that came before the board did.
	d.boards = append(slices.Clone(usualBoards), newcomer)
	held := d.proxy.setTrap(beforeRedis, startsList)
	d.send(d.drawFor(firstPartition)...)
	held.spring(func() {}).letOthersPass()
	d.proxy.refuse(callOf(dedupEvents))
	addedAt := time.Now()
	d.add()
	d.proxy.refuse(nil)
	held.release()
	d.burst()
	for _, standing := range old {
		standing.AwaitMetric(1, "rollrank_standby")
		standing.AwaitLog(`lists board \"newcomer\" and this configuration lacks it`)
	}
	d.settle()
	equal(t, "instances in the group", d.status(0).Instances, 1)
	if added := d.status(0).Boards[len(usualBoards)]; added.CompleteFrom.Before(addedAt.Add(-time.Second)) || added.Complete {
		t.Fatalf("%+v claims to be complete from before %v", added, addedAt)
	}

	stop := d.flow(steadyRate)
	d.stop(old[0])
	d.add()
	d.stop(old[1])
	d.awaitBalance()
	stop()
	d.finish()
}

func TestRollbackToBeforeABoardWasAddedOrDropped(t *testing.T) {
	t.Parallel()
	d := deploy(t).start(1)
	d.send(d.isolated(burstSize)...)
	d.settle()
	without := d.redis.Snapshot()
	d.stopAll()
	d.boards = append(slices.Clone(usualBoards), newcomer)
	d.start(1).burst()
	d.settle()
	with := d.redis.Snapshot()
	d.redis.Restore(without)
	d.settle()

	d.stopAll()
	d.command(0, "", "drop", newcomer.Name, "--yes")
	d.boards = usualBoards
	d.start(1).burst()
	d.settle()
	d.redis.Restore(with)
	d.awaitMetric(1, "rollrank_standby")
	says(t, d.command(1, "", "status").Stdout, "rollrank drop newcomer")
	d.command(0, "", "drop", newcomer.Name, "--yes")
	d.finish()
}

func TestChangedMeaningIsRefused(t *testing.T) {
	t.Parallel()
	d := deploy(t).start(1)
	d.burst()
	for setting, change := range map[string]func(*board){
		"window: 7d in Redis, 6d here":      func(b *board) { b.Window = "6d" },
		"op: sum in Redis, max here":        func(b *board) { b.Op = "max" },
		"ties: member in Redis, first here": func(b *board) { b.Ties = "first" },
		"scope: none in Redis, set here":    func(b *board) { b.scope = "room" },
	} {
		d.boards = slices.Clone(usualBoards)
		change(&d.boards[0])
		d.refusesToStart(setting, "rollrank drop streamers")
	}
	d.boards = usualBoards
	zone := d.zone
	d.zone = time.UTC
	d.refusesToStart("timezone: Asia/Shanghai in Redis, UTC here")
	d.zone = zone
	equal(t, "instances standing by", d.metric("rollrank_standby"), 0)
	d.finish()
}

func TestSecondDeployment(t *testing.T) {
	t.Parallel()
	d := deploy(t).start(1)
	d.burst()
	d.settle()
	group := d.group

	d.redisSettings = ", namespace: other"
	d.refusesToStart("is in use by the deployment", "kafka.group")
	d.group = d.kafka.Group()
	d.refusesToStart("exists with no state for it")
	d.redisSettings, d.boards = "", []board{newcomer, streaks}
	d.refusesToStart("this configuration lacks it", "its own redis.namespace")
	equal(t, "instances standing by", d.metric("rollrank_standby"), 0)

	// With the same boards it is only a renamed group, and both write every partition.
	d.boards = usualBoards
	rival := d.add()
	rival.AwaitMetric(6, "rollrank_assigned_partitions")
	stop := d.flow(steadyRate)
	d.awaitRise(10, "rollrank_rewinds_total")
	stop()
	d.settle()
	d.group = group
	d.finish()
}

// consumeByHand does what the consumer that rollrank replaces does.
func (d *deployment) consumeByHand(drawn []gift) {
	d.t.Helper()
	d.produce(drawn...)
	pipe := d.client.Pipeline()
	for _, g := range drawn {
		if !d.model.Add(eventOf(g, d.boards)) {
			continue
		}
		for later := range 7 {
			key := d.key(streamers, time.UnixMilli(g.At).In(d.zone).AddDate(0, 0, later))
			pipe.ZIncrBy(ctx, key, float64(g.Value), g.Anchor)
			pipe.Expire(ctx, key, 8*day)
		}
	}
	_, err := pipe.Exec(ctx)
	must(d.t, err)
	var offsets kadm.Offsets
	for partition, end := range d.kafka.Ends(d.topics[gifts]) {
		offsets.AddOffset(d.topics[gifts], partition, end, -1)
	}
	must(d.t, d.kafka.Admin.CommitAllOffsets(ctx, d.group, offsets))
}

func TestTakeoverAndARollbackToBeforeIt(t *testing.T) {
	t.Parallel()
	d := deploy(t, withBoards(streamers))
	d.consumeByHand(d.isolated(burstSize))
	before := d.redis.Snapshot()
	d.burst()

	d.refusesToStart("kafka.start: committed")
	d.kafkaSettings, d.boards = ", start: committed", []board{streamers, gifters}
	d.refusesToStart("gifters", "ties: member")
	d.boards = []board{streamers}
	d.start(2).settle()
	equal(t, "TTL of an adopted key", d.client.TTL(ctx, d.key(streamers, d.now())).Val(), -1)
	refusal := d.command(2, "", "offsets", "--to", "earliest").Stderr
	says(t, refusal, "count them twice")
	equal(t, "a plan is shown before the refusal", strings.Contains(refusal, "moves from"), false)

	held := d.interrupt(phase{match: callOf(dedupEvents)})
	d.redis.Restore(before)
	held.release()
	d.settle()

	// The takeover is remembered once the setting is gone, too.
	d.stopAll()
	d.redis.Restore(before)
	d.kafkaSettings = ""
	d.start(1).finish()
}
