package mapping_test

import (
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"rollrank/internal/mapping"
	"rollrank/ranking"
)

func TestPlainEvents(t *testing.T) {
	expect(t, plainSpec(), map[string]string{
		gift(`"x":0`):                          "ada=5",
		"\ufeff" + gift(`"x":0`) + "\r\n":      "ada=5",
		gift(`"to":"007","n":"-12"`):           "007=-12",
		gift(`"to":18446744073709551615`):      "18446744073709551615=5",
		gift(`"to":-9223372036854775808`):      "-9223372036854775808=5",
		gift(`"to":4.20e1,"n":1e3`):            "42=1000",
		gift(`"t\u006f":"\u89c2\ud83c\udf81"`): "观🎁=5",
		gift(`"n":9007199254740991`):           "ada=9007199254740991",
		gift("\"unused\":\"\xff\""):            "ada=5",
		`null`:                                 "filtered",

		``:                        "malformed",
		`{"id":1,`:                "malformed: unexpected end",
		gift(`"x":[1,}`):          "malformed: invalid character",
		gift(`"x":01`):            "malformed",
		gift(`"x":0`) + `{}`:      "malformed: after top-level value",
		`[` + gift(`"x":0`) + `]`: "malformed: each",
		`"text"`:                  "malformed: not an object",
		"\x00\x00\x00\x00\x07abc": "malformed: format",

		gift(`"id":null`):                       "bad_id: sources.gifts.id (id)",
		gift(`"id":""`):                         "bad_id",
		gift(`"id":{}`):                         "bad_id: an object",
		gift(`"at":null`):                       "bad_time: missing",
		gift(`"at":true`):                       "bad_time",
		gift(`"at":20231225`):                   "bad_time: before 1990",
		gift(`"at":"1969-12-31T23:59:59Z"`):     "bad_time: before 1970",
		gift(`"at":"2023-12-25T13:00:00Z"`):     "ada=5",
		gift(`"at":"2023-12-25T13:00:00.001Z"`): "future: max_future",

		gift(`"n":null`):               "bad_amount: missing",
		gift(`"n":"1,5"`):              "bad_amount: not a number",
		gift(`"n":true`):               "bad_amount",
		gift(`"n":1.5`):                "bad_amount: decimal places",
		gift(`"n":1000000000000000.5`): "bad_amount: decimal places",
		gift(`"n":-9007199254740992`):  "bad_amount: beyond",
		gift(`"n":1e30`):               "bad_amount: beyond",
		gift(`"n":1e999999999`):        "bad_amount",
		gift(`"to":""`):                "no_member skip0: boards.coins.member (to)",
		gift(`"to":["ada"]`):           "bad_member: an array",
		gift("\"to\":\"a\xff\""):       "bad_member: UTF-8",
	})
}

func TestLimits(t *testing.T) {
	text := func(n int) string { return strings.Repeat("a", n) }
	nested := func(n int) string { return strings.Repeat("[", n) + strings.Repeat("]", n) }
	array := func(n int, element string) string { return "[" + strings.Repeat(element+",", n-1) + element + "]" }
	expect(t, plainSpec(func(s *mapping.Spec) { s.Boards[0].Where, s.Boards[0].Scope = "len(list) >= 0", `room ?? "r"` }), map[string]string{
		gift(`"x":"` + text(4<<20-100) + `"`):               "r/ada=5",
		gift(`"x":"` + text(4<<20) + `"`):                   "too_large: the limit is 4194304",
		gift(`"x":` + nested(63)):                           "r/ada=5",
		gift(`"x":` + nested(64)):                           "too_large: nested",
		gift(`"x":` + nested(1<<20)):                        "too_large: nested",
		gift(`"x":` + array(20_000, "1")):                   "r/ada=5",
		gift(`"list":` + array(10_000, "1")):                "r/ada=5",
		gift(`"list":` + array(10_001, "1")):                "too_large: elements",
		gift(`"list":` + array(30, array(10_000, "1"))):     "too_large: values",
		gift(`"id":"` + text(1024) + `"`):                   "r/ada=5",
		gift(`"id":"` + text(1025) + `"`):                   "too_large: the limit is 1024",
		gift(`"to":"` + text(512) + `"`):                    "r/" + text(512) + "=5",
		gift(`"to":"` + text(513) + `"`):                    "too_large: the limit is 512",
		gift(`"room":"` + text(257) + `"`):                  "too_large: the limit is 256",
		gift(`"room":1e300`):                                "too_large: the limit is 256",
		gift(`"n":"` + strings.Repeat(`\u0001`, 1e5) + `"`): "bad_amount",
		gift(`"n":` + strings.Repeat("9", 1<<20)):           "bad_amount",
	})
}

