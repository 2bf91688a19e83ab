// Command baseline is the consumer that an expert writes in a day, for the
// benchmark to run beside rollrank: one script call for 1,000 events of a
// partition, SET NX EX for each ID, sums by member in Lua, and decoding
// overlapped with Redis.
package main

import (
	"context"
	"flag"
	"fmt"
	"hash/crc32"
	"log"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
	_ "time/tzdata"

	"github.com/redis/go-redis/v9"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

const (
	eventsPerCall = 1000
	// With two writers, Redis has the next call in hand when one ends. Each
	// partition keeps to one writer, so its offsets are marked in order.
	writers      = 2
	queuedChunks = 32
)

var (
	brokers     = flag.String("brokers", "", "Kafka brokers, separated by commas")
	topics      = flag.String("topics", "", "topics, separated by commas")
	group       = flag.String("group", "", "consumer group")
	redisAddr   = flag.String("redis", "", "Redis address")
	shards      = flag.Int("shards", 1, "more than 1 spreads members over that many slots of a Cluster")
	namespace   = flag.String("namespace", "", "name in a Cluster's hash tags")
	zoneName    = flag.String("zone", "UTC", "time zone")
	format      = flag.String("format", "flat", "flat, nested, avro or streak")
	registry    = flag.String("registry", "", "Schema Registry URL, for avro")
	days        = flag.Int("days", 7, "length of the streamers' window")
	fourBoards  = flag.Bool("four-boards", false, "add today's gifters, gifters by room, and streamers with ties")
	dedupWindow = flag.Duration("dedup", 7*24*time.Hour, "how long an ID is remembered")
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

// chunk is some records of one partition, as a call for each shard.
type chunk struct {
	calls []call
	last  *kgo.Record
}

func run() error {
	stopping, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	zone, err := time.LoadLocation(*zoneName)
	if err != nil {
		return err
	}
	decode, err := newDecoder(stopping)
	if err != nil {
		return err
	}
	store := redis.NewUniversalClient(&redis.UniversalOptions{Addrs: []string{*redisAddr}, IsClusterMode: *shards > 1, ReadTimeout: time.Minute})
	defer store.Close()
	kafka, err := kgo.NewClient(
		kgo.SeedBrokers(strings.Split(*brokers, ",")...),
		kgo.ConsumeTopics(strings.Split(*topics, ",")...),
		kgo.ConsumerGroup(*group),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		// The default would leave a partition that joins a waiting fetch idle for 5 s.
		kgo.FetchMaxWait(100*time.Millisecond),
		kgo.AutoCommitMarks(),
		kgo.AutoCommitInterval(100*time.Millisecond),
	)
	if err != nil {
		return err
	}
	defer kafka.Close()

	tasks, ctx := errgroup.WithContext(stopping)
	var queues [writers]chan chunk
	for i := range queues {
		queues[i] = make(chan chunk, queuedChunks)
		tasks.Go(func() error { return write(ctx, store, kafka, queues[i]) })
	}
	tasks.Go(func() error { return read(ctx, kafka, decode, newPlanner(zone), queues) })
	if err := tasks.Wait(); stopping.Err() == nil {
		return err
	}
	return nil
}

func read(ctx context.Context, kafka *kgo.Client, decode decoder, plans *planner, queues [writers]chan chunk) error {
	for {
		fetches := kafka.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		var pieces [][]*kgo.Record
		fetches.EachPartition(func(partition kgo.FetchTopicPartition) {
			pieces = slices.AppendSeq(pieces, slices.Chunk(partition.Records, eventsPerCall**shards))
		})
		for _, records := range pieces {
			next, err := prepare(records, decode, plans)
			if err != nil {
				return err
			}
			select {
			case queues[next.last.Partition%writers] <- next:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
}

func prepare(records []*kgo.Record, decode decoder, plans *planner) (chunk, error) {
	byShard := make([][]gift, *shards)
	for shard := range byShard {
		byShard[shard] = make([]gift, 0, min(len(records), eventsPerCall))
	}
	for _, record := range records {
		g, wanted, err := decode(record.Value)
		if err != nil {
			return chunk{}, fmt.Errorf("offset %d: %w", record.Offset, err)
		}
		if wanted {
			shard := int(crc32.ChecksumIEEE([]byte(g.Anchor))) % *shards
			byShard[shard] = append(byShard[shard], g)
		}
	}
	prepared := chunk{last: records[len(records)-1]}
	for shard, gifts := range byShard {
		if len(gifts) > 0 {
			prepared.calls = append(prepared.calls, plans.plan(shard, gifts))
		}
	}
	return prepared, nil
}

func write(ctx context.Context, store redis.Scripter, kafka *kgo.Client, queue <-chan chunk) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case next := <-queue:
			var calls errgroup.Group
			for _, c := range next.calls {
				calls.Go(func() error { return countScript.Run(ctx, store, c.keys, c.args...).Err() })
			}
			if err := calls.Wait(); err != nil {
				return err
			}
			kafka.MarkCommitRecords(next.last)
		}
	}
}
