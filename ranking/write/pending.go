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
	// digest is the running SHA-1 of the calls' receipts. Redis keeps one too, and
	// takes no scores from a list that differs from its own.
	digest       string
	calls, bytes int
	// sums goes by the boards' numbers in the state.
	sums map[int]*ranking.Sums
}

func newPendingList(name string) *pendingList {
	return &pendingList{name: name, sums: map[int]*ranking.Sums{}}
}

// add folds in one call's rows. Its receipt has the highest count that each of its streaks had before.
func (l *pendingList) add(rows []byte, receipt string) error {
	digest := sha1.Sum([]byte(l.digest + receipt))
	l.digest, l.calls, l.bytes = hex.EncodeToString(digest[:]), l.calls+1, l.bytes+len(rows)+len(receipt)

	type streak struct{ highest, increase int64 }
	// Streaks are numbered from 1, and an amount of none counts once.
	streaks := []streak{{increase: 1}}
	_, counts, _ := strings.Cut(receipt, " ")
	for count := range strings.FieldsSeq(counts) {
		highest, _ := strconv.ParseInt(count, 10, 64)
		streaks = append(streaks, streak{highest: highest})
	}
	err := readRows(rows, len(streaks)-1, func(frame frameRow) {
		streak := &streaks[frame.streak]
		streak.increase = ranking.Raise(&streak.highest, frame.count)
	}, func(row *amountRow) {
		sums := l.sums[row.board]
		if sums == nil {
			sums = ranking.NewSums(row.op)
			l.sums[row.board] = sums
		}
		sums.Add(row.scope, row.member, row.period, row.amount*streaks[row.streak].increase, row.micros)
	})
	if err != nil {
		return fmt.Errorf("pending list %s: %w", l.name, err)
	}
	return nil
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
