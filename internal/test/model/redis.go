package model

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
)

// findKeys lists the keys of the model's boards, each with its name on every
// shard that has a part of it.
func (m *Model) findKeys(ctx context.Context, client redis.UniversalClient, view View) (map[Key][]string, error) {
	var mu sync.Mutex
	found := map[Key][]string{}
	scan := func(ctx context.Context, node redis.Cmdable, tag *regexp.Regexp) error {
		names := node.Scan(ctx, 0, "*", 10000).Iterator()
		mu.Lock()
		defer mu.Unlock()
		for name := range names.Vals(ctx) {
			prefix := tag.FindStringIndex(name)
			if prefix == nil {
				continue
			}
			// SCAN may repeat a key.
			if key, ok := m.parseKey(name[prefix[1]:]); ok && !slices.Contains(found[key], name) {
				found[key] = append(found[key], name)
			}
		}
		return names.Err()
	}
	if cluster, ok := client.(*redis.ClusterClient); ok {
		tag := regexp.MustCompile(`^\{` + regexp.QuoteMeta(cmp.Or(view.Namespace, "rollrank")) + `:\d+\}:`)
		return found, cluster.ForEachMaster(ctx, func(ctx context.Context, master *redis.Client) error {
			return scan(ctx, master, tag)
		})
	}
	return found, scan(ctx, client, noTag)
}

var noTag = regexp.MustCompile(`^`)

// parseKey allows for colons in a scope.
func (m *Model) parseKey(name string) (key Key, ok bool) {
	key.Board, key.Label, ok = strings.Cut(name, ":")
	if last := strings.LastIndexByte(key.Label, ':'); last > 0 {
		key.Scope, key.Label = key.Label[:last], key.Label[last+1:]
	}
	return key, ok && m.boards[key.Board] != nil
}

func readSets(ctx context.Context, client redis.UniversalClient, keys []Key, names map[Key][]string) (map[Key][]redis.Z, error) {
	pipeline := client.Pipeline()
	replies := map[*redis.ZSliceCmd]Key{}
	for _, key := range keys {
		for _, name := range names[key] {
			replies[pipeline.ZRangeWithScores(ctx, name, 0, -1)] = key
		}
	}
	if _, err := pipeline.Exec(ctx); err != nil {
		return nil, fmt.Errorf("read the boards: %w", err)
	}
	members := map[Key][]redis.Z{}
	for reply, key := range replies {
		members[key] = append(members[key], reply.Val()...)
	}
	return members, nil
}
