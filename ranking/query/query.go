// Package query reads the boards. Nothing in it writes to Redis.
package query

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"rollrank/ranking"
	"rollrank/ranking/store"
)

// Reader answers queries. It is safe for concurrent use.
type Reader struct {
	store *store.Store
}

// NewReader goes by the state as of the store's last Refresh.
func NewReader(db *store.Store) *Reader { return &Reader{store: db} }

// The largest reads. They bound how long one call keeps Redis busy.
const (
	MaxPageSize   = 1000
	MaxNeighbours = 100
	MaxFriends    = 250
)

const maxOffset = 2_000_000_000

// Ranking says how ranks are numbered.
type Ranking string

// The rankings.
const (
	// RankingOrdinal gives every member a rank of its own: 1, 2, 3, 4.
	RankingOrdinal Ranking = "ordinal"
	// RankingCompetition gives equal points one rank: 1, 2, 2, 4.
	RankingCompetition Ranking = "competition"
)

// Query picks one period of one board.
type Query struct {
	Board string
	// Scope is required on a scoped board and refused on any other.
	Scope string
	// At is a date, a date-time or a period's label. Empty means now.
	At string
	// Ranking is ordinal when empty.
	Ranking Ranking
}

// Refusal is why a query has no answer although Redis is well.
type Refusal string

// The refusals.
const (
	RefusalBadQuery       Refusal = "bad_request"
	RefusalUnknownBoard   Refusal = "unknown_board"
	RefusalUnknownMember  Refusal = "unknown_member"
	RefusalPeriodExpired  Refusal = "period_expired"
	RefusalPeriodNotBuilt Refusal = "period_not_built"
	RefusalBoardMismatch  Refusal = "board_mismatch"
)

// Error is a refused query.
type Error struct {
	Refusal Refusal
	Cause   string
}

func (e *Error) Error() string { return e.Cause }

func refuseQuery(refusal Refusal, format string, args ...any) error {
	return &Error{Refusal: refusal, Cause: fmt.Sprintf(format, args...)}
}

func checkSize(name string, size, least, most int) error {
	if size < least || size > most {
		return refuseQuery(RefusalBadQuery, "%s must be from %d to %d, not %d", name, least, most, size)
	}
	return nil
}

// reading is a checked Query.
type reading struct {
	store       *store.Store
	board       *ranking.Board
	boardIndex  int
	scope       string
	period      ranking.Period
	competition bool
	// keys has the board's sorted set on each shard that holds a part of it.
	keys []string
}

func (s *Reader) readingOf(query Query) (*reading, error) {
	r, err := s.readingOfPeriod(query.Board, query.At)
	if err != nil {
		return nil, err
	}
	switch {
	case r.board.Scoped && query.Scope == "":
		return nil, refuseQuery(RefusalBadQuery, "board %s has one ranking for each scope: give a scope", r.board.Name)
	case !r.board.Scoped && query.Scope != "":
		return nil, refuseQuery(RefusalBadQuery, "board %s has no scopes: leave the scope out", r.board.Name)
	case !slices.Contains([]Ranking{"", RankingOrdinal, RankingCompetition}, query.Ranking):
		return nil, refuseQuery(RefusalBadQuery, "ranking must be %s or %s, not %.40q", RankingOrdinal, RankingCompetition, query.Ranking)
	}
	r.scope, r.competition = query.Scope, query.Ranking == RankingCompetition
	shards := s.store.Shards()
	if r.board.Scoped {
		shards = shards[ranking.ShardOf([]byte(r.scope), nil, len(shards)):][:1]
	}
	for _, shard := range shards {
		r.keys = append(r.keys, shard.Keys.Board(r.board, r.scope, r.period))
	}
	return r, nil
}

// readingOfPeriod is a reading with no scope and no keys yet.
func (s *Reader) readingOfPeriod(board, at string) (*reading, error) {
	boards := s.store.Options().Boards
	index := slices.IndexFunc(boards, func(b ranking.Board) bool { return b.Name == board })
	if index < 0 {
		names := make([]string, len(boards))
		for i := range boards {
			names[i] = boards[i].Name
		}
		return nil, refuseQuery(RefusalUnknownBoard, "there is no board %.80q; the boards are %s", board, strings.Join(names, ", "))
	}
	period, err := boards[index].PeriodNamed(at, s.store.Now())
	if err != nil {
		return nil, refuseQuery(RefusalBadQuery, "%v", err)
	}
	r := &reading{store: s.store, board: &boards[index], boardIndex: index, period: period}
	return r, r.readable(period)
}

