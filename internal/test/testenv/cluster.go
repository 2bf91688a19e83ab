package testenv

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

const (
	clusterMasters = 3
	clusterSlots   = 16384
)

// RedisCluster is three masters with a third of the slots each. Masters and
// Replicas keep their names after a failover.
type RedisCluster struct {
	// Replicas[i] follows Masters[i].
	Masters, Replicas []*RedisServer
	// URL is in go-redis's Cluster form, with every master as a seed.
	URL    string
	Client *redis.ClusterClient

	t T
}

// Cluster starts a Cluster without replicas. The arguments go to every node.
func Cluster(t T, args ...string) *RedisCluster {
	t.Helper()
	return startCluster(t, 0, args)
}

// ClusterWithReplicas starts a Cluster in which a master that has been away for
// two seconds is replaced by its replica.
func ClusterWithReplicas(t T, args ...string) *RedisCluster {
	t.Helper()
	return startCluster(t, clusterMasters, slices.Concat([]string{"--cluster-node-timeout", "2000", "--cluster-replica-validity-factor", "0"}, args))
}

func startCluster(t T, replicas int, args []string) *RedisCluster {
	t.Helper()
	ctx := context.Background()
	var nodes []*RedisServer
	for i := range clusterMasters + replicas {
		busPort := strconv.Itoa(Port(t))
		node := Redis(t, slices.Concat([]string{"--cluster-enabled", "yes", "--cluster-port", busPort}, args)...)
		if i < clusterMasters {
			Must(t, node.Client.ClusterAddSlotsRange(ctx, i*clusterSlots/clusterMasters, (i+1)*clusterSlots/clusterMasters-1).Err())
		}
		Must(t, node.Client.Do(ctx, "CLUSTER", "SET-CONFIG-EPOCH", i+1).Err())
		// Meeting every node is quicker than waiting for gossip.
		for _, other := range nodes {
			Must(t, other.Client.Do(ctx, "CLUSTER", "MEET", loopback, node.port, busPort).Err())
		}
		nodes = append(nodes, node)
	}
	c := &RedisCluster{t: t, Masters: nodes[:clusterMasters:clusterMasters], Replicas: nodes[clusterMasters:]}
	for i, replica := range c.Replicas {
		Eventually(t, func() error { return replica.Client.ClusterReplicate(ctx, c.Masters[i].NodeID()).Err() })
	}
	for _, replica := range c.Replicas {
		replica.AwaitSync()
	}
	for _, node := range nodes {
		Until(t, node.Addr+" sees the whole Cluster", func() bool {
			return strings.Contains(node.Client.ClusterInfo(ctx).Val(), "cluster_state:ok") &&
				strings.Count(node.Client.ClusterNodes(ctx).Val(), "slave") == replicas
		})
	}
	c.URL = fmt.Sprintf("redis://%s?addr=%s&addr=%s", nodes[0].Addr, nodes[1].Addr, nodes[2].Addr)
	c.Client = redis.NewClusterClient(&redis.ClusterOptions{
		Addrs:    []string{nodes[0].Addr, nodes[1].Addr, nodes[2].Addr},
		Password: nodes[0].Client.Options().Password,
	})
	t.Cleanup(func() { _ = c.Client.Close() })
	return c
}

// NodeID is the server's name in its Cluster.
func (r *RedisServer) NodeID() string {
	r.t.Helper()
	id, err := r.Client.ClusterMyID(context.Background()).Result()
	Must(r.t, err)
	return id
}

// MasterOf is the node that now serves a key.
func (c *RedisCluster) MasterOf(key string) *RedisServer {
	c.t.Helper()
	ctx := context.Background()
	slot, err := c.Client.ClusterKeySlot(ctx, key).Result()
	Must(c.t, err)
	shards, err := c.Client.ClusterShards(ctx).Result()
	Must(c.t, err)
	for _, shard := range shards {
		if !slices.ContainsFunc(shard.Slots, func(slots redis.SlotRange) bool { return slots.Start <= slot && slot <= slots.End }) {
			continue
		}
		for _, server := range slices.Concat(c.Masters, c.Replicas) {
			if slices.ContainsFunc(shard.Nodes, func(node redis.Node) bool {
				return node.Role == "master" && node.Health == "online" && int(node.Port) == server.port
			}) {
				return server
			}
		}
	}
	c.t.Fatalf("no node serves %q", key)
	return nil
}
