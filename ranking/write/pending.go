package write

import (
	"crypto/sha1"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"rollrank/ranking"
)

// pendingList is the sums of a pending list in Redis. Its writer and any instance
// that finishes it for the writer fold the same bytes, and so get the same sums.
type pendingList struct {
	name string
	// digest is the running SHA-1 of the verdicts. Redis keeps one too, and
	// takes no scores from a list that differs from its own.
	digest string
	bytes  int
	// sums goes by the boards' numbers in the state.
	sums map[int]*ranking.Sums
}

func newPendingList(name string) *pendingList {
	return &pendingList{name: name, sums: map[int]*ranking.Sums{}}
}

// add folds in one call's rows by Redis's verdicts, and returns its answer to each probe.
func (l *pendingList) add(rows []byte, verdicts string) (untaken string, err error) {
	digest := sha1.Sum([]byte(l.digest + verdicts))
	l.digest, l.bytes = hex.EncodeToString(digest[:]), l.bytes+len(rows)+len(verdicts)
	_, verdicts, _ = strings.Cut(verdicts, "|")
	counts, untaken, _ := strings.Cut(verdicts, "|")

	type streak struct{ highest, increase int64 }
	// Streaks are numbered from 1, and an amount of none counts once.
	streaks := []streak{{increase: 1}}
	for count := range strings.FieldsSeq(counts) {
		highest, _ := strconv.ParseInt(count, 10, 64)
		streaks = append(streaks, streak{highest: highest})
	}
	err = readRows(rows, len(untaken), len(streaks)-1, func(frame frameRow) {
		if streak := &streaks[frame.streak]; frame.claim.granted(untaken) {
			streak.increase = ranking.Raise(&streak.highest, frame.count)
		}
	}, func(row *amountRow) {
		if !row.claim.granted(untaken) {
			return
		}
		sums := l.sums[row.board]
		if sums == nil {
			sums = ranking.NewSums(row.op)
			l.sums[row.board] = sums
		}
		sums.Add(row.scope, row.member, row.period, row.amount*streaks[row.streak].increase, row.micros)
	})
	if err != nil {
		return "", fmt.Errorf("pending list %s: %w", l.name, err)
	}
	return untaken, nil
}

func (l *pendingList) sumBytes() (bytes int) {
	for _, sums := range l.sums {
		bytes += sums.Bytes()
	}
	return bytes
}

// progress is how far a list has been scored: every board with a lower number, and some of this one's cells.
type progress struct {
	board, cells int
}

const progressLayout = " %d %d"

// at is what the hash of pending lists holds for the list at some progress.
func (l *pendingList) at(reached progress) string {
	if reached == (progress{}) {
		return l.digest
	}
	return l.digest + fmt.Sprintf(progressLayout, reached.board, reached.cells)
}
