package write

import (
	"context"
	"errors"
	"slices"

	"rollrank/lua"
	"rollrank/ranking"
	"rollrank/ranking/store"
)

// dedupCall is a part of a batch on its way through lua/dedup_events.lua.
type dedupCall struct {
	writer *shardWriter
	part   *part
	guard  dedupGuard
	// planned is of the latest sending, and untaken is Redis's answer to its probes.
	planned *dedupPlan
	untaken string
}

// dedupGuard makes a call safe to send twice, late, or to a Redis that has gone back in time.
type dedupGuard struct {
	List   string              `json:"list"`
	Call   int                 `json:"call"`
	Moves  []store.FieldChange `json:"moves"`
	Scored []string            `json:"scored"`
}

// newDedupCall names the call in each position, even one whose offset stays, so
// that the next call is turned down if Redis has lost this one.
func (w *shardWriter) newDedupCall(part *part, moves []move) *dedupCall {
	guard := dedupGuard{List: w.list.name, Call: w.sent, Moves: []store.FieldChange{}, Scored: []string{}}
	w.sent++
	for _, move := range moves {
		from := w.positions[move.partition]
		to := from
		if list := from.Pending.List; list != guard.List {
			to.Pending = store.Pending{List: guard.List, From: from.Offset}
			if list != "" && !slices.Contains(guard.Scored, list) {
				guard.Scored = append(guard.Scored, list)
			}
		}
		if to.Pending.Call = guard.Call; move.offset > from.Offset {
			to.Offset, to.Epoch = move.offset, move.epoch
		}
		w.positions[move.partition], w.moved[move.partition] = to, true
		guard.Moves = append(guard.Moves, store.FieldChange{Field: store.PositionField(move.partition), From: from.Encode(), To: to.Encode()})
	}
	return &dedupCall{writer: w, part: part, guard: guard}
}

func (c *dedupCall) plan(current *store.View) (request, error) {
	var err error
	if c.planned, err = planDedup(c.writer, current, c.guard, c.part); err != nil {
		return request{}, err
	}
	p := c.planned
	return request{script: lua.DedupEvents, keys: p.keys, arguments: []any{store.ToJSON(p), p.probes, p.streakFields, p.rows}}, nil
}

func (c *dedupCall) reload(ctx context.Context, current *store.View) error {
	for _, ledger := range c.planned.Ledgers {
		if err := c.writer.loadLedger(ctx, current, ledger.source); err != nil {
			return err
		}
	}
	return nil
}

var errListFillsRedis = errors.New("Redis is out of memory, of which scoring the pending events will free some") //nolint:staticcheck // Redis is a name.

func (c *dedupCall) redisIsFull(context.Context) (bool, error) {
	if c.guard.Call > 0 {
		return false, errListFillsRedis
	}
	return false, nil
}

func (c *dedupCall) confirm(reply []any) (err error) {
	for i, ledger := range c.planned.Ledgers {
		c.writer.noteSize(ledger.source, store.LedgerSize{IDs: reply[2*i+1].(int64), Buckets: reply[2*i+2].(int64)})
	}
	c.untaken, err = c.writer.list.add(c.planned.rows, reply[0].(string))
	return err
}

// raiseOutcomes takes each of the batch's outcomes up to what this shard says.
func (c *dedupCall) raiseOutcomes(outcomes []ranking.Outcome) {
	for _, entry := range c.planned.entries {
		outcome := entry.outcome
		if !entry.claim.granted(c.untaken) {
			outcome = ranking.Duplicate
		}
		outcomes[entry.event] = max(outcomes[entry.event], outcome)
	}
}