func TestDecimals(t *testing.T) {
	expect(t, plainSpec(func(s *mapping.Spec) { s.Boards[0].Score, s.Boards[0].Decimals = "n * (count ?? 1) / (parts ?? 1)", 2 }), map[string]string{
		gift(`"n":2.55,"count":6`):                      "ada=1530",
		gift(`"n":"2.55","count":"-6"`):                 "ada=-1530",
		gift(`"n":15.299999999999999`):                  "ada=1530",
		gift(`"n":0.30000000000000004,"count":123456`):  "ada=3703680",
		gift(`"n":10,"count":3,"parts":3`):              "ada=1000",
		gift(`"n":1500000000000000000000,"parts":1e18`): "bad_amount: overflow",
		gift(`"n":10,"parts":3`):                        "bad_amount: 3.333333... has more than 2 decimal places",
		gift(`"n":0.001`):                               "bad_amount: decimal places",
		gift(`"n":15.3000000001`):                       "bad_amount: decimal places",
		gift(`"parts":0`):                               "bad_amount: division by zero",
	})
}

func TestSeveralBoards(t *testing.T) {
	expect(t, plainSpec(func(s *mapping.Spec) {
		s.Sources[0].Where = `type != "chat"`
		s.Boards = []mapping.Board{
			{Name: "streamers", Member: "to", Score: "n", Where: "!free"},
			{Name: "gifters", Member: "from", Scope: "room", Score: "spent ?? n", Where: "!free"},
		}
	}), map[string]string{
		gift(`"from":"bo","room":9`):             "ada=5 9/bo=5",
		gift(`"room":9,"spent":"x"`):             "ada=5 skip1",
		gift(`"from":"bo"`):                      "ada=5 skip1",
		gift(`"to":null`):                        "no_member skip0 skip1",
		gift(`"from":"bo","room":9,"spent":0.5`): "bad_amount: boards.gifters.score",
		`{"type":"chat"}`:                        "filtered",
		`{"free":true}`:                          "filtered",
		gift(`"free":3`):                         "bad_expression: boards.streamers.where",
	})
}

func TestEach(t *testing.T) {
	expect(t, plainSpec(func(s *mapping.Spec) {
		s.Sources[0].Each, s.Sources[0].Where = "filter(list, #.n != 0)", `lower(item.kind ?? "") != "test"`
		s.Boards[0].Score = "item.n * n"
	}), map[string]string{
		gift(`"list":[{"n":1},{"n":0},{"n":2,"kind":"TEST"},{"n":3}]`): "ada=5; filtered; ada=15",
		gift(`"list":[{"n":1},{}]`):                                    "ada=5; bad_amount: item 1",
		gift(`"list":[]`):                                              "filtered",
	})
	expect(t, plainSpec(func(s *mapping.Spec) { s.Sources[0].Each, s.Sources[0].Where = "list", `type != "chat"` }), map[string]string{
		gift(`"list":[1,2]`): "ada=5; ada=5",
		gift(`"list":{}`):    "malformed: not an array",
		gift(`"x":0`):        "malformed: not an array",
		`{"type":"chat"}`:    "filtered",
	})
}

func withStreak(s *mapping.Spec) {
	s.Sources[0].Streak = &mapping.Streak{Key: []string{"to", "combo"}, Count: "count"}
	s.Boards[0].Score = "increase * n"
}

func TestStreak(t *testing.T) {
	expect(t, plainSpec(withStreak), map[string]string{
		gift(`"combo":7,"count":3`):                      "ada=5x",
		gift(`"combo":"","count":3`):                     "ada=15",
		gift(`"count":"4","n":2.5`):                      "ada=10",
		gift(`"combo":7`):                                "bad_amount: streak.count",
		gift(`"combo":7,"count":-1`):                     "bad_amount: whole number",
		gift(`"combo":7,"count":1.5`):                    "bad_amount: whole number",
		gift(`"combo":[],"count":1`):                     "bad_id: streak.key",
		gift(`"combo":7,"count":2,"n":4503599627370495`): "ada=4503599627370495x",
		gift(`"combo":7,"count":2,"n":4503599627370496`): "bad_amount: times 2",
	})
	mapper := newMapper(t, plainSpec(withStreak))
	if streak := mapRecord(t, mapper, record(gift(`"count":3`)))[0].Event.Streak; streak != (ranking.Streak{}) {
		t.Errorf("a gift on its own has the streak %v", streak)
	}
}

