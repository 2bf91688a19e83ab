package query

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"rollrank/internal/test/testenv"
	"rollrank/ranking"
	"rollrank/ranking/store"
	"rollrank/ranking/write"
)

func TestScoreIsShownExactly(t *testing.T) {
	for want, score := range map[string]ranking.Score{
		"0": {Units: 0, Decimals: 0}, "0.00": {Units: 0, Decimals: 2}, "15.30": {Units: 1530, Decimals: 2}, "-0.05": {Units: -5, Decimals: 2}, "-1.00": {Units: -100, Decimals: 2}, "0.99": {Units: 99, Decimals: 2},
		"9007199254740991": {Units: ranking.MaxScore, Decimals: 0}, "-9007199.254740991": {Units: -ranking.MaxScore, Decimals: 9}, "90071992547409.91": {Units: ranking.MaxScore, Decimals: 2},
	} {
		if got, err := json.Marshal(score); err != nil || string(got) != want {
			t.Errorf("%#v is shown as %s (%v), want %s", score, got, err, want)
		}
	}
}

func TestAtNamesAPeriod(t *testing.T) {
	for _, c := range []struct{ window, zone, at, want string }{
		{"7d", "Asia/Shanghai", "", "20231225"},
		{"7d", "Asia/Shanghai", "2023-12-20", "20231220"},
		{"7d", "Asia/Shanghai", "20231220", "20231220"},
		{"7d", "Asia/Shanghai", "2023-12-20T16:00:00Z", "20231221"},
		{"7d", "Asia/Shanghai", "2023-12-20T23:59:59.5", "20231220"},
		{"7d", "Asia/Shanghai", "2023-12-20 23:59", "20231220"},
		{"7d", "UTC", "2023-12-21T01:00:00+08:00", "20231220"},
		{"7d", "UTC", "2023-12-21T01:00:00 08:00", "20231220"},
		{"day", "America/Sao_Paulo", "2018-11-04", "20181104"},
		{"day", "America/Sao_Paulo", "2018-11-03", "20181103"},
		{"week", "UTC", "2021-01-03", "2020W53"},
		{"week", "UTC", "20210104", "2021W01"},
		{"week", "UTC", "2023W07", "2023W07"},
		{"month", "UTC", "202311", "202311"},
		{"24h", "Asia/Shanghai", "2023-12-20", "2023122015"},
		{"24h", "Asia/Shanghai", "2023-12-25", "2023122513"},
		{"hour", "Asia/Shanghai", "2023-12-20T08:30", "2023122000"},
		{"hour", "UTC", "2023122005", "2023122005"},
		{"all", "UTC", "2023-12-20", "all"},
		{"7d", "UTC", "yesterday", ""},
		{"7d", "UTC", "2023-02-30", ""},
		{"7d", "UTC", "01/02/2023", ""},
		{"7d", "UTC", "2023W52", ""},
		{"week", "UTC", "2023W53", ""},
		{"hour", "UTC", "9999-01-01", ""},
		{"all", "UTC", "whenever", ""},
	} {
		board := queryBoard("gifts", c.window)
		zone, err := time.LoadLocation(c.zone)
		testenv.Must(t, err)
		board.Zone = zone
		period, err := board.PeriodNamed(c.at, queryNow)
		if c.want == "" {
			_, err = NewReader(openForQueries(t, queryStandalone("redis://127.0.0.1:1"), board)).ListBoards(c.at)
			wantRefusal(t, err, RefusalBadQuery, c.at)
		} else if err != nil || board.Label(period) != c.want {
			t.Errorf("%+v: got %s, %v", c, board.Label(period), err)
		}
	}
}

func TestQueriesRefuseWhatWouldMislead(t *testing.T) {
	rooms := queryBoard("rooms", "day")
	rooms.Scoped = true
	config := queryStandalone(testenv.Redis(t).URL)
	db := registerForQueries(t, config, queryBoard("week", "7d"), queryBoard("month", "30d"), rooms)
	inCents := queryBoard("week", "7d")
	inCents.Decimals = 2
	other := openForQueries(t, config, inCents, queryBoard("unlisted", "day"))
	testenv.Must(t, other.Refresh(t.Context()))

	for _, c := range []struct {
		store   *store.Store
		query   Query
		refusal Refusal
		cause   string
	}{
		{db, Query{Board: "weak"}, RefusalUnknownBoard, "week, month, rooms"},
		{db, Query{Board: "rooms"}, RefusalBadQuery, "give a scope"},
		{db, Query{Board: "week", Scope: "1"}, RefusalBadQuery, "has no scopes"},
		{db, Query{Board: "week", Ranking: "dense"}, RefusalBadQuery, "dense"},
		{db, Query{Board: "week", At: "2023-12-17"}, RefusalPeriodExpired, "20231217"},
		{db, Query{Board: "month", At: "2023-12-27"}, RefusalPeriodNotBuilt, "20231227"},
		{other, Query{Board: "week"}, RefusalBoardMismatch, "week"},
		{other, Query{Board: "unlisted"}, RefusalBoardMismatch, "unlisted"},
	} {
		_, topErr := NewReader(c.store).Top(t.Context(), c.query, 0, 10)
		_, rankErr := NewReader(c.store).Rank(t.Context(), c.query, "a", 0)
		_, friendsErr := NewReader(c.store).Friends(t.Context(), c.query, []string{"a"})
		_, exportErr := NewReader(c.store).Export(t.Context(), c.query, nil)
		for _, err := range []error{topErr, rankErr, friendsErr, exportErr} {
			wantRefusal(t, err, c.refusal, c.cause)
		}
	}
	for at, want := range map[string][2]string{"2023-12-18": {"", "20231219"}, "": {"20231224", ""}, "2023-12-26": {"20231225", ""}} {
		page, err := NewReader(db).Top(t.Context(), Query{Board: "month", At: at}, 0, 1)
		if got := [2]string{page.Period.Previous, page.Period.Next}; err != nil || got != want {
			t.Errorf("at %q: adjacent periods %q (%v), want %q", at, got, err, want)
		}
	}
}

