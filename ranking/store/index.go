package store

import (
	"context"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"

	"rollrank/ranking"
)

// IndexRange is the index entries from first up to, but not including, end.
type IndexRange struct {
	first, end string
}

// pastAnyText sorts after every byte that UTF-8 uses.
const pastAnyText = "\xff"

// WholeIndex has every set of a board.
var WholeIndex = IndexRange{end: pastAnyText}

// PeriodRange has the sets of one kind from first to last.
func PeriodRange(kind ranking.SetKind, first, last ranking.Period) IndexRange {
	return IndexRange{first: ranking.SetRef{Kind: kind, Period: first}.IndexEntry(), end: ranking.SetRef{Kind: kind, Period: last + 1}.IndexEntry()}
}

// From leaves out the entries before entry.
func (r IndexRange) From(entry string) IndexRange {
	return IndexRange{first: max(r.first, entry), end: r.end}
}

// After leaves out entry too.
func (r IndexRange) After(entry string) IndexRange { return r.From(entry + "\x00") }

// ListSets reads at most limit sets of a board's index, in order.
func (sh *Shard) ListSets(ctx context.Context, board string, limit int, ranges ...IndexRange) ([]ranking.SetRef, error) {
	var sets []ranking.SetRef
	for _, within := range ranges {
		if len(sets) == limit || within.first >= within.end {
			continue
		}
		entries, err := sh.Store.client.ZRangeArgs(ctx, redis.ZRangeArgs{
			Key: sh.Keys.Index(board), ByLex: true, Start: "[" + within.first, Stop: "(" + within.end, Count: int64(limit - len(sets)),
		}).Result()
		if err != nil {
			return nil, fmt.Errorf("read the index of board %s: %w", board, err)
		}
		for _, entry := range entries {
			set, err := ranking.ParseIndexEntry(entry)
			if err != nil {
				return nil, err
			}
			sets = append(sets, set)
		}
	}
	return sets, nil
}

// Scopes lists, in order, at most limit of a period's scopes that start with prefix.
func (s *Store) Scopes(ctx context.Context, board int, period ranking.Period, prefix string, limit int) ([]string, error) {
	if !s.options.Boards[board].Scoped {
		return nil, nil
	}
	first := ranking.SetRef{Kind: ranking.WindowSet, Period: period, Scope: prefix}.IndexEntry()
	var scopes []string
	for _, shard := range s.shards {
		sets, err := shard.ListSets(ctx, s.options.Boards[board].Name, limit, IndexRange{first: first, end: first + pastAnyText})
		if err != nil {
			return nil, err
		}
		for _, set := range sets {
			scopes = append(scopes, set.Scope)
		}
	}
	slices.Sort(scopes)
	return scopes[:min(limit, len(scopes))], nil
}
