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
	Bucket bool   `json:"bucket,omitempty"`
	Entry  string `json:"entry"`
	Start  int64  `json:"start,omitempty"`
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

// WindowsOf is the range of windows that events of a period are written to.
func (b *BoardState) WindowsOf(board *ranking.Board, period ranking.Period) (oldest, newest ranking.Period) {
	return max(period, b.SweptUpTo+1), min(period+ranking.Period(board.Window.Length)-1, b.Opened)
}

// OldestBucket is the oldest that the building of a window will still read.
func (b *BoardState) OldestBucket(board *ranking.Board) ranking.Period {
	return b.Built - ranking.Period(board.Window.Length) + 1
}

// OldestWritten is the oldest period whose events still change a window or a bucket.
func (b *BoardState) OldestWritten(board *ranking.Board) ranking.Period {
	return min(board.OldestShown(b.SweptUpTo), b.OldestBucket(board))
}
