package mapping_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"encoding/hex"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"rollrank/internal/mapping"
	"rollrank/internal/test/testenv"
)

// The IDs of the schemas in newRegistry.
const (
	avroV1 = iota + 1
	avroV2
	protoGift
	jsonGift
	avroUser
	protoUser
	unusedID
)

const firstMessage, tipMessage = "\x00", "\x04\x02\x00"

func fixture(t testing.TB, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("testdata", name))
	testenv.Must(t, err)
	return string(content)
}

func newRegistry(t testing.TB, options ...srfake.Option) *srfake.Registry {
	t.Helper()
	registry := srfake.New(options...)
	t.Cleanup(registry.Close)
	registry.SeedSchema("user", 1, avroUser, sr.Schema{Schema: fixture(t, "avro/user.avsc")})
	registry.SeedSchema("gift", 1, avroV1, sr.Schema{Schema: fixture(t, "avro/gift_v1.avsc")})
	registry.SeedSchema("gift", 2, avroV2, sr.Schema{
		Schema: fixture(t, "avro/gift_v2.avsc"), References: []sr.SchemaReference{{Name: "live.common.User", Subject: "user", Version: 1}},
	})
	registry.SeedSchema("user.proto", 1, protoUser, sr.Schema{Type: sr.TypeProtobuf, Schema: fixture(t, "protobuf/user.proto")})
	registry.SeedSchema("gift.proto", 1, protoGift, sr.Schema{
		Type: sr.TypeProtobuf, Schema: fixture(t, "protobuf/gift.proto"), References: []sr.SchemaReference{{Name: "user.proto", Subject: "user.proto", Version: 1}},
	})
	registry.SeedSchema("gift.json", 1, jsonGift, sr.Schema{Type: sr.TypeJSON, Schema: `{"type":"object"}`})
	return registry
}

func framed(id uint32, payload string) string {
	return string(binary.BigEndian.AppendUint32([]byte{0}, id)) + payload
}

// workloadSpec reads the benchmark's events, through a registry if there is a URL.
func workloadSpec(url string, edits ...func(*mapping.Spec)) mapping.Spec {
	return plainSpec(append([]func(*mapping.Spec){func(s *mapping.Spec) {
		s.Sources[0].ID, s.Sources[0].Time = []string{"event_id"}, "timestamp"
		s.Boards[0].Member, s.Boards[0].Score = "anchor_id", "value"
		if url != "" {
			s.Sources[0].Format, s.Registry.URL = mapping.FormatRegistry, url
		}
	}}, edits...)...)
}

// expectFields shows each expression's value by making it the member.
func expectFields(t *testing.T, url, value string, fields map[string]string) {
	t.Helper()
	for expression, want := range fields {
		spec := workloadSpec(url, func(s *mapping.Spec) { s.Boards[0].Member, s.Boards[0].Score = "("+expression+`) ?? "nil"`, "0" })
		results := mapRecord(t, newMapper(t, spec), record(value))
		if got := summary(results); got != want+"=0" {
			t.Errorf("%s is %s %v, want %s", expression, got, results[0].Rejection, want)
		}
	}
}

func TestAvroFromApacheAvro(t *testing.T) {
	url := newRegistry(t).URL()
	for _, name := range []string{"avro/gift_v2.bin", "avro/gift_v2_blocks.bin"} {
		expectFields(t, url, framed(avroV2, fixture(t, name)), map[string]string{
			"timestamp": "2023-12-25T00:00:01.000002Z", "sender.id": "9223372036854775807", "sender.name": "观众甲",
			"sender.inviter.id": "-9223372036854775808", "receiver.id": "nil", "kind": "PAID", "price * 6": "15.3",
			"refund": "-1234.500000000000000001", "rate": "0.1", "share": "0.007", "test": "true",
			"date(day)": "2023-12-24T16:00:00Z", "date(local)": "2023-12-25T00:00:00.5Z", "order": "123e4567-e89b-12d3-a456-426614174000",
			"labels.room": "9", "len(labels)": "2", `find(parts, .kind == "PAID").count`: "6", "value": "-20",
			"event_id": "5f0c7b0e-0000-4000-8000-000000000002",
		})
	}
	expectFields(t, url, framed(avroV1, fixture(t, "avro/gift_v1.bin")), map[string]string{
		"timestamp": "2023-12-25T00:00:00.1Z", "price ?? value": "520",
	})
}

