package mapping_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"rollrank/internal/mapping"
	"rollrank/internal/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var (
	now         = time.Date(2023, 12, 25, 12, 0, 0, 0, time.UTC)
	shanghai, _ = time.LoadLocation("Asia/Shanghai")
)

// plainSpec reads events such as {"id": 1, "at": 1703462400, "to": "ada", "n": 5}.
func plainSpec(edits ...func(*mapping.Spec)) mapping.Spec {
	spec := mapping.Spec{
		Zone: shanghai, MaxFuture: time.Hour,
		Sources: []mapping.Source{{Name: "gifts", Topics: []string{"gifts"}, ID: []string{"id"}, Time: "at"}},
		Boards:  []mapping.Board{{Name: "coins", Member: "to", Score: "n"}},
	}
	for _, edit := range edits {
		edit(&spec)
	}
	return spec
}

func newMapper(t testing.TB, spec mapping.Spec) *mapping.Mapper {
	t.Helper()
	rules, err := mapping.Compile(spec)
	testenv.Must(t, err)
	return rules.NewMapper()
}

func record(value string) *kgo.Record {
	return &kgo.Record{Topic: "gifts", Value: []byte(value), Timestamp: now}
}

func mapRecord(t testing.TB, mapper *mapping.Mapper, record *kgo.Record) []mapping.Result {
	t.Helper()
	var results []mapping.Result
	testenv.Must(t, mapper.Map(t.Context(), record, now, func(result *mapping.Result) error {
		kept := *result
		kept.Skipped, kept.Event.Entries = slices.Clone(kept.Skipped), slices.Clone(kept.Event.Entries)
		for i, entry := range kept.Event.Entries {
			kept.Event.Entries[i].Scope, kept.Event.Entries[i].Member = slices.Clone(entry.Scope), slices.Clone(entry.Member)
		}
		results = append(results, kept)
		return nil
	}))
	return results
}

func discard(*mapping.Result) error { return nil }

// gift is a plain event in which fields add to or replace the usual ones.
func gift(fields string) string {
	return `{"id":1,"at":1703462400,"to":"ada","n":5,` + fields + `}`
}

// summary spells results as in "ada=5 room/bo=2x; filtered; bad_id".
func summary(results []mapping.Result) string {
	var events []string
	for _, result := range results {
		var words []string
		switch {
		case result.Rejection != nil:
			words = append(words, string(result.Rejection.Reason))
		case result.Filtered:
			words = append(words, "filtered")
		}
		for _, entry := range result.Event.Entries {
			word := strings.TrimPrefix(fmt.Sprintf("%s/%s=%d", entry.Scope, entry.Member, entry.Amount), "/")
			if entry.PerIncrease {
				word += "x"
			}
			words = append(words, word)
		}
		for _, board := range result.Skipped {
			words = append(words, fmt.Sprint("skip", board))
		}
		events = append(events, strings.Join(words, " "))
	}
	return strings.Join(events, "; ")
}

// expect checks each value's summary, and then any cause that follows it after ": ".
func expect(t *testing.T, spec mapping.Spec, cases map[string]string) {
	t.Helper()
	mapper := newMapper(t, spec)
	for value, wanted := range cases {
		want, cause, _ := strings.Cut(wanted, ": ")
		results := mapRecord(t, mapper, record(value))
		rejection := results[len(results)-1].Rejection
		if got := summary(results); got != want || cause != "" && !strings.Contains(rejection.Cause, cause) {
			t.Errorf("%.150s\ngot  %.150s %v\nwant %s", value, got, rejection, wanted)
		}
		if rejection != nil && len(rejection.Cause) > 400 {
			t.Errorf("%.150s: the cause has %d bytes", value, len(rejection.Cause))
		}
	}
}
