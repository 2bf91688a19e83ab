// Package store is the connection to Redis, and the state and positions that
// writers, upkeep and queries all go by.
package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"rollrank/lua"
	"rollrank/ranking"
)

var (
	// ErrRefused marks a configuration that what is in Redis does not allow.
	ErrRefused = errors.New("refused")
	// ErrNoState means that Redis has never been written to, or has been wiped.
	ErrNoState = errors.New("Redis holds no state for this namespace") //nolint:staticcheck // Redis is a name.
	// ErrOldFormat means that Redis has yet to be migrated, which Join does.
	ErrOldFormat = fmt.Errorf("%w: it holds format %s, or is being migrated from it", ErrRewound, format1)
	// ErrRewound means that Redis is not as a writer left it. The
	// writer reloads its positions and reads on from there.
	ErrRewound = errors.New("Redis is not in the expected state") //nolint:staticcheck // Redis is a name.
)

// Options describe a deployment to its Store.
type Options struct {
	Redis       RedisConfig
	Boards      []ranking.Board
	Sources     []ranking.Source
	DedupWindow time.Duration
	// Logger and Metrics may be nil.
	Logger  *slog.Logger
	Metrics prometheus.Registerer
	// Clock replaces both Redis's clock and this machine's.
	Clock func() time.Time
	// LocalClock replaces this machine's clock alone.
	LocalClock func() time.Time
}

// Topics lists the topics of every source, sorted.
func (o *Options) Topics() []string {
	var topics []string
	for _, source := range o.Sources {
		topics = append(topics, source.Topics...)
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

// Store is the boards in Redis. It is safe for concurrent use.
type Store struct {
	options Options
	client  redis.UniversalClient
	shards  []*Shard
	bans    Bans
	metrics *metrics
	logger  *slog.Logger
	clock   atomic.Pointer[clockReading]

	warnOfImbalance sync.Once
}

// Shard is one hash slot's share of the boards. It runs the whole protocol by itself.
type Shard struct {
	Store  *Store
	Number int
	Keys   ranking.Keyspace
	view   atomic.Pointer[View]
	// declared is set once this process has put its configuration in the state.
	declared atomic.Bool
}

// Open prepares a Store. It connects when first used.
func Open(options Options) (*Store, error) {
	client, err := options.Redis.connect()
	if err != nil {
		return nil, err
	}
	store := &Store{
		options: options,
		client:  client,
		bans:    newBans(options.Boards),
		metrics: newMetrics(&options),
		logger:  options.Logger,
	}
	if store.logger == nil {
		store.logger = slog.New(slog.DiscardHandler)
	}
	for number, keys := range options.Redis.Keyspaces() {
		shard := &Shard{Store: store, Number: number, Keys: keys}
		shard.view.Store(store.newView("", "", &State{}))
		store.shards = append(store.shards, shard)
	}
	return store, nil
}

// Close releases the connections.
func (s *Store) Close() error { return s.client.Close() }

// Options are those that the Store was opened with. Callers leave them unchanged.
func (s *Store) Options() *Options { return &s.options }

// Shards are in the order of their numbers.
func (s *Store) Shards() []*Shard { return s.shards }

// Logger is never nil.
func (s *Store) Logger() *slog.Logger { return s.logger }

// Client is for plain commands. Scripts go through Call.
func (s *Store) Client() redis.UniversalClient { return s.client }

// Bans are those of this configuration.
func (s *Store) Bans() *Bans { return &s.bans }

// View is the shard's state as of its last Refresh or Swap.
func (sh *Shard) View() *View { return sh.view.Load() }

// EachShard works on all shards at once, and stops them at the first error.
func (s *Store) EachShard(ctx context.Context, work func(context.Context, *Shard) error) error {
	if len(s.shards) == 1 {
		return work(ctx, s.shards[0])
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, shard := range s.shards {
		group.Go(func() error { return work(ctx, shard) })
	}
	return group.Wait()
}

// Call runs a script once, and measures it.
func (s *Store) Call(ctx context.Context, script lua.Script, keys []string, arguments ...any) *redis.Cmd {
	began := time.Now()
	reply := script.Run(ctx, s.client, keys, arguments...)
	if err := reply.Err(); err == nil || errors.Is(err, redis.Nil) {
		s.metrics.scriptDuration.WithLabelValues(script.Name).Observe(time.Since(began).Seconds())
	} else if ctx.Err() == nil {
		s.metrics.redisErrors.Inc()
	}
	return reply
}
