package ranking

import (
	"crypto/tls"
	"errors"

	"github.com/redis/go-redis/v9"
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
	URL       string
	Mode      Mode
	Shards    int
	Namespace string
	// TLS replaces the settings that a rediss:// URL implies.
	TLS *tls.Config
}

func (c RedisConfig) connect() (redis.UniversalClient, error) {
	options, err := redis.ParseURL(c.URL)
	if err != nil {
		return nil, errors.New("redis.url is not a Redis URL")
	}
	options.ContextTimeoutEnabled = true
	return redis.NewClient(options), nil
}