func TestSourcesShareATopic(t *testing.T) {
	spec := plainSpec(func(s *mapping.Spec) {
		s.Sources = append(s.Sources, s.Sources[0])
		s.Sources[0].Where, s.Sources[1].Name, s.Sources[1].Where = "a", "tips", "b"
		s.Boards = append(s.Boards, mapping.Board{Name: "tips", Member: `"all"`, Score: "1", Sources: []string{"tips"}})
	})
	expect(t, spec, map[string]string{
		gift(`"a":true,"b":true`): "ada=5; ada=5 all=1",
		gift(`"a":true`):          "ada=5",
		gift(`"b":true`):          "ada=5 all=1",
		gift(`"x":0`):             "filtered",
	})
	mapper := newMapper(t, spec)
	if source := mapRecord(t, mapper, record(gift(`"b":true`)))[0].Event.Source; source != 1 {
		t.Errorf("the second source's event has source %d", source)
	}
	if got := summary(mapRecord(t, mapper, &kgo.Record{Topic: "gifts"})); got != "filtered" {
		t.Errorf("a tombstone gives %s", got)
	}
}

func TestRedrivenRecordKeepsItsTimestamp(t *testing.T) {
	mapper := newMapper(t, plainSpec(func(s *mapping.Spec) { s.Sources[0].Time, s.Sources[0].TimeUnit = "kafka.timestamp", "s" }))
	sent := record(gift(`"x":0`))
	if got := mapRecord(t, mapper, sent)[0].Event.Micros; got != now.UnixMicro() {
		t.Errorf("a fresh record is dated %s", time.UnixMicro(got))
	}
	sent.Headers = []kgo.RecordHeader{{Key: mapping.HeaderTimestamp, Value: []byte("1703462400123")}}
	if got := mapRecord(t, mapper, sent)[0].Event.Micros; got != 1703462400123000 {
		t.Errorf("a redriven record is dated %s", time.UnixMicro(got))
	}
}

// These bytes are in Redis. If this test must change, every remembered event would count again.
func TestStoredIdentities(t *testing.T) {
	const index1, count3 = "\x00\x00i\x00\x00\x00\x00\x00\x00\x00\x01", "\x00\x00c\x00\x00\x00\x00\x00\x00\x00\x03"
	compound := func(s *mapping.Spec) { s.Sources[0].ID = []string{"id", "part"} }
	each := func(s *mapping.Spec) { s.Sources[0].Each = "list" }
	byItem := func(s *mapping.Spec) { s.Sources[0].Fields = map[string]string{"id": "item"} }
	for _, c := range []struct {
		spec            mapping.Spec
		fields, id, key string
	}{
		{plainSpec(), `"id":42`, "\x00\x0242", ""},
		{plainSpec(), `"id":"42"`, "\x00\x0242", ""},
		{plainSpec(), `"id":42.0`, "\x00\x0242", ""},
		{plainSpec(), `"id":"042"`, "\x00\x03042", ""},
		{plainSpec(), `"id":-1.50`, "\x00\x04-1.5", ""},
		{plainSpec(), `"id":340282366920938463463374607431768211455`, "\x00\x27340282366920938463463374607431768211455", ""},
		{plainSpec(compound), `"id":"a","part":"bc"`, "\x00\x01a\x00\x02bc", ""},
		{plainSpec(compound), `"id":"ab","part":true`, "\x00\x02ab\x00\x04true", ""},
		{plainSpec(func(s *mapping.Spec) { s.Sources[0].ID = []string{"date(at)"} }), `"at":1703462400.5`, "\x00\x162023-12-25T00:00:00.5Z", ""},
		{plainSpec(each), `"list":[8,9]`, "\x00\x011" + index1, ""},
		{plainSpec(each, byItem), `"list":[8,9]`, "\x00\x019", ""},
		{plainSpec(withStreak), `"count":3`, "\x00\x011" + count3, ""},
		{plainSpec(withStreak, each), `"count":3,"combo":7,"list":[8,9]`, "\x00\x011" + index1 + count3, "\x00\x03ada\x00\x017"},
	} {
		results := mapRecord(t, newMapper(t, c.spec), record(gift(c.fields)))
		event := results[len(results)-1].Event
		if event.ID != ranking.FingerprintOf([]byte(c.id)) {
			t.Errorf("%s: the ID is not that of %q", c.fields, c.id)
		}
		if want := (ranking.Streak{Key: ranking.FingerprintOf([]byte(c.key)), Count: 3}); c.key != "" && event.Streak != want {
			t.Errorf("%s: the streak is not that of %q", c.fields, c.key)
		}
	}
	id := mapRecord(t, newMapper(t, plainSpec()), record(gift(`"id":12`)))[0].Event.ID
	if got := hex.EncodeToString(id[:]); got != "0acc385a8a4a04f2e5c9f389" {
		t.Errorf("the fingerprint of ID 12 is %s", got)
	}
}

