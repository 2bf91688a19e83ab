package store

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"rollrank/ranking"
)

// Mode is how Redis is deployed.
type Mode string

// The modes.
const (
	ModeStandalone Mode = "standalone"
	ModeSentinel   Mode = "sentinel"
	ModeCluster    Mode = "cluster"
)

// RedisConfig says where the boards live.
type RedisConfig struct {
	URL       string `json:"-"`
	Mode      Mode
	Shards    int
	Namespace string
	// Username and Password log in to the data nodes, and SentinelPassword to
	// the Sentinels. Each replaces its part of the URL.
	Username         string
	Password         string `json:"-"`
	SentinelPassword string `json:"-"`
	// TLS replaces the settings that a rediss:// URL implies.
	TLS *tls.Config `json:"-"`
}

// Keyspaces has one Keyspace for each shard.
func (c RedisConfig) Keyspaces() []ranking.Keyspace {
	return ranking.Keyspaces(c.Namespace, c.Shards, c.Mode == ModeCluster)
}

// Address is the URL without its user and query, which is where passwords are.
func (c RedisConfig) Address() string {
	address, err := c.parseURL()
	if err != nil {
		return "(not a Redis URL)"
	}
	return address.Scheme + "://" + address.Host + address.Path
}

// Format keeps the passwords out of whatever prints a RedisConfig.
func (c RedisConfig) Format(out fmt.State, _ rune) { _, _ = fmt.Fprint(out, c.Address()) }

// Validate checks the URL against the mode, without connecting.
func (c RedisConfig) Validate() error {
	_, err := c.clientMaker()
	return err
}

func (c RedisConfig) connect() (redis.UniversalClient, error) {
	newClient, err := c.clientMaker()
	if err != nil {
		return nil, fmt.Errorf("redis.url: %w", err)
	}
	redirectLibraryLog()
	return newClient(), nil
}

// The store retries every call itself, and a second loop beneath it would only
// hide an outage for longer. Timeouts are go-redis's 5 s unless the URL says otherwise.
const (
	noRetries = -1
	oneDial   = 1
)

// clientMaker never passes on a parser's error, which may quote a password.
func (c RedisConfig) clientMaker() (func() redis.UniversalClient, error) {
	if _, err := c.parseURL(); err != nil {
		return nil, err
	}
	switch c.Mode {
	case ModeSentinel:
		return c.sentinel()
	case ModeCluster:
		return c.cluster()
	default:
		return c.standalone()
	}
}

func (c RedisConfig) parseURL() (*url.URL, error) {
	if !strings.HasPrefix(c.URL, "redis://") && !strings.HasPrefix(c.URL, "rediss://") {
		return nil, errors.New("must start with redis:// or rediss://, as in redis://localhost:6379/0")
	}
	address, err := url.Parse(c.URL)
	if err == nil {
		_, err = url.ParseQuery(address.RawQuery)
	}
	// A raw /, ? or # in a password ends the host early and pushes the @ past it.
	if err != nil || strings.Contains(c.URL, "#") || strings.Contains(address.Path+address.RawQuery, "@") {
		return nil, errors.New("is not a valid URL: if its password has special characters, percent-encode them or move it to redis.password")
	}
	if address.Hostname() == "" {
		return nil, errors.New("names no host: write it as in redis://localhost:6379/0")
	}
	if c.TLS != nil && address.Scheme != "rediss" {
		return nil, errors.New("must start with rediss:// when redis.tls is set")
	}
	return address, nil
}

var errReplicaReads = errors.New("must not send commands to replicas, which may be behind: remove read_only, replica_only and route_*")

func (c RedisConfig) standalone() (func() redis.UniversalClient, error) {
	options, err := redis.ParseURL(c.URL)
	if err != nil {
		return nil, errors.New("has a database or an option that redis.mode standalone does not take: the form is redis://host:6379/0")
	}
	options.Username, options.Password = cmp.Or(c.Username, options.Username), cmp.Or(c.Password, options.Password)
	options.TLSConfig = c.tlsOver(options.TLSConfig)
	options.MaxRetries, options.DialerRetries = cmp.Or(options.MaxRetries, noRetries), cmp.Or(options.DialerRetries, oneDial)
	options.ContextTimeoutEnabled, options.DisableIdentity = true, true
	options.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	return func() redis.UniversalClient { return redis.NewClient(options) }, nil
}

func (c RedisConfig) sentinel() (func() redis.UniversalClient, error) {
	options, err := redis.ParseFailoverURL(c.URL)
	if err != nil || options.MasterName == "" {
		return nil, errors.New("does not suit redis.mode sentinel: the form is redis://sentinel1:26379/0?master_name=NAME&addr=sentinel2:26379")
	}
	if options.ReplicaOnly || options.RouteByLatency || options.RouteRandomly {
		return nil, errReplicaReads
	}
	options.Username, options.Password = cmp.Or(c.Username, options.Username), cmp.Or(c.Password, options.Password)
	options.SentinelPassword = cmp.Or(c.SentinelPassword, options.SentinelPassword)
	if options.TLSConfig != nil {
		// Each node is checked against its own address, not the first Sentinel's.
		options.TLSConfig.ServerName = ""
	}
	options.TLSConfig = c.tlsOver(options.TLSConfig)
	options.MaxRetries, options.DialerRetries = cmp.Or(options.MaxRetries, noRetries), cmp.Or(options.DialerRetries, oneDial)
	options.ContextTimeoutEnabled, options.DisableIdentity = true, true
	return func() redis.UniversalClient { return redis.NewFailoverClient(options) }, nil
}

func (c RedisConfig) cluster() (func() redis.UniversalClient, error) {
	options, err := redis.ParseClusterURL(c.URL)
	if err != nil {
		return nil, errors.New("does not suit redis.mode cluster: the form is redis://node1:6379?addr=node2:6379")
	}
	if options.ReadOnly || options.RouteByLatency || options.RouteRandomly {
		return nil, errReplicaReads
	}
	options.Username, options.Password = cmp.Or(c.Username, options.Username), cmp.Or(c.Password, options.Password)
	options.TLSConfig = c.tlsOver(options.TLSConfig)
	options.MaxRetries, options.DialerRetries = cmp.Or(options.MaxRetries, noRetries), cmp.Or(options.DialerRetries, oneDial)
	options.ContextTimeoutEnabled, options.DisableIdentity = true, true
	options.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	// go-redis does not reload its slot map when a master dies, only on this timer.
	options.ClusterStateReloadInterval = cmp.Or(options.ClusterStateReloadInterval, time.Second)
	return func() redis.UniversalClient { return redis.NewClusterClient(options) }, nil
}

func (c RedisConfig) tlsOver(implied *tls.Config) *tls.Config {
	if c.TLS == nil {
		return implied
	}
	merged := c.TLS.Clone()
	merged.ServerName = cmp.Or(merged.ServerName, implied.ServerName)
	return merged
}

// go-redis has one logger for the process, which by default writes to stderr.
var redirectLibraryLog = sync.OnceFunc(func() { redis.SetLogger(libraryLog{}) })

// libraryLog is at debug level because the same failures reach callers as errors.
type libraryLog struct{}

func (libraryLog) Printf(ctx context.Context, format string, values ...any) {
	slog.DebugContext(ctx, "redis client", "detail", fmt.Sprintf(format, values...))
}
