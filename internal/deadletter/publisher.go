package deadletter

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/time/rate"

	"rollrank/internal/backoff"
	"rollrank/internal/kafka"
)

const (
	// lettersPerRequest, in bytes, is below Kafka's default limit on a batch.
	lettersPerRequest = 512 << 10
	largestLetter     = 64 << 20
	// letterHeadroom is for the headers that a letter adds to its record.
	letterHeadroom    = 64 << 10
	letterRetention   = 30 * 24 * time.Hour
	deliveryTimeout   = 10 * time.Second
	letterLogInterval = 10 * time.Second
)

// Publisher writes letters to the dead-letter topic.
type Publisher struct {
	topic string
	// sources are the topics whose records the letters hold.
	sources  []string
	client   *kgo.Client
	admin    *kadm.Client
	logger   *slog.Logger
	failures prometheus.Counter
	logging  rate.Sometimes
}

// NewPublisher prepares a Publisher, which connects when first used. It counts each refused write in failures.
func NewPublisher(config kafka.Config, admin *kadm.Client, sources []string, logger *slog.Logger, failures prometheus.Counter) (*Publisher, error) {
	client, err := kgo.NewClient(append(config.ClientOptions(),
		kafka.WithLogger(logger),
		kgo.DefaultProduceTopic(config.DeadLetterTopic),
		// An idempotent write cannot be abandoned, and letters are at-least-once anyway.
		kgo.DisableIdempotentWrite(),
		kgo.RecordDeliveryTimeout(deliveryTimeout),
		kgo.ProducerBatchMaxBytes(largestLetter),
		kgo.ProducerLinger(0),
		kgo.MetadataMinAge(time.Second),
	)...)
	return &Publisher{
		topic: config.DeadLetterTopic, sources: sources, client: client, admin: admin,
		logger: logger, failures: failures, logging: rate.Sometimes{Interval: letterLogInterval},
	}, err
}

// Close releases the connections.
func (p *Publisher) Close() { p.client.Close() }

// Publish returns once Kafka has acknowledged every letter, however long that takes.
func (p *Publisher) Publish(ctx context.Context, letters []*kgo.Record) error {
	if len(letters) > 0 {
		first := map[string]string{}
		for _, header := range letters[0].Headers {
			first[header.Key] = string(header.Value)
		}
		p.logLetters(len(letters), first)
	}
	for len(letters) > 0 {
		count, size := 1, Size(letters[0])
		for ; count < len(letters) && size+Size(letters[count]) <= lettersPerRequest; count++ {
			size += Size(letters[count])
		}
		unsent := letters[:count]
		err := backoff.Retry(ctx, func() (err error) {
			unsent, err = p.send(ctx, unsent)
			return err
		}, func(err error) {
			p.failures.Inc()
			p.logger.Warn("the dead-letter topic did not take a write; no offset moves until it does", "topic", p.topic, "error", err)
			// The topic may have been deleted, or replaced by one with another ID.
			p.client.PurgeTopicsFromProducing(p.topic)
			_ = p.EnsureTopic(ctx)
		})
		if err != nil {
			return err
		}
		letters = letters[count:]
	}
	return nil
}

// logLetters keeps a steady stream of bad events from flooding the log.
func (p *Publisher) logLetters(count int, first map[string]string) {
	p.logging.Do(func() {
		p.logger.Warn("dead-lettering", "records", count, "reason", first[HeaderReason], "cause", first[HeaderError],
			"topic", first[HeaderTopic], "partition", first[HeaderPartition], "offset", first[HeaderOffset])
	})
}

// send returns the letters that were not acknowledged.
func (p *Publisher) send(ctx context.Context, letters []*kgo.Record) (unsent []*kgo.Record, err error) {
	for _, result := range p.client.ProduceSync(ctx, letters...) {
		letter, failure := result.Record, result.Err
		// A broker refuses a whole batch, so only a letter sent alone is known to be too large.
		if isTooLarge(failure) && len(letters) > 1 {
			failure = p.client.ProduceSync(ctx, letter).FirstErr()
		}
		if isTooLarge(failure) {
			failure = p.client.ProduceSync(ctx, WithoutRecord(letter)).FirstErr()
		}
		if failure != nil {
			unsent, err = append(unsent, letter), failure
		}
	}
	return unsent, err
}

func isTooLarge(err error) bool {
	return errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge)
}

// EnsureTopic creates the dead-letter topic if it is missing.
func (p *Publisher) EnsureTopic(ctx context.Context) error {
	name, admin := p.topic, p.admin
	topics, err := admin.ListTopics(ctx, name)
	if err == nil {
		err = topics[name].Err
	}
	if err == nil {
		return nil
	}
	if !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return fmt.Errorf("look up the dead-letter topic %s: %w", name, err)
	}
	settings := map[string]*string{"retention.ms": new(strconv.FormatInt(letterRetention.Milliseconds(), 10))}
	if largest := p.largestRecord(ctx); largest > 0 {
		settings[maxMessageBytes] = new(strconv.Itoa(min(largest+letterHeadroom, largestLetter)))
	}
	_, err = admin.CreateTopic(ctx, -1, -1, settings, name)
	if errors.Is(err, kerr.PolicyViolation) || errors.Is(err, kerr.InvalidConfig) {
		_, err = admin.CreateTopic(ctx, -1, -1, nil, name)
	}
	if err == nil || errors.Is(err, kerr.TopicAlreadyExists) {
		return nil
	}
	if refusal, ok := errors.AsType[*kerr.Error](err); ok && !refusal.Retriable {
		return fmt.Errorf("%w: the dead-letter topic %s is missing and Kafka will not create it (%w): create it, or name another in kafka.dead_letter_topic", kafka.ErrCannotStart, name, err)
	}
	return fmt.Errorf("create the dead-letter topic %s: %w", name, err)
}

const maxMessageBytes = "max.message.bytes"

// largestRecord is 0 where the topics' settings may not be read.
func (p *Publisher) largestRecord(ctx context.Context) (largest int) {
	topics, _ := p.admin.DescribeTopicConfigs(ctx, p.sources...)
	for _, topic := range topics {
		if at := slices.IndexFunc(topic.Configs, func(setting kadm.Config) bool { return setting.Key == maxMessageBytes }); at >= 0 {
			size, _ := strconv.Atoi(topic.Configs[at].MaybeValue())
			largest = max(largest, size)
		}
	}
	return largest
}
