package ranking

import (
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"
)

// Options describe a deployment to its Store.
type Options struct {
	Redis       RedisConfig
	Boards      []Board
	Sources     []Source
	DedupWindow time.Duration
	// Logger and Metrics may be nil.
	Logger  *slog.Logger
	Metrics prometheus.Registerer
	// Clock replaces both Redis's clock and this machine's.
	Clock func() time.Time
}

// Store is the boards in Redis. It is safe for concurrent use.
type Store struct {
	options Options
	client  redis.UniversalClient
	shards  []*shard
}

type shard struct {
	keys Keyspace
}

// Open prepares a Store. It connects when first used.
func Open(options Options) (*Store, error) {
	client, err := options.Redis.connect()
	if err != nil {
		return nil, err
	}
	store := &Store{options: options, client: client}
	for _, keys := range options.Redis.Keyspaces() {
		store.shards = append(store.shards, &shard{keys: keys})
	}
	return store, nil
}

// Close releases the connections.
func (s *Store) Close() error { return s.client.Close() }
