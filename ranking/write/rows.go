package write

import (
	"encoding/binary"
	"errors"
	"slices"

	"rollrank/ranking"
)

// A pending list holds each call's events as rows of varints, which are stored
// format. A row starts with 0 for a frame, and otherwise with its board and op.

// frameRow raises a streak, which is numbered from 1 within its call.
type frameRow struct {
	streak int
	count  int64
}

func (r frameRow) appendTo(rows []byte) []byte {
	return appendNumbers(rows, 0, int64(r.streak), r.count)
}

// amountRow is what a new event brings to one board.
type amountRow struct {
	// board is its number in the state.
	board int
	op    ranking.Op
	// streak is 0, unless the amount is for each step by which the latest frame raised that streak.
	streak int
	period ranking.Period
	// micros is 0 on a board that is not timed.
	amount, micros int64
	scope, member  []byte
}

var storedOps = [...]ranking.Op{ranking.OpSum, ranking.OpMax, ranking.OpMin, ranking.OpLatest}

func (r *amountRow) appendTo(rows []byte) []byte {
	rows = appendNumbers(rows, int64(r.board*len(storedOps)+slices.Index(storedOps[:], r.op)), int64(r.streak),
		int64(r.period), r.amount, r.micros, int64(len(r.scope)), int64(len(r.member)))
	return append(append(rows, r.scope...), r.member...)
}

func appendNumbers(rows []byte, numbers ...int64) []byte {
	for _, number := range numbers {
		rows = binary.AppendVarint(rows, number)
	}
	return rows
}

// cursor reads varints and bytes. Past their end it gives zeros, and remembers that.
type cursor struct {
	rest    []byte
	damaged bool
}

func (c *cursor) number() int64 {
	number, length := binary.Varint(c.rest)
	c.rest, c.damaged = c.rest[max(length, 0):], c.damaged || length <= 0
	return number
}

func (c *cursor) bytes(length int) (read []byte) {
	if length < 0 || length > len(c.rest) {
		c.damaged = true
		return nil
	}
	read, c.rest = c.rest[:length], c.rest[length:]
	return read
}

var errDamagedRows = errors.New("its events are damaged")

// readRows visits the rows of a call that had so many streaks.
func readRows(rows []byte, streaks int, frame func(frameRow), amount func(*amountRow)) error {
	var row amountRow
	for read := (cursor{rest: rows}); len(read.rest) > 0; {
		kind, streak := int(read.number()), int(read.number())
		if read.damaged || kind < 0 || streak < 0 || streak > streaks {
			return errDamagedRows
		}
		if kind == 0 {
			frame(frameRow{streak: streak, count: read.number()})
			continue
		}
		row.board, row.op, row.streak = kind/len(storedOps), storedOps[kind%len(storedOps)], streak
		row.period, row.amount, row.micros = ranking.Period(read.number()), read.number(), read.number()
		scopeBytes, memberBytes := int(read.number()), int(read.number())
		if row.scope, row.member = read.bytes(scopeBytes), read.bytes(memberBytes); read.damaged {
			return errDamagedRows
		}
		amount(&row)
	}
	return nil
}
