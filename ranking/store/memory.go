package store

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

// Node is a Redis master that holds some of the shards.
type Node struct {
	Address     string `json:"address"`
	Shards      []int  `json:"shards"`
	UsedBytes   int64  `json:"used_bytes"`
	LimitBytes  int64  `json:"limit_bytes"`
	EvictPolicy string `json:"eviction_policy"`
}

func (sh *Shard) master(ctx context.Context) (*redis.Client, error) {
	if cluster, ok := sh.Store.client.(*redis.ClusterClient); ok {
		return cluster.MasterForKey(ctx, sh.Keys.State())
	}
	return sh.Store.client.(*redis.Client), nil //nolint:forcetypeassert // connect makes no other kind.
}

// Nodes reads INFO, which managed services allow where they block CONFIG.
func (s *Store) Nodes(ctx context.Context) ([]Node, error) {
	var nodes []Node
	for _, shard := range s.shards {
		master, err := shard.master(ctx)
		if err != nil {
			return nil, err
		}
		address := master.Options().Addr
		if s.options.Redis.Mode == ModeSentinel {
			address = "master"
		}
		if at := slices.IndexFunc(nodes, func(node Node) bool { return node.Address == address }); at >= 0 {
			nodes[at].Shards = append(nodes[at].Shards, shard.Number)
			continue
		}
		info, err := master.InfoMap(ctx).Result()
		if err != nil {
			return nil, fmt.Errorf("ask Redis at %s: %w", address, err)
		}
		memory := info["Memory"]
		node := Node{Address: address, Shards: []int{shard.Number}, EvictPolicy: memory["maxmemory_policy"]}
		node.UsedBytes, _ = strconv.ParseInt(memory["used_memory"], 10, 64)
		node.LimitBytes, _ = strconv.ParseInt(memory["maxmemory"], 10, 64)
		nodes = append(nodes, node)
	}
	return nodes, nil
}

// CheckEviction refuses a Redis that may drop keys which have no TTL.
func (n Node) CheckEviction() error {
	if n.LimitBytes > 0 && strings.HasPrefix(n.EvictPolicy, "allkeys-") {
		return fmt.Errorf("%w: Redis at %s has maxmemory-policy %s, which may evict boards and event IDs: set it to noeviction or a volatile-* policy",
			ErrRefused, n.Address, n.EvictPolicy)
	}
	return nil
}

func (s *Store) checkEviction(ctx context.Context) error {
	nodes, err := s.Nodes(ctx)
	for _, node := range nodes {
		if err := node.CheckEviction(); err != nil {
			return err
		}
	}
	return err
}

// LedgerSizes is the number of IDs remembered for each of Options.Sources.
func (s *Store) LedgerSizes(ctx context.Context) ([]int64, error) {
	sizes := make([]int64, len(s.options.Sources))
	for _, shard := range s.shards {
		for i, source := range s.options.Sources {
			ids := shard.Ledger(source.Name)
			if err := ids.LoadSize(ctx); err != nil {
				return nil, err
			}
			sizes[i] += ids.Size.IDs
		}
	}
	return sizes, nil
}

// Measure updates the gauges that describe Redis. It is for one goroutine.
func (s *Store) Measure(ctx context.Context) error {
	for i := range s.options.Boards {
		board := &s.options.Boards[i]
		if state, listed := s.BoardProgress(i); !listed {
			s.metrics.nextWindowReady.DeleteLabelValues(board.Name)
		} else if state.Built > board.PeriodAt(s.Now()) {
			s.metrics.nextWindowReady.WithLabelValues(board.Name).Set(1)
		} else {
			s.metrics.nextWindowReady.WithLabelValues(board.Name).Set(0)
		}
	}
	sizes, err := s.LedgerSizes(ctx)
	if err != nil {
		return err
	}
	for i, size := range sizes {
		s.metrics.ledgerIDs.WithLabelValues(s.options.Sources[i].Name).Set(float64(size))
	}
	nodes, err := s.Nodes(ctx)
	if err != nil {
		return err
	}
	// A failover changes the addresses.
	for _, gone := range s.metrics.nodes {
		if !slices.ContainsFunc(nodes, func(node Node) bool { return node.Address == gone.Address }) {
			s.metrics.memoryUsed.DeleteLabelValues(gone.Address)
			s.metrics.memoryLimit.DeleteLabelValues(gone.Address)
		}
	}
	s.metrics.nodes = nodes
	for _, node := range nodes {
		s.metrics.memoryUsed.WithLabelValues(node.Address).Set(float64(node.UsedBytes))
		s.metrics.memoryLimit.WithLabelValues(node.Address).Set(float64(node.LimitBytes))
	}
	return nil
}
