package query

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"rollrank/ranking"
)

// scored is an element of a sorted set.
type scored struct {
	member string
	score  float64
}

// points drops the fraction that breaks ties.
func (s scored) points() int64 { return int64(math.Floor(s.score)) }

// compare is negative when a ranks ahead of b in one sorted set.
func (r *reading) compare(a, b scored) int {
	order := cmp.Compare(a.score, b.score)
	if order == 0 {
		order = strings.Compare(a.member, b.member)
	}
	if r.board.Order == ranking.OrderDesc {
		return -order
	}
	return order
}

// outscores reports whether a has better points than b.
func (r *reading) outscores(a, b scored) bool {
	return a.points() != b.points() && r.compare(a, b) < 0
}

// excerpt is consecutive entries of one shard, read at one instant.
type excerpt struct {
	// total is the size of the shard's set, and start the position of entries[0] in it.
	total, start int
	// better is how many members have better points than entries[0].
	better  int
	entries []scored
}

func totalOf(excerpts []excerpt) (total int) {
	for _, part := range excerpts {
		total += part.total
	}
	return total
}

// merge gives the rows at positions [from, to) of the whole board. It reports
// false unless the excerpts prove that no unread entry falls among them.
func (r *reading) merge(excerpts []excerpt, from, to int) ([]Row, bool) {
	to = min(to, totalOf(excerpts))
	if from >= to {
		return []Row{}, true
	}
	var merged []scored
	skipped := 0
	for _, part := range excerpts {
		merged = append(merged, part.entries...)
		skipped += part.start
	}
	if from < skipped || to-skipped > len(merged) {
		return nil, false
	}
	if len(excerpts) > 1 {
		slices.SortFunc(merged, r.compare)
	}
	merged = merged[from-skipped : to-skipped]
	first, last := merged[0], merged[len(merged)-1]

	better := 0
	for _, part := range excerpts {
		read := len(part.entries)
		if part.start > 0 && r.compare(part.entries[0], first) > 0 ||
			part.start+read < part.total && r.compare(part.entries[read-1], last) < 0 {
			return nil, false
		}
		if ahead := r.countOutscoring(part.entries, first); ahead > 0 {
			better += part.start + ahead
		} else {
			better += part.better
		}
	}
	ranks := numbering{reading: r, position: from, rank: better + 1, points: first.points()}
	rows := make([]Row, len(merged))
	for i, entry := range merged {
		rows[i] = ranks.next(entry)
	}
	return rows, true
}

// countOutscoring is how many of some sorted entries have better points than entry.
func (r *reading) countOutscoring(sorted []scored, entry scored) int {
	count, _ := slices.BinarySearchFunc(sorted, entry, func(a, b scored) int {
		if r.outscores(a, b) {
			return -1
		}
		return 1
	})
	return count
}

// numbering gives ranks to consecutive entries. With only a reading, it starts at the top.
type numbering struct {
	reading  *reading
	position int
	// rank is the competition rank of points.
	rank   int
	points int64
}

func (n *numbering) next(entry scored) Row {
	n.position++
	if points := entry.points(); !n.reading.competition || points != n.points || n.rank == 0 {
		n.rank, n.points = n.position, points
	}
	return Row{Rank: n.rank, Member: entry.member, Score: ranking.Score{Units: n.points, Decimals: n.reading.board.Decimals}}
}
