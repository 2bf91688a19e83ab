package main

import (
	"context"

	"github.com/hamba/avro/v2"
	jsoniter "github.com/json-iterator/go"
	"github.com/twmb/franz-go/pkg/sr"
)

type gift struct {
	ID     string `json:"event_id" avro:"event_id"`
	Millis int64  `json:"timestamp" avro:"timestamp"`
	Anchor string `json:"anchor_id" avro:"anchor_id"`
	User   string `json:"user_id" avro:"user_id"`
	Room   string `json:"room_id" avro:"room_id"`
	Value  int64  `json:"value" avro:"value"`
	Streak string `json:"streak_id"`
	Count  int64  `json:"count"`
}

// decoder reads a record's value. A message that is no gift is not wanted.
type decoder func(value []byte) (g gift, wanted bool, err error)

func newDecoder(ctx context.Context) (decoder, error) {
	switch *format {
	case "avro":
		return newAvroDecoder(ctx)
	case "nested":
		return decodeNested, nil
	default:
		return decodeFlat, nil
	}
}

func decodeFlat(value []byte) (g gift, wanted bool, err error) {
	err = jsoniter.ConfigFastest.Unmarshal(value, &g)
	return g, true, err
}

func decodeNested(value []byte) (gift, bool, error) {
	var message struct {
		Type string
		Meta struct {
			ID     string
			Millis int64 `json:"sent_at"`
		}
		Data struct {
			Anchor struct{ ID string }
			Gift   struct{ Price, Quantity int64 }
		}
	}
	err := jsoniter.ConfigFastest.Unmarshal(value, &message)
	return gift{
		ID:     message.Meta.ID,
		Millis: message.Meta.Millis,
		Anchor: message.Data.Anchor.ID,
		Value:  message.Data.Gift.Price * message.Data.Gift.Quantity,
	}, message.Type == "gift", err
}

func newAvroDecoder(ctx context.Context) (decoder, error) {
	client, err := sr.NewClient(sr.URLs(*registry))
	if err != nil {
		return nil, err
	}
	schemas := map[int]avro.Schema{}
	var header sr.ConfluentHeader
	return func(value []byte) (g gift, wanted bool, err error) {
		id, body, err := header.DecodeID(value)
		if err != nil {
			return g, false, err
		}
		if schemas[id] == nil {
			registered, err := client.SchemaByID(ctx, id)
			if err != nil {
				return g, false, err
			}
			if schemas[id], err = avro.Parse(registered.Schema); err != nil {
				return g, false, err
			}
		}
		err = avro.Unmarshal(schemas[id], body, &g)
		return g, true, err
	}, nil
}
