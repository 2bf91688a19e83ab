package query

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/alicebob/miniredis/v2"

	"rollrank/internal/test/testenv"
	"rollrank/ranking"
	"rollrank/ranking/store"
)

func TestQueriesEqualASortedSlice(t *testing.T) {
	t.Run("standalone", func(t *testing.T) { checkRandomBoards(t, queryStandalone(testenv.Redis(t).URL), 40, 3000) })
	t.Run("the demo's miniredis", func(t *testing.T) {
		checkRandomBoards(t, queryStandalone("redis://"+miniredis.RunT(t).Addr()), 10, 100)
	})
	cluster := testenv.Cluster(t)
	for _, shards := range []int{2, 3, 7} {
		t.Run(fmt.Sprintf("%d shards", shards), func(t *testing.T) { checkRandomBoards(t, queryCluster(cluster.URL, shards), 30, 8000) })
	}
}

func checkRandomBoards(t *testing.T, config store.RedisConfig, count, largest int) {
	random := rand.New(rand.NewPCG(uint64(config.Shards), uint64(largest)))
	boards := make([]ranking.Board, count)
	for i := range boards {
		boards[i] = queryBoard("board"+strconv.Itoa(i), "7d")
		boards[i].Order = []ranking.Order{ranking.OrderDesc, ranking.OrderAsc}[i%2]
		boards[i].Ties = []ranking.Ties{ranking.TiesMember, ranking.TiesFirst}[random.IntN(2)]
		boards[i].Decimals, boards[i].Scoped = random.IntN(3), random.IntN(6) == 0
	}
	db := registerForQueries(t, config, boards...)
	for i, board := range boards {
		query := Query{Board: board.Name}
		if board.Scoped {
			query.Scope = "room:{" + strconv.Itoa(i) + "}"
		}
		size := []int{random.IntN(5), random.IntN(60), random.IntN(largest)}[random.IntN(3)]
		scores := randomStoredScores(random, board, i%5, size, config.Shards)
		putScores(t, db, query, scores)
		for _, query.Ranking = range []Ranking{RankingOrdinal, RankingCompetition} {
			want := sortedRows(board, query.Ranking, scores)
			for range 6 {
				checkRandomPage(t, random, db, query, want)
				checkRandomStanding(t, random, db, query, want)
			}
			checkRandomFriends(t, random, db, query, want)
			wantRows(t, "export of "+board.Name, exportedRows(t, db, query), want)
		}
	}
}

func randomStoredScores(random *rand.Rand, board ranking.Board, shape, size, shards int) map[string]float64 {
	// Byte order differs from a locale's on these, and one is a prefix of another.
	prefixes := []string{"", "a", "a\x00", "B", "é", "主播", "\xff", " "}
	scores := map[string]float64{}
	for len(scores) < size {
		member := prefixes[random.IntN(len(prefixes))] + strconv.Itoa(random.IntN(size))
		var score float64
		switch shape {
		case 0:
			score = 200_000_000
		case 1:
			score = float64(random.IntN(7) - 3)
		case 2:
			score = float64(random.IntN(size))
		case 3:
			score = float64((ranking.MaxScore - random.Int64N(20)) * (2*random.Int64N(2) - 1))
		default:
			// Each shard has a stretch of the board to itself.
			score = float64(100*ranking.ShardOf(nil, []byte(member), shards) + random.IntN(101))
		}
		if board.Ties == ranking.TiesFirst && math.Abs(score) < 1<<30 {
			score += []float64{0, 0x1p-22, 0.5, 1 - 0x1p-22}[random.IntN(4)]
		}
		scores[member] = score
	}
	return scores
}

func checkRandomPage(t *testing.T, random *rand.Rand, db *store.Store, query Query, want []Row) {
	offset := []int{0, random.IntN(len(want) + 1), random.IntN(len(want) + 1), max(0, len(want)-2+random.IntN(4)), 2*len(want) + 500}[random.IntN(5)]
	limit := []int{1, 1 + random.IntN(100), MaxPageSize}[random.IntN(3)]
	page, err := NewReader(db).Top(t.Context(), query, offset, limit)
	testenv.Must(t, err)
	what := fmt.Sprintf("%+v from %d", query, offset)
	wantRows(t, what, page.Entries, want[min(offset, len(want)):min(offset+limit, len(want))])
	if page.Total != len(want) {
		t.Fatalf("%s: total %d, want %d", what, page.Total, len(want))
	}
}

