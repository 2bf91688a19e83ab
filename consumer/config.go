package consumer

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// StartFrom is where a deployment begins to read on its very first start.
type StartFrom string

// The starting points.
const (
	StartEarliest  StartFrom = "earliest"
	StartLatest    StartFrom = "latest"
	StartCommitted StartFrom = "committed"
	StartAtTime    StartFrom = "time"
)

// Config says how to reach Kafka and what to do at its edges.
type Config struct {
	Brokers         []string
	Group           string
	DeadLetterTopic string
	Start           StartFrom
	// StartTime goes with StartAtTime.
	StartTime time.Time
	// ContinueOnDataLoss accepts records lost from Kafka without an operator.
	ContinueOnDataLoss bool
}

// ClientID names every Kafka client of the service, so that a takeover can
// tell its members from those of the consumer that it replaces.
const ClientID = "rollrank"

// ClientOptions are the options that every Kafka client needs to connect.
func (c Config) ClientOptions() []kgo.Opt {
	return []kgo.Opt{kgo.SeedBrokers(c.Brokers...), kgo.ClientID(ClientID)}
}
