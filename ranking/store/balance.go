package store

import (
	"context"
	"fmt"

	"github.com/redis/go-redis/v9"
)

// namespacesToTry bounds the search for one whose shards spread evenly.
const namespacesToTry = 2000

// Imbalance is advice for a Cluster on which some master holds more than its
// share of the shards, and is otherwise empty. A shard's slot follows from the
// namespace alone, so that is a matter of luck.
func (s *Store) Imbalance(ctx context.Context) (string, error) {
	cluster, ok := s.client.(*redis.ClusterClient)
	if !ok {
		return "", nil
	}
	ranges, err := cluster.ClusterSlots(ctx).Result() //nolint:staticcheck // go-redis routes by it, so it is allowed wherever the service runs.
	if err != nil {
		return "", err
	}
	masters := map[string]bool{}
	for _, slots := range ranges {
		masters[slots.Nodes[0].ID] = true
	}
	share := (len(s.shards)-1)/max(len(masters), 1) + 1
	// surplus is the key of a shard that its master has beyond its share.
	surplus := func(config RedisConfig) (string, error) {
		held := map[string]int{}
		for _, keys := range config.Keyspaces() {
			master, err := cluster.MasterForKey(ctx, keys.State())
			if err != nil {
				return "", err
			}
			if held[master.Options().Addr]++; held[master.Options().Addr] > share {
				return keys.State(), nil
			}
		}
		return "", nil
	}
	key, err := surplus(s.options.Redis)
	if key == "" {
		return "", err
	}
	advice := fmt.Sprintf("the shards are spread unevenly over the masters: move the slot of %s to the master with the fewest", key)
	for i := range namespacesToTry {
		other := s.options.Redis
		other.Namespace = fmt.Sprintf("%s%d", other.Namespace, i+1)
		if key, err := surplus(other); key == "" && err == nil {
			return advice + ", or start a new deployment with redis.namespace: " + other.Namespace, nil
		}
	}
	return advice, nil
}
