package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"rollrank/internal/kafka"
)

// MaxRate is the most gifts a second that a Generator may be asked for.
const MaxRate = 100_000

const (
	partitions   = 6
	history      = 7 * 24 * time.Hour
	historyGifts = 6000
	// repeatShare of the gifts are sent twice, as a retrying producer would.
	repeatShare = 0.02
	tick        = 50 * time.Millisecond
)

// Generator produces made-up gifts to a topic.
type Generator struct {
	client *kgo.Client
	topic  string
	sent   int
}

// NewGenerator creates the topic if it is missing, and gives an empty one a week of past gifts.
func NewGenerator(ctx context.Context, settings kafka.Config, topic string) (*Generator, error) {
	if err := settings.Ping(ctx); err != nil {
		return nil, err
	}
	client, err := kgo.NewClient(append(settings.ClientOptions(),
		kgo.DefaultProduceTopic(topic), kgo.AllowIdempotentProduceCancellation(), kgo.MetadataMinAge(250*time.Millisecond))...)
	if err != nil {
		return nil, err
	}
	g := &Generator{client: client, topic: topic}
	empty, err := g.ensureTopic(ctx)
	if err == nil && empty {
		now := time.Now()
		err = g.send(ctx, historyGifts, now.Add(-history), now)
	}
	if err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

// Close releases the connections.
func (g *Generator) Close() { g.client.Close() }

// Sent counts the distinct gifts that Kafka has acknowledged. It is not safe during Run.
func (g *Generator) Sent() int { return g.sent }

func (g *Generator) ensureTopic(ctx context.Context) (empty bool, err error) {
	admin := kadm.NewClient(g.client)
	ends, err := admin.ListEndOffsets(ctx, g.topic)
	if err == nil {
		err = ends.Error()
	}
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		const brokerDefault = -1
		if _, err = admin.CreateTopic(ctx, partitions, brokerDefault, nil, g.topic); errors.Is(err, kerr.TopicAlreadyExists) {
			err = nil
		}
	}
	if err != nil {
		return false, fmt.Errorf("prepare topic %s: %w", g.topic, err)
	}
	empty = true
	ends.Each(func(end kadm.ListedOffset) { empty = empty && end.Offset <= 0 })
	return empty, nil
}

// Run sends rate gifts a second until ctx ends.
func (g *Generator) Run(ctx context.Context, rate int) error {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	last, owed := time.Now(), 0.0
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		now := time.Now()
		// A stall is not made up for in one burst.
		owed += float64(rate) * min(now.Sub(last), time.Second).Seconds()
		count := int(owed)
		if err := g.send(ctx, count, last, now); err != nil && ctx.Err() == nil {
			return err
		}
		last, owed = now, owed-float64(count)
	}
}

// send spreads count gifts evenly from one time to another.
func (g *Generator) send(ctx context.Context, count int, from, to time.Time) error {
	var records []*kgo.Record
	for i := range count {
		gift := newGift(from.Add(to.Sub(from) / time.Duration(count) * time.Duration(i+1)))
		value, err := json.Marshal(gift)
		if err != nil {
			return err
		}
		records = append(records, kgo.KeySliceRecord(gift.key(), value))
		if rand.Float64() < repeatShare {
			records = append(records, kgo.KeySliceRecord(gift.key(), value))
		}
	}
	if err := g.client.ProduceSync(ctx, records...).FirstErr(); err != nil {
		return fmt.Errorf("produce to %s: %w", g.topic, err)
	}
	g.sent += count
	return nil
}
