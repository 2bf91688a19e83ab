package mapping_test

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"rollrank/internal/mapping"
	"rollrank/ranking"
)

// checkResults holds results to what the store relies on.
func checkResults(t *testing.T, results []mapping.Result) {
	t.Helper()
	if len(results) == 0 {
		t.Fatal("no result")
	}
	for _, result := range results {
		event := result.Event
		switch {
		case result.Rejection != nil:
			if cause := result.Rejection.Cause; result.Filtered || len(cause) > 1000 || !utf8.ValidString(cause) || !slices.Contains(mapping.Reasons, result.Rejection.Reason) {
				t.Fatalf("bad rejection %+v", result.Rejection)
			}
		case result.Filtered:
		case len(event.Entries) == 0 || event.Micros < 0 || event.Micros > now.UnixMicro()+3600e6:
			t.Fatalf("bad event %+v", event)
		}
		for _, entry := range event.Entries {
			limit := int64(ranking.MaxScore)
			if entry.PerIncrease {
				limit /= max(event.Streak.Count, 1)
			}
			if len(entry.Member) == 0 || len(entry.Member) > mapping.MaxMemberBytes || !utf8.Valid(entry.Member) || max(entry.Amount, -entry.Amount) > limit {
				t.Fatalf("bad entry %+v", entry)
			}
		}
	}
}

func FuzzJSON(f *testing.F) {
	plain := newMapper(f, plainSpec())
	busy := newMapper(f, plainSpec(withStreak, func(s *mapping.Spec) {
		s.Sources[0].Each, s.Sources[0].Where = "list ?? [1]", "len($env) > 0 && (item < 5 || to in tags)"
		s.Boards[0].Score, s.Boards[0].Decimals = "increase * round(n / item + sum(tags) % 7, 3)", 2
		s.Boards[0].Scope = `fromJSON(inner).room ?? (split(to, "-")[-1][:3] + hour(at))`
	}))
	f.Add(gift(`"at":"2023/12/25 8:00 PM +08","x":[{"y":"\u89c2"},-1.5e3,true,null]`))
	f.Add(gift(`"list":[1,"2.5"],"tags":[3],"combo":"c","count":2,"inner":"{\"room\":9}"`))
	f.Fuzz(func(t *testing.T, value string) {
		checkResults(t, mapRecord(t, busy, record(value)))
		results := mapRecord(t, plain, record(value))
		checkResults(t, results)
		rejection, data := results[0].Rejection, bytes.TrimPrefix([]byte(value), []byte("\ufeff"))
		if rejection != nil && rejection.Reason == mapping.ReasonTooLarge {
			return
		}
		if notJSON := rejection != nil && strings.HasPrefix(rejection.Cause, "not JSON"); notJSON == json.Valid(data) {
			t.Fatalf("encoding/json disagrees with %v", rejection)
		}
		var fields map[string]json.RawMessage
		var member string
		if entries := results[0].Event.Entries; len(entries) > 0 && json.Unmarshal(data, &fields) == nil && json.Unmarshal(fields["to"], &member) == nil &&
			!strings.ContainsRune(member, utf8.RuneError) && member != string(entries[0].Member) {
			t.Fatalf("the member is %q, but encoding/json reads %q", entries[0].Member, member)
		}
	})
}

func FuzzFramed(f *testing.F) {
	url := newRegistry(f).URL()
	partial := newMapper(f, workloadSpec(url))
	whole := newMapper(f, workloadSpec(url, func(s *mapping.Spec) { s.Sources[0].Where = "len($env) > 0" }))
	f.Add(uint8(avroV1), fixture(f, "avro/gift_v1.bin"))
	f.Add(uint8(avroV2), fixture(f, "avro/gift_v2.bin"))
	f.Add(uint8(avroV2), fixture(f, "avro/gift_v2_blocks.bin"))
	f.Add(uint8(protoGift), firstMessage+fixture(f, "protobuf/gift.bin")+fixture(f, "protobuf/patch.bin"))
	f.Add(uint8(protoGift), tipMessage+fixture(f, "protobuf/tip.bin"))
	f.Fuzz(func(t *testing.T, id uint8, payload string) {
		sent := record(framed(uint32((id-1)%protoGift+1), payload))
		some, all := mapRecord(t, partial, sent), mapRecord(t, whole, sent)
		checkResults(t, some)
		checkResults(t, all)
		if len(all[0].Event.Entries) > 0 && summary(some) != summary(all) {
			t.Fatalf("%s when some fields are decoded, and %s when all are", summary(some), summary(all))
		}
	})
}
