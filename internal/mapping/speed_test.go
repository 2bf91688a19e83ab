package mapping_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"rollrank/internal/mapping"
)

type workload struct {
	spec   mapping.Spec
	record *kgo.Record
	want   string
}

func workloads(t testing.TB) map[string]workload {
	t.Helper()
	const id = `"0b7e6c1e-5a52-4f0e-9d53-7f3c2a1b9e10"`
	url := newRegistry(t).URL()
	tiktok, _, _ := strings.Cut(fixture(t, "samples/tiktok.jsonl"), "\n")
	return map[string]workload{
		"plain":   {workloadSpec(""), record(`{"event_id":` + id + `,"anchor_id":"anchor-12345","value":520,"timestamp":1703462400100}`), "anchor-12345=520"},
		"rfc3339": {workloadSpec(""), record(`{"event_id":` + id + `,"anchor_id":12345,"value":"520","timestamp":"2023-12-25T08:00:00.1+08:00"}`), "12345=520"},
		"nested": {plainSpec(func(s *mapping.Spec) {
			s.Sources[0].Where, s.Sources[0].ID, s.Sources[0].Time = `cmd == "SEND_GIFT" && data.coin_type == "gold"`, []string{"data.tid"}, "data.timestamp"
			s.Boards[0].Member, s.Boards[0].Score, s.Boards[0].Decimals = "data.receiver.uid", "data.price * data.num", 2
		}), record(`{"cmd":"SEND_GIFT","data":{"tid":` + id + `,"uid":3400000000000001,"receiver":{"uid":77},"coin_type":"gold","price":2.55,"num":6,"timestamp":1703462400}}`), "77=1530"},
		"streak": {plainSpec(func(s *mapping.Spec) {
			s.Sources[0].ID, s.Sources[0].Time = []string{"common.msgId"}, "common.createTime"
			s.Sources[0].Streak = &mapping.Streak{Key: []string{"user.id", "giftId", "groupId == 0 ? nil : groupId"}, Count: "repeatCount"}
			s.Boards[0].Member, s.Boards[0].Score = "toUser.id", "increase * gift.diamondCount"
		}), record(tiktok), "6800000000000000001=5x"},
		"avro":     {workloadSpec(url), record(framed(avroV1, fixture(t, "avro/gift_v1.bin"))), "anchor-12345=520"},
		"protobuf": {workloadSpec(url), record(framed(protoGift, firstMessage+fixture(t, "protobuf/gift.bin"))), "anchor-12345=-7"},
	}
}

func TestMappingDoesNotAllocate(t *testing.T) {
	for name, load := range workloads(t) {
		mapper := newMapper(t, load.spec)
		if got := summary(mapRecord(t, mapper, load.record)); got != load.want {
			t.Errorf("%s gives %s", name, got)
		}
		if allocations := testing.AllocsPerRun(1000, func() { _ = mapper.Map(t.Context(), load.record, now, discard) }); allocations > 0 {
			t.Errorf("%s allocates %v times an event", name, allocations)
		}
	}
}

func BenchmarkMap(b *testing.B) {
	loads := workloads(b)
	for _, name := range slices.Sorted(maps.Keys(loads)) {
		b.Run(name, func(b *testing.B) {
			mapper, ctx, sent := newMapper(b, loads[name].spec), b.Context(), loads[name].record
			b.ReportAllocs()
			for b.Loop() {
				if err := mapper.Map(ctx, sent, now, discard); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