func TestProtobufFromProtoc(t *testing.T) {
	url := newRegistry(t).URL()
	gift := framed(protoGift, firstMessage+fixture(t, "protobuf/gift.bin"))
	expectFields(t, url, gift, map[string]string{
		"value": "-7", "timestamp": "2023-12-25T00:00:02.123456789Z", "sender.id": "18446744073709551615", "sender.name": "观众乙",
		"sender.inviter.id": "3", "receiver.id": "nil", "kind": "PAID", "price": "-2.55", "rate": "0.1", "share": "0.007",
		"test": "false", "level": "nil", "combo": "0", "bonus": "0", `join(steps, ",")`: "1,-2,300", "parts[0].kind": "FREE",
		"sum(parts, .count)": "10", "labels[7]": "ios", `labels["7"]`: "ios", "offset": "-5", "room": "7200000000000000009",
		"card": "visa", "coins": "nil",
	})
	// Two messages end to end are their merge.
	expectFields(t, url, gift+fixture(t, "protobuf/patch.bin"), map[string]string{
		"value": "8", "sender.name": "renamed", "sender.inviter.id": "3", "len(steps)": "4", "card": "nil", "coins": "30",
	})
	expectFields(t, url, framed(protoGift, tipMessage+fixture(t, "protobuf/tip.bin")), map[string]string{"value": "1000"})
}

func TestProtobufMapSpeltAsEntries(t *testing.T) {
	registry := newRegistry(t)
	schema, _ := registry.GetSchema("gift.proto", 1)
	schema.Schema.Schema = strings.Replace(schema.Schema.Schema, "map<int32, string> labels = 17;",
		"repeated .live.Gift.LabelsEntry labels = 17; message LabelsEntry { option map_entry = true; int32 key = 1; string value = 2; }", 1)
	registry.SeedSchema("gift.proto", 2, unusedID, schema.Schema)
	expectFields(t, registry.URL(), framed(unusedID, firstMessage+fixture(t, "protobuf/gift.bin")), map[string]string{"labels[7]": "ios"})
}

func TestBadFramedRecords(t *testing.T) {
	registry := newRegistry(t)
	const unparsable, nulls, endless, lenient = 20, 21, 22, 23
	registry.SeedSchema("unparsable", 1, unparsable, sr.Schema{Type: sr.TypeProtobuf, Schema: "message {"})
	registry.SeedSchema("nulls", 1, nulls, sr.Schema{Schema: `{"type":"array","items":"null"}`})
	registry.SeedSchema("endless", 1, endless, sr.Schema{Schema: `{"type":"record","name":"R","fields":[{"name":"r","type":["R"]}]}`})
	registry.SeedSchema("lenient", 1, lenient, sr.Schema{Schema: strings.NewReplacer(
		`"live"`, `"db-1.live"`, `"type": "long"}`, `"type": "long", "default": null}`).Replace(fixture(t, "avro/gift_v1.avsc"))})
	avro, proto := fixture(t, "avro/gift_v1.bin"), fixture(t, "protobuf/gift.bin")
	expect(t, workloadSpec(registry.URL()), map[string]string{
		framed(jsonGift, `{"event_id":1,"anchor_id":2,"value":3,"timestamp":1703462400}`): "2=3",
		framed(lenient, avro): "anchor-12345=520",

		`{"event_id":1}`:                                     "malformed: framing",
		framed(avroV1, avro[:len(avro)-1]):                   "malformed: ends too soon",
		framed(avroV1, avro+"x"):                             "malformed: left over",
		framed(protoGift, firstMessage+proto[:len(proto)-1]): "malformed: Protobuf",
		framed(protoGift, "\x02\x08"+proto):                  "malformed: message index",
		framed(unusedID, avro):                               "unknown_schema: does not have it",
		framed(unparsable, firstMessage):                     "unknown_schema: syntax error",
		framed(nulls, "\xfe\xff\xff\xff\xff\xff\xff\x7f"):    "too_large",
		framed(endless, strings.Repeat("\x00", 1000)):        "too_large: nested",
	})
}