// readable refuses a period whose keys would give an empty, partial or misread board.
func (r *reading) readable(period ranking.Period) error {
	board := r.board
	state, matches := r.store.BoardProgress(r.boardIndex)
	switch {
	case !matches:
		return refuseQuery(RefusalBoardMismatch,
			"Redis does not hold board %s as it is configured here: the service has not started with it yet, or stores it with other settings (see rollrank status)", board.Name)
	case period <= max(state.SweptUpTo, board.NewestExpired(r.store.Now())):
		return refuseQuery(RefusalPeriodExpired, "period %s of board %s is no longer kept: it is past the board's keep", board.Label(period), board.Name)
	case board.Strategy == ranking.StrategyIncremental && period > state.Built:
		return refuseQuery(RefusalPeriodNotBuilt,
			"period %s of board %s is not built yet: the running service builds each window one period ahead", board.Label(period), board.Name)
	}
	return nil
}

// homeOf indexes the key that holds a member.
func (r *reading) homeOf(member string) int {
	return ranking.ShardOf(nil, []byte(member), len(r.keys))
}

// heading describes a read that has just ended. It checks the period again,
// since the sweep may have taken it meanwhile.
func (r *reading) heading(total int) (Heading, error) {
	state, _ := r.store.BoardProgress(r.boardIndex)
	span := r.span()
	return Heading{
		Board: r.board.Name, Scope: r.scope, Period: span, Total: total,
		AsOf:         r.store.Now().In(r.board.Zone).Truncate(time.Millisecond),
		CompleteFrom: state.CompleteFrom.In(r.board.Zone),
	}, r.readable(r.period)
}

func (r *reading) span() Span {
	start, end := r.board.Bounds(r.period)
	span := Span{Label: r.board.Label(r.period), Start: start, End: end}
	if r.board.Window.Unit == ranking.UnitAll {
		return span
	}
	if r.readable(r.period-1) == nil {
		span.Previous = r.board.Label(r.period - 1)
	}
	if r.period < r.board.PeriodAt(r.store.Now()) && r.readable(r.period+1) == nil {
		span.Next = r.board.Label(r.period + 1)
	}
	return span
}

// ListBoards describes every configured board and its period at a time, without asking Redis.
func (s *Reader) ListBoards(at string) ([]BoardSummary, error) {
	summaries := make([]BoardSummary, len(s.store.Options().Boards))
	for i := range summaries {
		board := &s.store.Options().Boards[i]
		period, err := board.PeriodNamed(at, s.store.Now())
		if err != nil {
			return nil, refuseQuery(RefusalBadQuery, "%v", err)
		}
		r := reading{store: s.store, board: board, boardIndex: i, period: period}
		state, _ := s.store.BoardProgress(i)
		summaries[i] = BoardSummary{
			Name: board.Name, Window: board.Window.String(), Timezone: board.Zone.String(),
			Strategy: board.Strategy, Op: board.Op, Order: board.Order, Ties: board.Ties,
			Decimals: board.Decimals, Scoped: board.Scoped, From: board.From, Until: board.Until,
			Period: r.span(), CompleteFrom: state.CompleteFrom.In(board.Zone),
		}
	}
	return summaries, nil
}

// ListScopes names up to limit scopes that start with prefix and have members in a period.
func (s *Reader) ListScopes(ctx context.Context, board, at, prefix string, limit int) (ScopeList, error) {
	r, err := s.readingOfPeriod(board, at)
	if err != nil {
		return ScopeList{}, err
	}
	if !r.board.Scoped {
		return ScopeList{}, refuseQuery(RefusalBadQuery, "board %s has no scopes", board)
	}
	if err := checkSize("limit", limit, 1, MaxPageSize); err != nil {
		return ScopeList{}, err
	}
	scopes, err := s.store.Scopes(ctx, r.boardIndex, r.period, prefix, limit+1)
	if err != nil {
		return ScopeList{}, err
	}
	return ScopeList{
		Board: board, Period: r.span(), More: len(scopes) > limit,
		Scopes: append([]string{}, scopes[:min(limit, len(scopes))]...),
	}, nil
}
