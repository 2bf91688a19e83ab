package httpapi_test

import (
	"fmt"
	"net/http/httptest"
	"testing"
	"time"

	"rollrank/internal/config"
	"rollrank/internal/httpapi"
	"rollrank/internal/test/testenv"
	"rollrank/ranking"
	"rollrank/ranking/query"
	"rollrank/ranking/store"
	"rollrank/ranking/write"
)

const boardsYAML = `
kafka: {brokers: [unused:9092], group: rollrank}
redis: {url: "%s", %s}
timezone: Asia/Shanghai
sources:
  gifts: {topics: [gifts], id: id, time: time}
boards:
  streamers: {window: 7d, member: member, score: value, decimals: 2}
  rooms: {window: day, scope: room, member: member, score: value}
  season: {window: 30d, member: member, score: value}
  hourly: {window: 24h, member: member, score: value}
  cup: {window: all, member: member, score: value, from: 2023-12-01, until: 2024-01-01}
`

var (
	now          = time.Date(2023, 12, 25, 4, 0, 0, 0, time.UTC)
	completeFrom = time.Date(2023, 12, 20, 4, 0, 0, 0, time.UTC)
)

const (
	streamersKey = "streamers:20231225"
	markupMember = `<img src=x onerror="document.title='run'">`
)

func openStore(t testing.TB, url, moreRedis string) *store.Store {
	t.Helper()
	cfg, err := config.Parse(fmt.Appendf(nil, boardsYAML, url, moreRedis))
	testenv.Must(t, err)
	cfg.Store.Clock = func() time.Time { return now }
	db, err := store.Open(cfg.Store)
	testenv.Must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	testenv.Must(t, db.Register(t.Context(), store.Origin{Since: completeFrom}))
	return db
}

// serveGifts serves boards on which some gifts have been counted.
func serveGifts(t *testing.T, options httpapi.Options) (*httptest.Server, *testenv.RedisServer) {
	t.Helper()
	redis := testenv.Redis(t)
	db := openStore(t, redis.URL, "")
	batch := write.NewBatch(db, nil)
	add := func(board int, scope, member string, amount int64, at time.Time) {
		batch.Add(&ranking.Event{
			ID: ranking.FingerprintOf(fmt.Append(nil, batch.Len())), Micros: at.UnixMicro(),
			Entries: []ranking.Entry{{Board: board, Scope: []byte(scope), Member: []byte(member), Amount: amount}},
		}, ranking.Partition{}, 0)
	}
	add(0, "", "whale", ranking.MaxScore-1, now)
	add(0, "", markupMember, 2000, now)
	add(0, "", "a/b ?#%+主播", 1530, now)
	add(0, "", "007", 1530, now.AddDate(0, 0, -1))
	for i := range 8 {
		add(0, "", fmt.Sprint("small", i), int64(-i), now)
	}
	add(1, "room 1", "ann", 5, now)
	add(1, "room 2", "bob", 6, now)
	writer := write.NewWriter(db, store.Positions{{}: {store.NoPosition}})
	_, err := writer.Dedup(t.Context(), batch, nil)
	testenv.Must(t, err)
	_, err = writer.Score(t.Context())
	testenv.Must(t, err)
	server := httptest.NewServer(httpapi.New(query.NewReader(db), options))
	t.Cleanup(server.Close)
	return server, redis
}
