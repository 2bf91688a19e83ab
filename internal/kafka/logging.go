package kafka

import (
	"log/slog"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/plugin/kslog"
)

// warningsOnly keeps the client's routine messages out of the service's log.
type warningsOnly struct{ kgo.Logger }

func (warningsOnly) Level() kgo.LogLevel { return kgo.LogLevelWarn }

// WithLogger sends a client's warnings to logger.
func WithLogger(logger *slog.Logger) kgo.Opt {
	return kgo.WithLogger(warningsOnly{kslog.New(logger.With("from", "kafka client"))})
}
