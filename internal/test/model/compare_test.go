package model_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"rollrank/internal/test/model"
	"rollrank/internal/test/testenv"
)

type comparison struct {
	name string
	// change is a command that damages the right boards.
	change string
	view   model.View
	want   string
}

func checkComparisons(t *testing.T, client redis.UniversalClient, flush func(), right []string, cases []comparison) {
	t.Helper()
	m := model.New(model.Board{Name: "b", Window: "2d"}, model.Board{Name: "room", Window: "day", Ties: "first"})
	for i, member := range []string{"ann", "bob"} {
		event := gift(member, member, 5, noon.Add(time.Duration(i)*time.Microsecond))
		event.Entries = append(event.Entries, model.Entry{Board: "room", Scope: "a:b", Member: member, Amount: -3})
		m.Add(event)
	}
	for _, c := range cases {
		flush()
		for _, command := range append(right, c.change) {
			var args []any
			for word := range strings.FieldsSeq(command) {
				args = append(args, word)
			}
			testenv.Must(t, client.Do(t.Context(), args...).Err())
		}
		err := m.Compare(t.Context(), client, c.view)
		if c.want == "" && err != nil || c.want != "" && (!errors.Is(err, model.ErrDiffers) || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.want)
		}
	}
}

func TestCompareFindsEachDifference(t *testing.T) {
	client := testenv.Redis(t).Client
	onlyToday := func(_, label string) bool { return label == "20231231" }
	checkComparisons(t, client, func() { client.FlushAll(t.Context()) }, []string{
		"ZADD b:20231231 5 ann 5 bob",
		"ZADD b:20240101 5 ann 5 bob",
		"ZADD room:a:b:20231231 -2.25 ann -2.5 bob",
	}, []comparison{
		{name: "other keys", change: "SET rollrank:state x"},
		{name: "missing key", change: "DEL b:20240101", want: "missing key b:20240101"},
		{name: "extra key", change: "ZADD b:20240102 5 ann", want: "extra key b:20240102"},
		{name: "missing member", change: "ZREM b:20231231 ann", want: `missing member "ann"`},
		{name: "extra member", change: "ZADD b:20231231 0 cat", want: `extra member "cat"`},
		{name: "doubled", change: "ZINCRBY b:20231231 5 bob", want: `"bob" has 10`},
		{name: "fraction", change: "ZINCRBY b:20231231 0.5 bob", want: `"bob" has 5.5`},
		{name: "wrong points with a tie", change: "ZADD room:a:b:20231231 -3.5 bob", want: "want -3"},
		{name: "reversed tie", change: "ZADD room:a:b:20231231 -2.1 bob", want: `"ann" reached -3 points 1 µs before`},
		{name: "unbroken tie", change: "ZADD room:a:b:20231231 -2.25 bob", want: "leads by 0"},
		{name: "period left out", change: "ZREM b:20240101 ann", view: model.View{Present: onlyToday}},
		{name: "period not swept", change: "PING", view: model.View{Present: onlyToday, OthersAbsent: true}, want: "extra key b:20240101"},
	})
}

func TestCompareMergesShards(t *testing.T) {
	cluster := testenv.Cluster(t)
	flush := func() {
		for _, master := range cluster.Masters {
			master.Client.FlushAll(t.Context())
		}
	}
	checkComparisons(t, cluster.Client, flush, []string{
		"ZADD {rollrank:0}:b:20231231 5 ann",
		"ZADD {rollrank:1}:b:20231231 5 bob",
		"ZADD {rollrank:2}:b:20240101 5 ann 5 bob",
		"ZADD {rollrank:1}:room:a:b:20231231 -2.25 ann -2.5 bob",
	}, []comparison{
		{name: "another namespace", change: "ZADD {other:0}:b:20231231 1 cat"},
		{name: "member twice", change: "ZADD {rollrank:2}:b:20231231 5 bob", want: `"bob" is on several shards`},
		{name: "split scope", change: "ZADD {rollrank:0}:room:a:b:20231231 1 cat", want: "scoped key room:a:b:20231231"},
	})
}