func TestRefusedSpecs(t *testing.T) {
	source := func(edit func(*mapping.Source)) mapping.Spec {
		return plainSpec(withStreak, func(s *mapping.Spec) { edit(&s.Sources[0]) })
	}
	board := func(edit func(*mapping.Board)) mapping.Spec {
		return plainSpec(withStreak, func(s *mapping.Spec) {
			s.Sources[0].Fields = map[string]string{"gain": "increase * 2"}
			edit(&s.Boards[0])
		})
	}
	for want, spec := range map[string]mapping.Spec{
		"sources.gifts.id: an expression is required": source(func(s *mapping.Source) { s.ID = nil }),
		"sources.gifts.id: increase may":              source(func(s *mapping.Source) { s.ID = []string{"increase"} }),
		"sources.gifts.time: now() is refused":        source(func(s *mapping.Source) { s.Time = "now()" }),
		"sources.gifts.time_unit: \"sec\"":            source(func(s *mapping.Source) { s.TimeUnit = "sec" }),
		"sources.gifts.format: \"avro\"":              source(func(s *mapping.Source) { s.Format = "avro" }),
		"sources.gifts.format: registry needs":        source(func(s *mapping.Source) { s.Format = mapping.FormatRegistry }),
		"sources.gifts.streak.count: increase may":    source(func(s *mapping.Source) { s.Streak.Count = "increase" }),
		"sources.gifts.fields.unused: unexpected":     source(func(s *mapping.Source) { s.Fields = map[string]string{"unused": "a +"} }),
		"sources.gifts.fields.kafka: the name":        source(func(s *mapping.Source) { s.Fields = map[string]string{"kafka": "a"} }),
		"sources.gifts.fields.a: fields refer":        source(func(s *mapping.Source) { s.Fields = map[string]string{"a": "b", "b": "a"} }),
		"boards.coins.score: increase needs a streak": source(func(s *mapping.Source) { s.Streak = nil }),
		"boards.coins.sources: there is no source":    board(func(b *mapping.Board) { b.Sources = []string{"tips"} }),
		"boards.coins.score: increase may":            board(func(b *mapping.Board) { b.Score, b.Op = "gain", ranking.OpMax }),
		"boards.coins.score: increase may stand":      board(func(b *mapping.Board) { b.Score = "gain + 1" }),
		"boards.coins.where: increase may":            board(func(b *mapping.Board) { b.Where = "gain > 0" }),
		"boards.coins.member: increase may":           board(func(b *mapping.Board) { b.Member = "gain" }),
		"schema_registry.url: must be":                plainSpec(func(s *mapping.Spec) { s.Registry.URL = "user:secret@registry" }),
		"boards.coins.score: for source tips: increase needs": plainSpec(withStreak, func(s *mapping.Spec) {
			s.Sources = append(s.Sources, mapping.Source{Name: "tips", ID: []string{"id"}, Time: "at"})
		}),
	} {
		_, err := mapping.Compile(spec)
		if refusal, ok := errors.AsType[*mapping.SpecError](err); !ok || !strings.HasPrefix(refusal.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestTopLevelFields(t *testing.T) {
	rules, err := mapping.Compile(plainSpec(func(s *mapping.Spec) { s.Boards[0].Score = "gift.price * n" }))
	if got := rules.TopLevelFields("gifts"); err != nil || !slices.Equal(got, []string{"at", "gift", "id", "n", "to"}) {
		t.Errorf("got %v, %v", got, err)
	}
}
