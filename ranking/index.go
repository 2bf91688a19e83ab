package ranking

import (
	"context"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"
)

// indexRange is the index entries from first up to, but not including, end.
type indexRange struct {
	first, end string
}

// pastAnyText sorts after every byte that UTF-8 uses.
const pastAnyText = "\xff"

var wholeIndex = indexRange{end: pastAnyText}

// periodRange has the sets of one kind from first to last.
func periodRange(kind setKind, first, last Period) indexRange {
	return indexRange{first: setRef{kind: kind, period: first}.indexEntry(), end: setRef{kind: kind, period: last + 1}.indexEntry()}
}

// from leaves out the entries before entry.
func (r indexRange) from(entry string) indexRange {
	return indexRange{first: max(r.first, entry), end: r.end}
}

// after leaves out entry too.
func (r indexRange) after(entry string) indexRange { return r.from(entry + "\x00") }

// listSets reads at most limit sets of a board's index, in order.
func (sh *shard) listSets(ctx context.Context, board string, limit int, ranges ...indexRange) ([]setRef, error) {
	var sets []setRef
	for _, within := range ranges {
		if len(sets) == limit || within.first >= within.end {
			continue
		}
		entries, err := sh.store.client.ZRangeArgs(ctx, redis.ZRangeArgs{
			Key: sh.keys.index(board), ByLex: true, Start: "[" + within.first, Stop: "(" + within.end, Count: int64(limit - len(sets)),
		}).Result()
		if err != nil {
			return nil, fmt.Errorf("read the index of board %s: %w", board, err)
		}
		for _, entry := range entries {
			set, err := parseIndexEntry(entry)
			if err != nil {
				return nil, err
			}
			sets = append(sets, set)
		}
	}
	return sets, nil
}

// Scopes lists, in order, at most limit of a period's scopes that start with prefix.
func (s *Store) Scopes(ctx context.Context, board int, period Period, prefix string, limit int) ([]string, error) {
	if !s.options.Boards[board].Scoped {
		return nil, nil
	}
	first := setRef{kind: windowSet, period: period, scope: prefix}.indexEntry()
	var scopes []string
	for _, shard := range s.shards {
		sets, err := shard.listSets(ctx, s.options.Boards[board].Name, limit, indexRange{first: first, end: first + pastAnyText})
		if err != nil {
			return nil, err
		}
		for _, set := range sets {
			scopes = append(scopes, set.scope)
		}
	}
	slices.Sort(scopes)
	return scopes[:min(limit, len(scopes))], nil
}