func TestSchemaNamedInAHeader(t *testing.T) {
	registry := newRegistry(t)
	schema, _ := registry.GetSchema("gift.proto", 1)
	guid, err := hex.DecodeString(strings.ReplaceAll(schema.GUID, "-", ""))
	testenv.Must(t, err)
	sent := record(fixture(t, "protobuf/tip.bin"))
	sent.Headers = []kgo.RecordHeader{{Key: "__value_schema_id", Value: slices.Concat([]byte{1}, guid, []byte(tipMessage))}}
	if got := summary(mapRecord(t, newMapper(t, workloadSpec(registry.URL())), sent)); got != "anchor-12345=1000" {
		t.Errorf("got %s", got)
	}
}

func TestFailingRegistryIsWaitedOut(t *testing.T) {
	sent := record(framed(avroV2, fixture(t, "avro/gift_v2.bin")))
	for _, reply := range []struct {
		status int
		body   string
	}{
		{401, "secret"}, {403, `{"error_code":40403}`}, {429, ""}, {500, `{"error_code":50001}`}, {503, "<html>"},
		{404, "<html>"}, {404, `{"error_code":404,"message":"HTTP 404 Not Found"}`}, {200, "<html>"}, {200, "{}"},
	} {
		for _, failingPath := range []string{"/schemas/", "/subjects/"} {
			registry := newRegistry(t)
			registry.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
				if !strings.HasPrefix(r.URL.Path, failingPath) {
					return false
				}
				w.WriteHeader(reply.status)
				_, _ = w.Write([]byte(reply.body))
				return true
			})
			mapper := newMapper(t, workloadSpec(strings.Replace(registry.URL(), "//", "//user:secret@", 1)))
			if err := mapper.Map(t.Context(), sent, now, discard); err == nil || strings.Contains(err.Error(), "secret") {
				t.Errorf("%v at %s gives %v", reply, failingPath, err)
			}
			registry.ClearInterceptors()
			if got := summary(mapRecord(t, mapper, sent)); got != "anchor-12345=-20" {
				t.Errorf("after %v at %s: %s", reply, failingPath, got)
			}
			registry.Close()
			if got := summary(mapRecord(t, mapper, sent)); got != "anchor-12345=-20" {
				t.Errorf("a known schema, with the registry down: %s", got)
			}
			if err := mapper.Map(t.Context(), record(framed(avroV1, "")), now, discard); err == nil || strings.Contains(err.Error(), "secret") {
				t.Errorf("a new schema, with the registry down: %v", err)
			}
		}
	}
}

func TestRegistryIsAskedOncePerSchema(t *testing.T) {
	registry := newRegistry(t)
	var known, unknown atomic.Int32
	registry.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == "/schemas/ids/1" {
			known.Add(1)
		} else {
			unknown.Add(1)
		}
		return false
	})
	rules, err := mapping.Compile(workloadSpec(registry.URL()))
	testenv.Must(t, err)
	avro := fixture(t, "avro/gift_v1.bin")
	var mappers sync.WaitGroup
	for range 4 {
		mappers.Go(func() {
			mapper := rules.NewMapper()
			for i := range 200 {
				if err := mapper.Map(t.Context(), record(framed([]uint32{avroV1, unusedID}[i%2], avro)), now, discard); err != nil {
					t.Error(err)
				}
			}
		})
	}
	mappers.Wait()
	// A miss is asked about again after some seconds, which a slow machine may reach.
	if known.Load() != 1 || unknown.Load() > 10 {
		t.Errorf("%d requests for a known ID and %d for an unknown one", known.Load(), unknown.Load())
	}
}

func TestRegistryCredentials(t *testing.T) {
	for header, settings := range map[string]mapping.Registry{
		"Basic dXNlcjpzZWNyZXQ=": {Username: "user", Password: "secret"},
		"Bearer secret":          {BearerToken: "secret"},
	} {
		server := httptest.NewTLSServer(newRegistry(t, srfake.WithAuth(header)).Handler())
		t.Cleanup(server.Close)
		settings.URL, settings.TLS = server.URL+"/", &tls.Config{RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS12}
		settings.TLS.RootCAs.AddCert(server.Certificate())
		expect(t, workloadSpec(server.URL, func(s *mapping.Spec) { s.Registry = settings }), map[string]string{
			framed(avroV1, fixture(t, "avro/gift_v1.bin")): "anchor-12345=520",
		})
	}
}
