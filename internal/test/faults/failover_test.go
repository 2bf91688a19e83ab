package faults

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"rollrank/internal/test/testenv"
)

func TestSentinelPromotesAStaleReplica(t *testing.T) {
	t.Parallel()
	run := func(name string, failOver func(*deployment, *testenv.SentinelSet)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			set := testenv.Sentinel(t)
			d := deploy(t, withClock, onSentinel(set)).start(2)
			d.burst()
			d.awaitCaughtUp()
			equal(t, "role of the first master", set.Master.Info("role"), "master")
			failOver(d, set)
			set.AwaitMaster(set.Replica)
			d.settle()
			d.finish()
		})
	}
	for _, during := range phases {
		run(during.name, func(d *deployment, set *testenv.SentinelSet) {
			kept := d.interrupt(during)
			d.cutReplication(set.Master)
			lost := kept.next(d.provoker(during))
			set.Master.Kill()
			lost.release()
		})
	}
	run("and the old master wakes", func(d *deployment, set *testenv.SentinelSet) {
		kept := d.interrupt(inScoring)
		d.cutReplication(set.Master)
		lost := kept.next(d.burst)
		set.Master.Freeze()
		lost.release()
		set.AwaitMaster(set.Replica)
		set.Master.Thaw()
	})
	run("when idle", func(d *deployment, set *testenv.SentinelSet) {
		d.cutReplication(set.Master)
		must(d.t, d.trySend(100))
		d.awaitCaughtUp()
		set.Master.Kill()
		d.awaitRise(0, "rollrank_rewinds_total")
	})
}

func nodeAt(nodes []*testenv.RedisServer, address string) *testenv.RedisServer {
	return nodes[slices.IndexFunc(nodes, func(node *testenv.RedisServer) bool { return node.Addr == address })]
}

// One shard goes back by whole batches and a part of one, while the others do not.
func TestClusterPromotesAStaleReplica(t *testing.T) {
	t.Parallel()
	cluster := testenv.ClusterWithReplicas(t)
	d := deploy(t, onCluster(cluster)).start(2)
	d.burst()
	d.awaitCaughtUp()

	kept := d.interrupt(inScoring)
	master := nodeAt(d.servers, kept.server)
	d.cutReplication(master)
	kept.release()
	d.awaitCaughtUp()
	lost := d.proxy.setTrap(afterRedis, func(c *call) bool { return midScoring(c) && c.firstKey == kept.call.firstKey }).spring(d.burst)
	master.Kill()
	lost.release()

	// go-redis looks for a new master once a minute unless it is told otherwise.
	const soonerThanThat = 35 * time.Second
	testenv.EventuallyWithin(t, soonerThanThat, func() error {
		if d.metric("rollrank_rewinds_total") == 0 {
			return errors.New("no instance has found the new master")
		}
		return nil
	})
	d.awaitCaughtUp()
	testenv.Until(t, "status says that the boards are current", func() bool {
		return strings.Contains(testenv.Rollrank(t, "status", "--config", d.instances[0].Config).Stdout, "Current: yes")
	})
	d.add()

	master.Start()
	d.finish()
}

func TestOneMasterOfAClusterIsWiped(t *testing.T) {
	t.Parallel()
	d := deploy(t, onCluster(testenv.Cluster(t))).start(2)
	d.burst()
	d.settle()
	// The default namespace puts two of three shards on one master.
	says(t, d.command(0, "", "status").Stdout, "Note: the shards are spread unevenly")
	held := d.interrupt(inScoring)
	must(t, nodeAt(d.servers, held.server).Client.FlushAll(ctx).Err())
	held.release()
	d.awaitRise(0, "rollrank_rewinds_total")
	d.finish()
}

func TestClusterMigratesASlot(t *testing.T) {
	t.Parallel()
	cluster := testenv.Cluster(t)
	d := deploy(t, withClock, onCluster(cluster)).start(2)
	d.burst()
	for _, during := range []phase{betweenSteps, inScoring, inBuild} {
		held := d.interrupt(during)
		from := nodeAt(d.servers, held.server)
		to := cluster.Masters[(slices.Index(cluster.Masters, from)+1)%len(cluster.Masters)]
		slot := int(from.Client.ClusterKeySlot(ctx, held.call.firstKey).Val())
		moveKeys := func(count int) (moved int) {
			keys, err := from.Client.ClusterGetKeysInSlot(ctx, slot, count).Result()
			must(t, err)
			host, port, _ := strings.Cut(to.Addr, ":")
			for _, key := range keys {
				must(t, from.Client.Migrate(ctx, host, port, key, 0, testenv.Patience).Err())
			}
			return len(keys)
		}

		must(t, to.Client.Do(ctx, "CLUSTER", "SETSLOT", slot, "IMPORTING", from.NodeID()).Err())
		must(t, from.Client.Do(ctx, "CLUSTER", "SETSLOT", slot, "MIGRATING", to.NodeID()).Err())
		moveKeys(int(from.Client.ClusterCountKeysInSlot(ctx, slot).Val()) / 2)
		d.stall(held, "TRYAGAIN")
		redirects := d.proxy.count("ASK")
		testenv.Until(t, "the slot is empty", func() bool { return moveKeys(100) == 0 })
		d.proxy.await("ASK", redirects)
		for _, node := range slices.Concat([]*testenv.RedisServer{to}, cluster.Masters) {
			must(t, node.Client.Do(ctx, "CLUSTER", "SETSLOT", slot, "NODE", to.NodeID()).Err())
		}
		d.settle()
	}
	d.finish()
}
