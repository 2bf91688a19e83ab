package main

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/twmb/franz-go/pkg/kgo"

	"rollrank/internal/test/testenv"
)

// format is how a gift is written in a record.
type format string

const (
	flatFormat   format = "flat"
	nestedFormat format = "nested"
	avroFormat   format = "avro"
	streakFormat format = "streak"
)

const avroSchema = `{"type": "record", "name": "Gift", "fields": [
  {"name": "event_id", "type": "string"}, {"name": "timestamp", "type": "long"},
  {"name": "anchor_id", "type": "string"}, {"name": "user_id", "type": "string"},
  {"name": "room_id", "type": "string"}, {"name": "value", "type": "long"}]}`

func (tr traffic) record(topic string, g *gift) *kgo.Record {
	record := &kgo.Record{Topic: topic, Value: tr.format.encode(g)}
	if !tr.unkeyed {
		record.Key = []byte(g.anchorID())
	}
	return record
}

func (f format) encode(g *gift) []byte {
	const flatFields = `{"event_id":"%s","timestamp":%d,"anchor_id":"%s","user_id":"%s","room_id":"%s","value":%d`
	switch f {
	case nestedFormat:
		messageType := "gift"
		if g.like {
			messageType = "like"
		}
		return fmt.Appendf(nil, `{"type":"%s","meta":{"id":"%s","sent_at":%d,"region":"ap-east"},"data":{"room":{"id":"%s","live":true},`+
			`"anchor":{"id":"%s","name":"streamer %d"},"user":{"id":"%s","name":"viewer %d","badges":["fan","vip"]},`+
			`"gift":{"name":"rose","price":%d,"quantity":%d}}}`,
			messageType, g.id, g.millis, g.roomID(), g.anchorID(), g.anchor, g.userID(), g.user, g.price, g.quantity)
	case avroFormat:
		// Avro's long is Go's zigzag varint.
		text := func(to []byte, s string) []byte { return append(binary.AppendVarint(to, int64(len(s))), s...) }
		schemaOne := []byte{0, 0, 0, 0, 1}
		value := binary.AppendVarint(text(schemaOne, g.id.String()), g.millis)
		return binary.AppendVarint(text(text(text(value, g.anchorID()), g.userID()), g.roomID()), g.value())
	case streakFormat:
		return fmt.Appendf(nil, flatFields+`,"streak_id":"%s","count":%d}`,
			g.id, g.millis, g.anchorID(), g.userID(), g.roomID(), g.price, g.streakID(), g.quantity)
	default:
		return fmt.Appendf(nil, flatFields+"}", g.id, g.millis, g.anchorID(), g.userID(), g.roomID(), g.value())
	}
}

// startRegistry serves the one Avro schema, and returns its URL.
func startRegistry(t testenv.T) string {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /schemas/ids/1", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(map[string]string{"schema": avroSchema})
	})
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	return server.URL
}
