package query

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"rollrank/internal/test/testenv"
	"rollrank/ranking"
	"rollrank/ranking/store"
)

var queryNow = time.Date(2023, 12, 25, 13, 30, 0, 0, time.UTC)

func queryBoard(name, window string) ranking.Board {
	parsed, _ := ranking.ParseWindow(window)
	return ranking.Board{
		Name: name, Window: parsed, Zone: time.UTC, Strategy: ranking.AutoStrategy(parsed),
		Op: ranking.OpSum, Order: ranking.OrderDesc, Ties: ranking.TiesMember, Keep: 7 * 24 * time.Hour,
	}
}

func queryStandalone(url string) store.RedisConfig {
	return store.RedisConfig{URL: url, Mode: store.ModeStandalone, Shards: 1, Namespace: "rollrank"}
}

func queryCluster(url string, shards int) store.RedisConfig {
	return store.RedisConfig{URL: url, Mode: store.ModeCluster, Shards: shards, Namespace: testenv.Unique("rollrank")}
}

func openForQueries(t testing.TB, config store.RedisConfig, boards ...ranking.Board) *store.Store {
	t.Helper()
	db, err := store.Open(store.Options{
		Redis: config, Boards: boards, Sources: []ranking.Source{{Name: "gifts", Topics: []string{"gifts"}}},
		DedupWindow: 24 * time.Hour, Clock: func() time.Time { return queryNow },
	})
	testenv.Must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func registerForQueries(t testing.TB, config store.RedisConfig, boards ...ranking.Board) *store.Store {
	t.Helper()
	db := openForQueries(t, config, boards...)
	testenv.Must(t, db.Register(t.Context(), store.Origin{}))
	return db
}

// putScores sets stored scores in the present period, each on its member's shard.
func putScores(t testing.TB, db *store.Store, query Query, scores map[string]float64) {
	t.Helper()
	board := &db.Options().Boards[slices.IndexFunc(db.Options().Boards, func(b ranking.Board) bool { return b.Name == query.Board })]
	byShard := make([][]redis.Z, len(db.Shards()))
	for member, score := range scores {
		shard := ranking.ShardOf([]byte(query.Scope), []byte(member), len(db.Shards()))
		byShard[shard] = append(byShard[shard], redis.Z{Member: member, Score: score})
	}
	for shard, entries := range byShard {
		key := db.Shards()[shard].Keys.Board(board, query.Scope, board.PeriodAt(queryNow))
		for chunk := range slices.Chunk(entries, 5000) {
			testenv.Must(t, db.Client().ZAdd(t.Context(), key, chunk...).Err())
		}
	}
}

// sortedRows is the model: a whole board, by sorting and counting.
func sortedRows(board ranking.Board, numbering Ranking, scores map[string]float64) []Row {
	rows := make([]Row, 0, len(scores))
	for member, score := range scores {
		rows = append(rows, Row{Member: member, Score: ranking.Score{Units: int64(math.Floor(score)), Decimals: board.Decimals}})
	}
	slices.SortFunc(rows, func(a, b Row) int {
		return cmp.Or(cmp.Compare(scores[a.Member], scores[b.Member]), strings.Compare(a.Member, b.Member))
	})
	if board.Order == ranking.OrderDesc {
		slices.Reverse(rows)
	}
	for i := range rows {
		rows[i].Rank = i + 1
		if numbering == RankingCompetition && i > 0 && rows[i].Score == rows[i-1].Score {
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
	if refused, ok := errors.AsType[*Error](err); !ok || refused.Refusal != refusal || !strings.Contains(refused.Cause, cause) {
		t.Errorf("got %#v, want %s about %q", err, refusal, cause)
	}
}

func exportedRows(t testing.TB, db *store.Store, query Query) (rows []Row) {
	t.Helper()
	heading, err := NewReader(db).Export(t.Context(), query, func(row Row) error {
		rows = append(rows, row)
		return nil
	})
	testenv.Must(t, err)
	if heading.Total != len(rows) {
		t.Fatalf("exported %d rows of a total of %d", len(rows), heading.Total)
	}
	return rows
}
