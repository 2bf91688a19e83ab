package store

import (
	"strconv"

	"rollrank/ranking"
)

// BoardRules are what lua/shared_fold.lua needs to know of a board.
type BoardRules struct {
	Index     int        `json:"index"`
	Op        ranking.Op `json:"op"`
	Timed     bool       `json:"timed"`
	Ascending bool       `json:"ascending"`
}

// RulesOf names the key of the index by its number in the call.
func RulesOf(board *ranking.Board, indexKey int) BoardRules {
	return BoardRules{Index: indexKey, Op: board.Op, Timed: board.Timed(), Ascending: board.Order == ranking.OrderAsc}
}

// SetPlan describes a set to a script.
type SetPlan struct {
	Key    int    `json:"key"`
	Bucket bool   `json:"bucket"`
	Entry  string `json:"entry"`
	Start  int64  `json:"start"`
	Span   int64  `json:"span,omitempty"`
}

// PlanSet appends a set's keys, and describes it to a script.
func PlanSet(k ranking.Keyspace, keys []string, board *ranking.Board, set ranking.SetRef) ([]string, SetPlan) {
	planned := SetPlan{Key: len(keys) + 1, Bucket: set.Kind == ranking.BucketSet, Entry: set.IndexEntry()}
	if board.Ties == ranking.TiesFirst && set.Kind == ranking.WindowSet {
		start, end := board.Bounds(set.Period)
		planned.Start, planned.Span = start.UnixMicro(), max(end.UnixMicro()-start.UnixMicro(), 1)
	}
	return k.AppendSet(keys, board, set), planned
}

// LatestField names the field of the state that holds the latest event time of a generation.
func LatestField(source string, generation int) string {
	return "latest:" + source + ":" + strconv.Itoa(generation)
}

// WindowsOf is the range of windows that events dated from first to last are written to.
func (b *BoardState) WindowsOf(board *ranking.Board, first, last ranking.Period) (oldest, newest ranking.Period) {
	return max(first, b.SweptUpTo+1), min(last+ranking.Period(board.Window.Length)-1, b.Opened)
}

// OldestBucket is the oldest that the building of a window will still read.
func (b *BoardState) OldestBucket(board *ranking.Board) ranking.Period {
	return b.Built - ranking.Period(board.Window.Length) + 1
}

// SetsOf is how many sets events dated from first to last are written to.
func (b *BoardState) SetsOf(board *ranking.Board, first, last ranking.Period) int32 {
	oldest, newest := b.WindowsOf(board, first, last)
	return int32(max(newest-oldest+1, 0) + max(last-max(first, b.OldestBucket(board))+1, 0))
}
