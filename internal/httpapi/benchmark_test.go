package httpapi_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"rollrank/internal/httpapi"
	"rollrank/internal/test/testenv"
	"rollrank/ranking"
	"rollrank/ranking/query"
	"rollrank/ranking/store"
)

const million = 1_000_000

func benchmarkMember(number int) string { return "member" + strconv.Itoa(number) }

// fillStreamers gives half of the members a score each and the rest one equal score.
func fillStreamers(b *testing.B, db *store.Store, client redis.Cmdable, members int) {
	board, spaces := &db.Options().Boards[0], db.Options().Redis.Keyspaces()
	byShard := make([][]redis.Z, len(spaces))
	for i := range members {
		member := benchmarkMember(i)
		shard := ranking.ShardOf(nil, []byte(member), len(spaces))
		byShard[shard] = append(byShard[shard], redis.Z{Member: member, Score: float64(max(1, members/2-i))})
	}
	for shard, entries := range byShard {
		for chunk := range slices.Chunk(entries, 10_000) {
			testenv.Must(b, client.ZAdd(b.Context(), spaces[shard].Board(board, "", board.PeriodAt(now)), chunk...).Err())
		}
	}
}

// BenchmarkReads reads a board of a million members, through HTTP on loopback.
func BenchmarkReads(b *testing.B) {
	b.Run("standalone", func(b *testing.B) {
		server := testenv.Redis(b)
		benchmarkReads(b, openStore(b, server.URL, ""), server.Client, server)
	})
	b.Run("3_shards", func(b *testing.B) {
		cluster := testenv.Cluster(b)
		benchmarkReads(b, openStore(b, cluster.URL, "mode: cluster, shards: 3"), cluster.Client, cluster.Masters...)
	})
}

func cpuSeconds(b *testing.B, servers []*testenv.RedisServer) (sum float64) {
	for _, server := range servers {
		for _, field := range []string{"used_cpu_user", "used_cpu_sys"} {
			seconds, err := strconv.ParseFloat(server.Info(field), 64)
			testenv.Must(b, err)
			sum += seconds
		}
	}
	return sum
}

func benchmarkReads(b *testing.B, db *store.Store, client redis.Cmdable, servers ...*testenv.RedisServer) {
	fillStreamers(b, db, client, million)
	server := httptest.NewServer(httpapi.New(query.NewReader(db), httpapi.Options{}))
	b.Cleanup(server.Close)
	random := rand.New(rand.NewPCG(1, 1))
	untied := func() string { return benchmarkMember(random.IntN(million / 2)) }
	tied := func() string { return benchmarkMember(million/2 + random.IntN(million/2)) }
	friends := func(count int, pick func() string) func() string {
		return func() string {
			var path strings.Builder
			for range count {
				path.WriteString("&member=" + pick())
			}
			return "members?" + path.String()
		}
	}
	for _, read := range []struct {
		name string
		path func() string
	}{
		{"top_100", func() string { return "top?limit=100" }},
		{"deep_page_100", func() string { return fmt.Sprint("top?limit=100&offset=", random.IntN(million)) }},
		{"rank", func() string { return "members/" + untied() }},
		{"rank_among_equals", func() string { return "members/" + tied() + "?around=5&ranking=competition" }},
		{"friends_50", friends(50, untied)},
		{"friends_250_among_equals", friends(query.MaxFriends, tied)},
	} {
		b.Run(read.name, func(b *testing.B) {
			var times []time.Duration
			cpuBefore := cpuSeconds(b, servers)
			for b.Loop() {
				address, began := server.URL+"/v1/boards/streamers/"+read.path(), time.Now()
				got := call(b, http.MethodGet, address, "")
				times = append(times, time.Since(began))
				if got.status != http.StatusOK || !strings.Contains(got.body, `"total":1000000,`) {
					b.Fatalf("got %d %.300s", got.status, got.body)
				}
			}
			b.ReportMetric((cpuSeconds(b, servers)-cpuBefore)*1000/float64(b.N), "redis-cpu-ms/op")
			slices.Sort(times)
			b.ReportMetric(times[len(times)/2].Seconds()*1000, "p50-ms")
			b.ReportMetric(times[len(times)*99/100].Seconds()*1000, "p99-ms")
		})
	}
}

func BenchmarkExport(b *testing.B) {
	for _, members := range []int{1000, 100_000, million} {
		b.Run(strconv.Itoa(members), func(b *testing.B) {
			server := testenv.Redis(b)
			db := openStore(b, server.URL, "")
			fillStreamers(b, db, server.Client, members)
			for b.Loop() {
				var last query.Row
				_, err := query.NewReader(db).Export(b.Context(), query.Query{Board: "streamers"}, func(row query.Row) error {
					last = row
					return nil
				})
				if err != nil || last.Rank != members {
					b.Fatalf("the last row is %+v: %v", last, err)
				}
			}
			b.ReportMetric(float64(b.N*members)/b.Elapsed().Seconds(), "members/s")
		})
	}
}
