package write

import (
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"slices"

	"rollrank/ranking"
)

// A pending list holds each call's events as rows of varints, which are stored
// format. A row starts with 0 for a frame, and otherwise with its board and op.

// claim names a filter's bit in the answer to one of a call's probes.
type claim uint32

func newClaim(probe int, bit byte) claim { return claim(probe<<3 | bits.TrailingZeros8(bit)) }

func (c claim) probe() int { return int(c >> 3) }

// granted reports whether the event is the first copy that the filter has taken.
func (c claim) granted(untaken string) bool { return untaken[c.probe()]>>(c&7)&1 == 1 }

// frameRow raises a streak, which is numbered from 1 within its call.
type frameRow struct {
	claim  claim
	streak int
	count  int64
}

func (r frameRow) appendTo(rows []byte) []byte {
	return appendNumbers(rows, 0, int64(r.claim), int64(r.streak), r.count)
}

// amountRow is what an event brings to one board.
type amountRow struct {
	// board is its number in the state.
	board int
	op    ranking.Op
	claim claim
	// streak is 0, unless the amount is for each step by which the latest frame raised that streak.
	streak int
	period ranking.Period
	// micros is 0 on a board that is not timed.
	amount, micros int64
	scope, member  []byte
}

var storedOps = [...]ranking.Op{ranking.OpSum, ranking.OpMax, ranking.OpMin, ranking.OpLatest}

func (r *amountRow) appendTo(rows []byte) []byte {
	rows = appendNumbers(rows, int64(r.board*len(storedOps)+slices.Index(storedOps[:], r.op)), int64(r.claim), int64(r.streak),
		int64(r.period), r.amount, r.micros, int64(len(r.scope)), int64(len(r.member)))
	return append(append(rows, r.scope...), r.member...)
}

func appendNumbers(rows []byte, numbers ...int64) []byte {
	for _, number := range numbers {
		rows = binary.AppendVarint(rows, number)
	}
	return rows
}

var errDamagedRows = errors.New("its events are damaged")

// readRows visits the rows of a call that had so many probes and streaks.
func readRows(rows []byte, probes, streaks int, frame func(frameRow), amount func(*amountRow)) error {
	var row amountRow
	damaged := false
	next := func(least, most int64) int64 {
		number, length := binary.Varint(rows)
		damaged = damaged || length <= 0 || number < least || number > most
		rows = rows[max(length, 0):]
		return number
	}
	for len(rows) > 0 {
		kind, claimed := int(next(0, math.MaxInt32)), claim(next(0, int64(probes)<<3-1))
		if kind == 0 {
			read := frameRow{claim: claimed, streak: int(next(1, int64(streaks))), count: next(0, ranking.MaxScore)}
			if damaged {
				return errDamagedRows
			}
			frame(read)
			continue
		}
		row.claim, row.streak, row.period = claimed, int(next(0, int64(streaks))), ranking.Period(next(math.MinInt32, math.MaxInt32))
		row.amount, row.micros = next(-ranking.MaxScore, ranking.MaxScore), next(0, math.MaxInt64)
		scopeEnd := next(0, math.MaxInt32)
		end := scopeEnd + next(0, math.MaxInt32)
		if damaged || end > int64(len(rows)) {
			return errDamagedRows
		}
		row.board, row.op = kind/len(storedOps), storedOps[kind%len(storedOps)]
		row.scope, row.member, rows = rows[:scopeEnd], rows[scopeEnd:end], rows[end:]
		amount(&row)
	}
	return nil
}
