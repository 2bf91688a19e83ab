package acceptance

import (
	"encoding/csv"
	"fmt"
	"maps"
	"math/big"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"rollrank/internal/test/testenv"
)

// readData returns a data set's path and its rows without the header.
func readData(t *testing.T, name string) (string, [][]string) {
	path := testenv.SharedData(t, name)
	file, err := os.Open(path)
	testenv.Must(t, err)
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	testenv.Must(t, err)
	return path, rows[1:]
}

// product multiplies decimal texts exactly, and must come out whole.
func product(t *testing.T, factors ...string) int64 {
	result := big.NewRat(1, 1)
	for _, text := range factors {
		factor, ok := new(big.Rat).SetString(text)
		if !ok {
			t.Fatalf("%q is not a number", text)
		}
		result.Mul(result, factor)
	}
	if !result.IsInt() {
		t.Fatalf("%v is not whole", factors)
	}
	return result.Num().Int64()
}

// totals is the expected content of Redis, by key and member.
type totals map[string]map[string]int64

func (b totals) add(key, member string, amount int64) {
	if b[key] == nil {
		b[key] = map[string]int64{}
	}
	b[key][member] += amount
}

func (b totals) addToWeeks(t *testing.T, board, timestamp string, zone *time.Location, member string, amount int64) {
	at, err := time.Parse(time.RFC3339, timestamp)
	testenv.Must(t, err)
	for days := range 7 {
		b.add(board+":"+at.In(zone).AddDate(0, 0, days).Format("20060102"), member, amount)
	}
}

func loadZone(t *testing.T, name string) *time.Location {
	zone, err := time.LoadLocation(name)
	testenv.Must(t, err)
	return zone
}

func (b totals) check(t *testing.T, redis *testenv.RedisServer) {
	t.Helper()
	keys, err := redis.Client.Keys(t.Context(), "*").Result()
	testenv.Must(t, err)
	keys = slices.DeleteFunc(keys, func(key string) bool { return strings.HasPrefix(key, "rollrank:") })
	equal(t, "keys", slices.Sorted(slices.Values(keys)), slices.Sorted(maps.Keys(b)))
	for key, want := range b {
		equal(t, key, scores(t, redis, key), want)
	}
}

func TestDonationsFromCSV(t *testing.T) {
	t.Parallel()
	path, rows := readData(t, "agdq2020_donations.csv")
	d := newDeployment(t, testenv.Kafka(t))
	redis := d.withRedis()
	d.source, d.rest = "id: row, time: time", "timezone: America/New_York"
	d.boards = `  donors: {window: 7d, member: donor, score: amount_usd, decimals: 2, keep: forever}
  raised: {window: all, member: '"everyone"', score: amount_usd, decimals: 2}`
	d.start()
	d.run(0, "sent 54200 events", "send", path, "--topic", d.topic, "--row-field", "row", "--key-field", "donor")
	// The grand total is the one published with the data.
	want, zone := totals{"raised:all": {"everyone": 3_163_987_06}}, loadZone(t, "America/New_York")
	for _, row := range rows {
		if row[1] != "" {
			want.addToWeeks(t, "donors", row[0], zone, row[1], product(t, row[2], "100"))
		}
	}
	d.drain()
	want.check(t, redis)
	d.run(0, "3163987.06", "top", "raised")
}

func TestDonationsFromJSONLinesSentTwice(t *testing.T) {
	t.Parallel()
	_, rows := readData(t, "agdq2020_donations.csv")
	d := newDeployment(t, testenv.Kafka(t))
	redis := d.withRedis()
	d.source, d.rest = "id: event_id, time: timestamp", "timezone: Asia/Shanghai"
	d.boards = "  gift_list_cache: {window: 7d, member: anchor_id, score: value, keep: forever}"
	service := d.start()
	var events []string
	want, zone := totals{}, loadZone(t, "Asia/Shanghai")
	for i, row := range rows {
		if cents := product(t, row[2], "100"); row[1] != "" {
			events = append(events, fmt.Sprintf(`{"event_id":%d,"timestamp":%q,"anchor_id":%q,"value":%d}`, i, row[0], row[1], cents))
			want.addToWeeks(t, "gift_list_cache", row[0], zone, row[1], cents)
		}
	}
	d.send(events...)
	d.send(events...)
	d.drain()
	want.check(t, redis)
	service.AwaitMetric(54_200-4_846, "rollrank_events_total", "outcome=duplicate")
}

func TestFastestLapsGiveTheOfficialPositions(t *testing.T) {
	t.Parallel()
	path, rows := readData(t, "f1_fastest_laps.csv")
	d := newDeployment(t, testenv.Kafka(t))
	redis := d.withRedis()
	d.source, d.boards = "id: row, time: date", "  laps: {window: all, scope: race_id, member: driver, score: time_ms, op: min}"
	d.start()
	d.run(0, "sent 8963 events", "send", path, "--topic", d.topic, "--row-field", "row")
	d.drain()
	const race, driver, position, millis = 1, 3, 4, 6
	want, driversAtTime := totals{}, map[string]int64{}
	for _, row := range rows {
		want.add("laps:"+row[race]+":all", row[driver], product(t, row[millis]))
		driversAtTime[row[race]+" "+row[millis]]++
	}
	want.check(t, redis)
	// In this one race the data itself lists the fastest time last.
	const shanghai2025 = "1127"
	for _, row := range slices.DeleteFunc(rows, func(row []string) bool { return row[race] == shanghai2025 }) {
		rank, err := redis.Client.ZRank(t.Context(), "laps:"+row[race]+":all", row[driver]).Result()
		testenv.Must(t, err)
		// Drivers with equal times may be in either order.
		off := rank + 1 - product(t, row[position])
		if max(off, -off) >= driversAtTime[row[race]+" "+row[millis]] {
			t.Errorf("rank %d for %v", rank+1, row)
		}
	}
}

func TestRetailWithRefundsAndBlankCustomers(t *testing.T) {
	t.Parallel()
	path, rows := readData(t, "online_retail.csv")
	d := newDeployment(t, testenv.Kafka(t))
	redis := d.withRedis()
	d.source = "id: row, time: InvoiceDate"
	d.boards = `  spenders: {window: 7d, member: CustomerID, score: Quantity * UnitPrice, decimals: 2, keep: forever}
  products: {window: month, member: StockCode, score: Quantity, keep: forever}`
	d.start()
	d.run(0, "sent 77628 events", "send", path, "--topic", d.topic, "--row-field", "row")
	const stockCode, quantity, date, price, customer = 1, 2, 3, 4, 5
	want := totals{}
	for _, row := range rows {
		want.add("products:"+row[date][:4]+row[date][5:7], row[stockCode], product(t, row[quantity]))
		if row[customer] != "" {
			want.addToWeeks(t, "spenders", row[date], time.UTC, row[customer], product(t, row[quantity], row[price], "100"))
		}
	}
	d.drain()
	want.check(t, redis)
	equal(t, "dead letters", d.count(d.deadLetters()), 0)
}