func TestQueriesReadWhatWasWritten(t *testing.T) {
	board := queryBoard("gifts", "7d")
	board.Ties, board.Decimals, board.Scoped = ranking.TiesFirst, 2, true
	db := registerForQueries(t, queryStandalone(testenv.Redis(t).URL), board)
	batch := write.NewBatch(db, nil)
	for i, gift := range []struct {
		scope, member string
		cents         int64
		daysAgo       int
	}{{"r1", "late", 1530, 0}, {"r1", "early", 1530, 2}, {"r1", "middle", 1530, 1}, {"r1", "refunded", -5, 1}, {"r2", "a", 1, 0}, {"s", "a", 1, 0}} {
		batch.Add(&ranking.Event{
			ID: ranking.FingerprintOf([]byte{byte(i)}), Micros: queryNow.AddDate(0, 0, -gift.daysAgo).UnixMicro(),
			Entries: []ranking.Entry{{Scope: []byte(gift.scope), Member: []byte(gift.member), Amount: gift.cents}},
		}, ranking.Partition{}, 0)
	}
	writer := write.NewWriter(db, store.Positions{{}: {store.NoPosition}})
	_, err := writer.Dedup(t.Context(), batch, nil)
	testenv.Must(t, err)
	_, err = writer.Score(t.Context())
	testenv.Must(t, err)

	for query, want := range map[Query]string{
		{Board: "gifts", Scope: "r1"}:                              "[{1 early 15.30} {2 middle 15.30} {3 late 15.30} {4 refunded -0.05}]",
		{Board: "gifts", Scope: "r1", Ranking: RankingCompetition}: "[{1 early 15.30} {1 middle 15.30} {1 late 15.30} {4 refunded -0.05}]",
		{Board: "gifts", Scope: "r1", At: "2023-12-23"}:            "[{1 early 15.30}]",
	} {
		if page, err := NewReader(db).Top(t.Context(), query, 0, 10); err != nil || fmt.Sprint(page.Entries) != want {
			t.Errorf("%+v: got %v (%v), want %s", query, page.Entries, err, want)
		}
	}
	for limit, more := range map[int]bool{1: true, 2: false} {
		list, err := NewReader(db).ListScopes(t.Context(), "gifts", "", "r", limit)
		if err != nil || !slices.Equal(list.Scopes, []string{"r1", "r2"}[:limit]) || list.More != more {
			t.Errorf("%d scopes: got %+v, %v", limit, list, err)
		}
	}
}

func TestQueriesRunWhileRedisIsFull(t *testing.T) {
	cluster := testenv.Cluster(t)
	board, query := queryBoard("gifts", "7d"), Query{Board: "gifts"}
	db := registerForQueries(t, queryCluster(cluster.URL, 3), board)
	scores := equalScores(1000)
	putScores(t, db, query, scores)
	for _, master := range cluster.Masters {
		testenv.Must(t, master.Client.ConfigSet(t.Context(), "maxmemory", "1").Err())
	}
	if err := cluster.Client.Set(t.Context(), "key", "value", 0).Err(); !redis.IsOOMError(err) {
		t.Fatalf("Redis is not full: %v", err)
	}
	want := sortedRows(board, RankingOrdinal, scores)
	page, err := NewReader(db).Top(t.Context(), query, 900, 5)
	testenv.Must(t, err)
	wantRows(t, "page", page.Entries, want[900:905])
	standing, err := NewReader(db).Rank(t.Context(), query, want[500].Member, 0)
	testenv.Must(t, err)
	wantRows(t, "standing", []Row{standing.Row}, want[500:501])
	wantRows(t, "export", exportedRows(t, db, query), want)
}

func TestQueriesDeepAmongEqualScoresStayCheap(t *testing.T) {
	cluster := testenv.Cluster(t)
	db, query := registerForQueries(t, queryCluster(cluster.URL, 3), queryBoard("gifts", "7d")), Query{Board: "gifts"}
	putScores(t, db, query, equalScores(60_000))
	var replied int
	db.Client().AddHook(testenv.AfterCommand(func(cmd redis.Cmder) {
		if reply, ok := cmd.(*redis.Cmd); ok {
			replied += strings.Count(fmt.Sprint(reply.Val()), "member")
		}
	}))
	page, err := NewReader(db).Top(t.Context(), query, 50_000, 10)
	testenv.Must(t, err)
	standing, err := NewReader(db).Rank(t.Context(), query, page.Entries[0].Member, 2)
	testenv.Must(t, err)
	if standing.Rank != 50_001 || replied == 0 || replied > 1000 {
		t.Errorf("rank %d, after %d members were sent by Redis", standing.Rank, replied)
	}
}

func equalScores(count int) map[string]float64 {
	scores := make(map[string]float64, count)
	for i := range count {
		scores["member"+strconv.Itoa(i)] = 7
	}
	return scores
}
