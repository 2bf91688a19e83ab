package query

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"rollrank/internal/test/testenv"
)

const exportedKey = "gifts:20231225"

// exportWhile exports a board of equal scores, and calls disturb after each step of the scan.
func exportWhile(t *testing.T, server *testenv.RedisServer, size int, disturb func(step int)) (rows []Row, err error) {
	db, query := registerForQueries(t, queryStandalone(server.URL), queryBoard("gifts", "7d")), Query{Board: "gifts"}
	putScores(t, db, query, equalScores(size))
	steps := 0
	db.Client().AddHook(testenv.AfterCommand(func(cmd redis.Cmder) {
		if cmd.Name() == "zscan" {
			steps++
			disturb(steps)
		}
	}))
	_, err = NewReader(db).Export(t.Context(), query, func(row Row) error {
		rows = append(rows, row)
		return nil
	})
	return rows, err
}

func wantEachMemberOnce(t *testing.T, rows []Row, members map[string]float64) {
	t.Helper()
	seen := map[string]int{}
	for i, row := range rows {
		if seen[row.Member]++; seen[row.Member] > 1 || row.Rank != i+1 || i > 0 && row.Score.Units > rows[i-1].Score.Units {
			t.Fatalf("row %d is %+v, seen %d times", i, row, seen[row.Member])
		}
	}
	for member := range members {
		if seen[member] == 0 {
			t.Fatalf("%s is lost", member)
		}
	}
}

func TestExportHasEachMemberOnceWhileScoresMove(t *testing.T) {
	const size = 8000
	server, random := testenv.Redis(t), rand.New(rand.NewPCG(3, 4))
	rows, err := exportWhile(t, server, size, func(step int) {
		var changes []redis.Z
		for i := range 200 {
			changes = append(changes,
				redis.Z{Member: "member" + strconv.Itoa(random.IntN(size)), Score: float64(random.IntN(100) - 50)},
				redis.Z{Member: fmt.Sprint("new", step, "-", i), Score: 9})
		}
		testenv.Must(t, server.Client.ZAdd(t.Context(), exportedKey, changes...).Err())
	})
	testenv.Must(t, err)
	wantEachMemberOnce(t, rows, equalScores(size))
}

// A restarted server hashes members anew, so the rest of a scan misses some.
// The newcomers make up the count, so only the server's identity can tell.
func TestExportStartsOverOnAnotherServer(t *testing.T) {
	const size = 5000
	server := testenv.Redis(t)
	rows, err := exportWhile(t, server, size, func(step int) {
		if step == 2 {
			server.Stop()
			server.Start()
			newcomers := make([]redis.Z, size)
			for i := range newcomers {
				newcomers[i].Member = i
			}
			testenv.Must(t, server.Client.ZAdd(t.Context(), exportedKey, newcomers...).Err())
		}
	})
	testenv.Must(t, err)
	wantEachMemberOnce(t, rows, equalScores(size))
}

func TestExportOfAVanishingBoardFailsBeforeAnyRow(t *testing.T) {
	server := testenv.Redis(t)
	rows, err := exportWhile(t, server, 5000, func(int) {
		testenv.Must(t, server.Client.ZPopMin(t.Context(), exportedKey).Err())
	})
	if err == nil || !strings.Contains(err.Error(), "members were removed") || len(rows) > 0 {
		t.Fatalf("got %d rows and %v", len(rows), err)
	}
}

func TestExportSorterDropsRepeatsInMemoryAndOnDisk(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder)
	compare := func(a, b scored) int { return cmp.Or(cmp.Compare(a.score, b.score), cmp.Compare(a.member, b.member)) }
	for _, pileSize := range []int{5000, 700, 30} {
		random := rand.New(rand.NewPCG(5, uint64(pileSize)))
		sorter, err := newExportSorter(3000, pileSize, compare)
		testenv.Must(t, err)
		first := map[string]scored{}
		for range 6000 {
			number := random.IntN(3000)
			entry := scored{member: strings.Repeat("长", number) + "x", score: float64(random.IntN(50)) / 4}
			first[entry.member] = cmp.Or(first[entry.member], entry)
			testenv.Must(t, sorter.add([]scored{entry}))
		}
		total, err := sorter.sort()
		testenv.Must(t, err)
		var got []scored
		testenv.Must(t, sorter.each(func(entry scored) error {
			got = append(got, entry)
			return nil
		}))
		sorter.close()
		if total != len(first) || !slices.Equal(got, slices.SortedFunc(maps.Values(first), compare)) {
			t.Errorf("piles of %d: got %d entries of a total of %d, want %d in order", pileSize, len(got), total, len(first))
		}
	}
	if left, _ := os.ReadDir(folder); len(left) > 0 {
		t.Errorf("%d temporary files are left", len(left))
	}
	t.Setenv("TMPDIR", filepath.Join(folder, "missing"))
	if _, err := newExportSorter(2, 1, compare); err == nil || !strings.Contains(err.Error(), "TMPDIR") {
		t.Errorf("without a temporary folder: %v", err)
	}
}