func checkRandomStanding(t *testing.T, random *rand.Rand, db *store.Store, query Query, want []Row) {
	if len(want) == 0 {
		_, err := NewReader(db).Rank(t.Context(), query, "absent", 1)
		wantRefusal(t, err, RefusalUnknownMember, "absent")
		return
	}
	at := []int{0, len(want) - 1, random.IntN(len(want)), random.IntN(len(want))}[random.IntN(4)]
	around := []int{0, 1, random.IntN(MaxNeighbours + 1)}[random.IntN(3)]
	got, err := NewReader(db).Rank(t.Context(), query, want[at].Member, around)
	testenv.Must(t, err)
	what := fmt.Sprintf("%+v around position %d", query, at)
	wantRows(t, what, []Row{got.Row}, want[at:at+1])
	wantRows(t, what+", above", got.Above, want[max(0, at-around):at])
	wantRows(t, what+", below", got.Below, want[at+1:min(len(want), at+1+around)])

	var gap *ranking.Score
	notAhead := 0
	for _, row := range want {
		if row.Rank >= got.Rank {
			notAhead++
		} else {
			gap = &ranking.Score{Units: max(row.Score.Units-got.Score.Units, got.Score.Units-row.Score.Units), Decimals: row.Score.Decimals}
		}
	}
	if (gap == nil) != (got.Gap == nil) || gap != nil && *gap != *got.Gap {
		t.Fatalf("%s: gap %v, want %v", what, got.Gap, gap)
	}
	if short := 100*float64(notAhead)/float64(len(want)) - got.Percentile; short < -1e-9 || short >= 0.01 || got.Total != len(want) {
		t.Fatalf("%s: percentile %v of %d, want %d of %d", what, got.Percentile, got.Total, notAhead, len(want))
	}
}

func checkRandomFriends(t *testing.T, random *rand.Rand, db *store.Store, query Query, want []Row) {
	members := []string{"absent", "absent"}
	for range min(len(want), 40) {
		members = append(members, want[random.IntN(len(want))].Member)
	}
	got, err := NewReader(db).Friends(t.Context(), query, members)
	testenv.Must(t, err)
	var friends []Friend
	for _, row := range want {
		if slices.Contains(members, row.Member) {
			ahead := slices.DeleteFunc(slices.Clone(friends), func(f Friend) bool { return f.Rank >= row.Rank })
			friends = append(friends, Friend{Row: row, ListRank: len(ahead) + 1})
		}
	}
	if !slices.Equal(got.Entries, friends) || !slices.Equal(got.Missing, []string{"absent"}) || got.Total != len(want) {
		t.Fatalf("%+v: friends\n%+v, want %d in all and\n%+v", query, got, len(want), friends)
	}
}

// Members only trade scores within a shard here, each trade in one command. So in
// every snapshot the score at a rank is the same, and a torn read shows.
func TestQueriesAreSnapshotsOfAChangingBoard(t *testing.T) {
	for name, config := range map[string]store.RedisConfig{
		"standalone": queryStandalone(testenv.Redis(t).URL), "3 shards": queryCluster(testenv.Cluster(t).URL, 3),
	} {
		t.Run(name, func(t *testing.T) {
			const size = 1500
			db, query := registerForQueries(t, config, queryBoard("gifts", "7d")), Query{Board: "gifts"}
			byShard := make([][]string, config.Shards)
			scores := map[string]float64{}
			for i := range size {
				member := strconv.Itoa(i)
				shard := ranking.ShardOf(nil, []byte(member), config.Shards)
				byShard[shard], scores[member] = append(byShard[shard], member), float64(i)
			}
			putScores(t, db, query, scores)
			defer keepChanging(func(random *rand.Rand) {
				members := byShard[random.IntN(len(byShard))]
				// The first of them, who are asked about below, move the most.
				a, b := members[random.IntN(5)], members[random.IntN(len(members))]
				scores[a], scores[b] = scores[b], scores[a]
				putScores(t, db, query, map[string]float64{a: scores[a], b: scores[b]})
			})()

			for i := range 150 {
				page, err := NewReader(db).Top(t.Context(), query, i*9, 50)
				testenv.Must(t, err)
				standing, err := NewReader(db).Rank(t.Context(), query, strconv.Itoa(i%10), 3)
				testenv.Must(t, err)
				for _, row := range slices.Concat(page.Entries, standing.Above, standing.Below, []Row{standing.Row}) {
					if int64(row.Rank)+row.Score.Units != size {
						t.Fatalf("%+v was never on the board", row)
					}
				}
				list, err := NewReader(db).Friends(t.Context(), query, []string{"0", "1", "2", "3", "4", "5", "6", "7"})
				testenv.Must(t, err)
				for i, friend := range list.Entries {
					torn := config.Shards == 1 && int64(friend.Rank)+friend.Score.Units != size
					if torn || list.Total != size || friend.Rank > size || i > 0 && friend.Rank <= list.Entries[i-1].Rank {
						t.Fatalf("friends disagree: %+v", list)
					}
				}
			}
		})
	}
}

// keepChanging calls change again and again, until stop.
func keepChanging(change func(*rand.Rand)) (stop func()) {
	var running sync.WaitGroup
	stopped := make(chan struct{})
	running.Go(func() {
		random := rand.New(rand.NewPCG(1, 2))
		for {
			select {
			case <-stopped:
				return
			default:
				change(random)
			}
		}
	})
	return func() {
		close(stopped)
		running.Wait()
	}
}
