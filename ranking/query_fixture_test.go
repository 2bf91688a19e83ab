package ranking

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"rollrank/internal/testenv"
)

var queryNow = time.Date(2023, 12, 25, 13, 30, 0, 0, time.UTC)

func queryBoard(name, window string) Board {
	parsed, _ := ParseWindow(window)
	return Board{
		Name: name, Window: parsed, Zone: time.UTC, Strategy: AutoStrategy(parsed),
		Op: OpSum, Order: OrderDesc, Ties: TiesMember, Keep: 7 * 24 * time.Hour,
	}
}

func queryStandalone(url string) RedisConfig {
	return RedisConfig{URL: url, Mode: ModeStandalone, Shards: 1, Namespace: "rollrank"}
}

func queryCluster(url string, shards int) RedisConfig {
	return RedisConfig{URL: url, Mode: ModeCluster, Shards: shards, Namespace: testenv.Unique("rollrank")}
}

func openForQueries(t testing.TB, config RedisConfig, boards ...Board) *Store {
	t.Helper()
	store, err := Open(Options{
		Redis: config, Boards: boards, Sources: []Source{{Name: "gifts", Topics: []string{"gifts"}}},
		DedupWindow: 24 * time.Hour, Clock: func() time.Time { return queryNow },
	})
	testenv.Must(t, err)
	t.Cleanup(func() { _ = store.Close() })
	return store
}

func registerForQueries(t testing.TB, config RedisConfig, boards ...Board) *Store {
	t.Helper()
	store := openForQueries(t, config, boards...)
	testenv.Must(t, store.Register(t.Context(), Origin{}))
	return store
}

// putScores sets stored scores in the present period, each on its member's shard.
func putScores(t testing.TB, store *Store, query Query, scores map[string]float64) {
	t.Helper()
	board := &store.options.Boards[slices.IndexFunc(store.options.Boards, func(b Board) bool { return b.Name == query.Board })]
	byShard := make([][]redis.Z, len(store.shards))
	for member, score := range scores {
		shard := ShardOf([]byte(query.Scope), []byte(member), len(store.shards))
		byShard[shard] = append(byShard[shard], redis.Z{Member: member, Score: score})
	}
	for shard, entries := range byShard {
		key := store.shards[shard].keys.Board(board, query.Scope, board.PeriodAt(queryNow))
		for chunk := range slices.Chunk(entries, 5000) {
			testenv.Must(t, store.client.ZAdd(t.Context(), key, chunk...).Err())
		}
	}
}

// sortedRows is the model: a whole board, by sorting and counting.
func sortedRows(board Board, ranking Ranking, scores map[string]float64) []Row {
	rows := make([]Row, 0, len(scores))
	for member, score := range scores {
		rows = append(rows, Row{Member: member, Score: Score{Units: int64(math.Floor(score)), Decimals: board.Decimals}})
	}
	slices.SortFunc(rows, func(a, b Row) int {
		return cmp.Or(cmp.Compare(scores[a.Member], scores[b.Member]), strings.Compare(a.Member, b.Member))
	})
	if board.Order == OrderDesc {
		slices.Reverse(rows)
	}
	for i := range rows {
		rows[i].Rank = i + 1
		if ranking == RankingCompetition && i > 0 && rows[i].Score == rows[i-1].Score {
			rows[i].Rank = rows[i-1].Rank
		}
	}
	return rows
}

func wantRows(t testing.TB, what string, got, want []Row) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("%s: row %d is %#v, want %#v", what, i, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("%s: %d rows, want %d", what, len(got), len(want))
	}
}

func wantRefusal(t testing.TB, err error, refusal Refusal, cause string) {
	t.Helper()
	if refused, ok := errors.AsType[*QueryError](err); !ok || refused.Refusal != refusal || !strings.Contains(refused.Cause, cause) {
		t.Errorf("got %#v, want %s about %q", err, refusal, cause)
	}
}

func exportedRows(t testing.TB, store *Store, query Query) (rows []Row) {
	t.Helper()
	heading, err := store.Export(t.Context(), query, func(row Row) error {
		rows = append(rows, row)
		return nil
	})
	testenv.Must(t, err)
	if heading.Total != len(rows) {
		t.Fatalf("exported %d rows of a total of %d", len(rows), heading.Total)
	}
	return rows
}
