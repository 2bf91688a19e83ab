package consumer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/time/rate"

	"rollrank/internal/backoff"
	"rollrank/internal/mapping"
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

// newLetter copies what it needs, so that a letter does not hold a whole fetch in memory.
func newLetter(record *kgo.Record, rejection *mapping.Rejection) *kgo.Record {
	letter := &kgo.Record{Key: bytes.Clone(record.Key), Value: bytes.Clone(record.Value)}
	timestamp := strconv.FormatInt(record.Timestamp.UnixMilli(), 10)
	for _, header := range record.Headers {
		if !slices.Contains(LetterHeaders, header.Key) {
			letter.Headers = append(letter.Headers, kgo.RecordHeader{Key: header.Key, Value: bytes.Clone(header.Value)})
		} else if millis, err := strconv.ParseInt(string(header.Value), 10, 64); err == nil && header.Key == HeaderTimestamp {
			timestamp = strconv.FormatInt(millis, 10)
		}
	}
	for _, header := range [][2]string{
		{HeaderReason, string(rejection.Reason)}, {HeaderError, rejection.Cause}, {HeaderTopic, record.Topic},
		{HeaderPartition, strconv.Itoa(int(record.Partition))}, {HeaderOffset, strconv.FormatInt(record.Offset, 10)}, {HeaderTimestamp, timestamp},
	} {
		letter.Headers = append(letter.Headers, kgo.RecordHeader{Key: header[0], Value: []byte(header[1])})
	}
	return letter
}

// letterSize is about the memory that a letter takes, which is more than its size in Kafka.
func letterSize(letter *kgo.Record) int {
	const recordOverhead, headerOverhead = 200, 64
	size := recordOverhead + len(letter.Key) + len(letter.Value)
	for _, header := range letter.Headers {
		size += headerOverhead + len(header.Key) + len(header.Value)
	}
	return size
}

// withoutRecord is a letter that only says where its record is.
func withoutRecord(letter *kgo.Record) *kgo.Record {
	headers := slices.DeleteFunc(slices.Clone(letter.Headers), func(header kgo.RecordHeader) bool { return !slices.Contains(LetterHeaders, header.Key) })
	return &kgo.Record{Headers: append(headers, kgo.RecordHeader{Key: HeaderOmitted, Value: []byte("true")})}
}

type deadLetters struct {
	*Consumer
	client  *kgo.Client
	logging rate.Sometimes
}

func newDeadLetters(consumer *Consumer) (*deadLetters, error) {
	client, err := kgo.NewClient(append(consumer.config.ClientOptions(),
		kgo.WithLogger(consumer.clientLogger()),
		kgo.DefaultProduceTopic(consumer.config.DeadLetterTopic),
		// An idempotent write cannot be abandoned, and letters are at-least-once anyway.
		kgo.DisableIdempotentWrite(),
		kgo.RecordDeliveryTimeout(deliveryTimeout),
		kgo.ProducerBatchMaxBytes(largestLetter),
		kgo.ProducerLinger(0),
		kgo.MetadataMinAge(time.Second),
	)...)
	return &deadLetters{Consumer: consumer, client: client, logging: rate.Sometimes{Interval: letterLogInterval}}, err
}

func (d *deadLetters) close() { d.client.Close() }

// publish returns once Kafka has acknowledged every letter, however long that takes.
func (d *deadLetters) publish(ctx context.Context, letters []*kgo.Record) error {
	if len(letters) > 0 {
		first := map[string]string{}
		for _, header := range letters[0].Headers {
			first[header.Key] = string(header.Value)
		}
		d.logLetters(len(letters), first)
	}
	for len(letters) > 0 {
		count, size := 1, letterSize(letters[0])
		for ; count < len(letters) && size+letterSize(letters[count]) <= lettersPerRequest; count++ {
			size += letterSize(letters[count])
		}
		unsent := letters[:count]
		err := backoff.Retry(ctx, func() (err error) {
			unsent, err = d.send(ctx, unsent)
			return err
		}, func(err error) {
			d.metrics.kafkaErrors.WithLabelValues(operationDeadLetter).Inc()
			d.logger.Warn("the dead-letter topic did not take a write; no offset moves until it does", "topic", d.config.DeadLetterTopic, "error", err)
			// The topic may have been deleted, or replaced by one with another ID.
			d.client.PurgeTopicsFromProducing(d.config.DeadLetterTopic)
			_ = d.ensureTopic(ctx)
		})
		if err != nil {
			return err
		}
		letters = letters[count:]
	}
	return nil
}

// logLetters keeps a steady stream of bad events from flooding the log.
func (d *deadLetters) logLetters(count int, first map[string]string) {
	d.logging.Do(func() {
		d.logger.Warn("dead-lettering", "records", count, "reason", first[HeaderReason], "cause", first[HeaderError],
			"topic", first[HeaderTopic], "partition", first[HeaderPartition], "offset", first[HeaderOffset])
	})
}

// send returns the letters that were not acknowledged.
func (d *deadLetters) send(ctx context.Context, letters []*kgo.Record) (unsent []*kgo.Record, err error) {
	for _, result := range d.client.ProduceSync(ctx, letters...) {
		letter, failure := result.Record, result.Err
		// A broker refuses a whole batch, so only a letter sent alone is known to be too large.
		if isTooLarge(failure) && len(letters) > 1 {
			failure = d.client.ProduceSync(ctx, letter).FirstErr()
		}
		if isTooLarge(failure) {
			failure = d.client.ProduceSync(ctx, withoutRecord(letter)).FirstErr()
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

// ensureTopic creates the dead-letter topic if it is missing.
func (d *deadLetters) ensureTopic(ctx context.Context) error {
	name, admin := d.config.DeadLetterTopic, d.admin.client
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
	if largest := d.largestRecord(ctx); largest > 0 {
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
		return fmt.Errorf("%w: the dead-letter topic %s is missing and Kafka will not create it (%w): create it, or name another in kafka.dead_letter_topic", errCannotStart, name, err)
	}
	return fmt.Errorf("create the dead-letter topic %s: %w", name, err)
}

const maxMessageBytes = "max.message.bytes"

// largestRecord is 0 where the topics' settings may not be read.
func (d *deadLetters) largestRecord(ctx context.Context) (largest int) {
	topics, _ := d.admin.client.DescribeTopicConfigs(ctx, d.admin.topics...)
	for _, topic := range topics {
		if at := slices.IndexFunc(topic.Configs, func(setting kadm.Config) bool { return setting.Key == maxMessageBytes }); at >= 0 {
			size, _ := strconv.Atoi(topic.Configs[at].MaybeValue())
			largest = max(largest, size)
		}
	}
	return largest
}
