package model_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"rollrank/internal/test/model"
	"rollrank/internal/test/testenv"
)

// Sunday, the last day of 2023 in UTC.
var noon = time.Date(2023, 12, 31, 12, 0, 0, 0, time.UTC)

func gift(id, member string, amount int64, at time.Time) model.Event {
	return model.Event{ID: id, Time: at, Entries: []model.Entry{{Board: "b", Member: member, Amount: amount}}}
}

func describe(set model.Set) string {
	var lines []string
	for _, standing := range set.Ranking() {
		lines = append(lines, fmt.Sprintf("%s=%d", standing.Member, standing.Points))
	}
	return strings.Join(lines, " ")
}

func TestKeysOfAnEvent(t *testing.T) {
	auckland, err := time.LoadLocation("Pacific/Auckland")
	testenv.Must(t, err)
	newYork, err := time.LoadLocation("America/New_York")
	testenv.Must(t, err)
	for _, c := range []struct {
		window string
		zone   *time.Location
		at     time.Time
		want   string
	}{
		{"3d", nil, noon, "20231231 20240101 20240102"},
		{"day", auckland, noon, "20240101"},
		{"2h", auckland, noon, "2023123112 2023123113"},
		{"week", nil, noon, "2023W52"},
		{"week", auckland, noon, "2024W01"},
		{"week", nil, time.Date(2021, 1, 3, 0, 0, 0, 0, time.UTC), "2020W53"},
		{"month", auckland, noon, "202401"},
		{"all", nil, noon, "all"},
		// The next day has 23 hours.
		{"2d", newYork, time.Date(2024, 3, 9, 23, 30, 0, 0, newYork), "20240309 20240310"},
	} {
		m := model.New(model.Board{Name: "b", Window: c.window, Zone: c.zone})
		m.Add(gift("1", "ann", 1, c.at))
		var labels []string
		for key := range m.Sets() {
			labels = append(labels, key.Label)
		}
		slices.Sort(labels)
		if got := strings.Join(labels, " "); got != c.want {
			t.Errorf("%s in %v: got %s, want %s", c.window, c.zone, got, c.want)
		}
	}
}

func TestFolding(t *testing.T) {
	yesterday := noon.AddDate(0, 0, -1)
	events := []model.Event{
		gift("1", "ann", 5, yesterday),
		gift("2", "bob", 5, noon),
		gift("3", "ann", 5, noon.Add(time.Hour)),
		gift("4", "ann", 2, noon.Add(time.Hour)),
		gift("5", "bob", 7, noon.Add(2*time.Hour)),
		gift("6", "cat", 5, noon.Add(time.Minute)),
		gift("7", "cat", -5, noon.Add(-time.Minute)),
		gift("2", "bob", 100, noon),
		gift("8", "old", 100, yesterday.AddDate(0, 0, -1)),
		gift("9", "", 100, noon),
	}
	for want, board := range map[string]model.Board{
		"bob=12 ann=12 cat=0": {},
		"ann=12 bob=12 cat=0": {Ties: "first"},
		"cat=0 ann=12 bob=12": {Order: "asc"},
		"bob=7 cat=5 ann=5":   {Op: "max"},
		"bob=7 ann=5 cat=5":   {Op: "max", Ties: "first"},
		"cat=-5 ann=2 bob=5":  {Op: "min"},
		"cat=5 ann=5 bob=7":   {Op: "latest", Order: "asc", Ties: "first"},
		"ann=12 cat=0":        {Banned: []string{"bob"}},
		"cat=5 bob=5":         {From: noon, Until: noon.Add(time.Hour)},
	} {
		board.Name, board.Window = "b", "2d"
		m := model.New(board)
		for _, event := range events {
			m.Add(event)
		}
		if got := describe(m.Set("b", "", noon)); got != want {
			t.Errorf("%+v: got %s, want %s", board, got, want)
		}
	}
}

func TestStreakCountsOnlyIncreases(t *testing.T) {
	m := model.New(model.Board{Name: "b", Window: "all"})
	add := func(id, key string, count int64) {
		event := gift(id, "member-"+key, 10, noon)
		event.Streak = &model.Streak{Key: key, Count: count}
		event.Entries[0].PerIncrease = true
		m.Add(event)
	}
	for _, count := range []int64{1, 4, 2, 4, 5} {
		add("same", "combo", count)
	}
	for id := range 2 {
		add(strconv.Itoa(id), "", 3)
	}
	if got, want := describe(m.Set("b", "", noon)), "member-=60 member-combo=50"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestSourcesHaveTheirOwnIDs(t *testing.T) {
	m := model.New()
	if !m.Add(model.Event{Source: "a", ID: "1"}) || !m.Add(model.Event{Source: "b", ID: "1"}) || m.Add(model.Event{Source: "a", ID: "1"}) {
		t.Error("only the third event is a repeat")
	}
}
