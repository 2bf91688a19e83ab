// Package kafka is the connection settings, admin calls and producer that the
// service and its commands share.
package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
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
	// TLS is nil for plain text.
	TLS  *tls.Config `json:"-"`
	SASL SASL
}

// Mechanism is a way to log in to Kafka.
type Mechanism string

// The mechanisms.
const (
	MechanismPlain       Mechanism = "PLAIN"
	MechanismScramSHA256 Mechanism = "SCRAM-SHA-256"
	MechanismScramSHA512 Mechanism = "SCRAM-SHA-512"
)

// SASL is a Kafka login. The zero value does not log in.
type SASL struct {
	Mechanism Mechanism
	Username  string
	Password  string `json:"-"`
}

// Format keeps the password out of whatever prints a SASL.
func (s SASL) Format(out fmt.State, _ rune) {
	_, _ = fmt.Fprintf(out, "{%s %s}", s.Mechanism, s.Username)
}

func (s SASL) mechanism() sasl.Mechanism {
	switch s.Mechanism {
	case MechanismScramSHA256:
		return scram.Auth{User: s.Username, Pass: s.Password}.AsSha256Mechanism()
	case MechanismScramSHA512:
		return scram.Auth{User: s.Username, Pass: s.Password}.AsSha512Mechanism()
	default:
		return plain.Auth{User: s.Username, Pass: s.Password}.AsMechanism()
	}
}

// ClientID names every Kafka client of the service, so that a takeover can
// tell its members from those of the consumer that it replaces.
const ClientID = "rollrank"

// ClientOptions are the options that every Kafka client needs to connect.
func (c Config) ClientOptions() []kgo.Opt {
	options := []kgo.Opt{kgo.SeedBrokers(c.Brokers...), kgo.ClientID(ClientID)}
	if c.TLS != nil {
		options = append(options, kgo.DialTLSConfig(c.TLS))
	}
	if c.SASL.Mechanism != "" {
		options = append(options, kgo.SASL(c.SASL.mechanism()))
	}
	return options
}

// ErrAccess marks a failure to connect that waiting will not cure, such as a
// wrong password or an untrusted certificate.
var ErrAccess = errors.New("no access to Kafka")

const pingTimeout = 10 * time.Second

// Ping connects and logs in once. An error that does not wrap ErrAccess may
// be only a broker that is down.
func (c Config) Ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	// Every broker is asked at once, so that one that is down neither delays
	// the answer nor hides another's refusal.
	results := make(chan error, len(c.Brokers))
	for _, broker := range c.Brokers {
		go func() { results <- c.pingBroker(ctx, broker) }()
	}
	failure := errors.New("kafka.brokers is empty")
	for range c.Brokers {
		err := <-results
		if err == nil {
			return nil
		}
		if !errors.Is(failure, ErrAccess) {
			failure = err
		}
	}
	return failure
}

func (c Config) pingBroker(ctx context.Context, broker string) error {
	client, err := kgo.NewClient(append(c.ClientOptions(), kgo.SeedBrokers(broker))...)
	if err != nil {
		return err
	}
	defer client.Close()
	if err = client.Ping(ctx); err == nil {
		return nil
	}
	if advice := c.accessAdvice(err); advice != "" {
		return fmt.Errorf("%w at %s: %s (%w)", ErrAccess, broker, advice, err)
	}
	return fmt.Errorf("cannot reach Kafka at %s: %w", strings.Join(c.Brokers, ", "), err)
}

// accessAdvice is empty unless err proves that the settings are refused. A
// closed connection proves nothing: a proxy to a stopped broker does that too.
func (c Config) accessAdvice(err error) string {
	var (
		untrusted *tls.CertificateVerificationError
		notTLS    tls.RecordHeaderError
		network   *net.OpError
	)
	switch {
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		return fmt.Sprintf("wrong user name or password for %q: check kafka.sasl", c.SASL.Username)
	case errors.Is(err, kerr.UnsupportedSaslMechanism):
		return fmt.Sprintf("the broker does not offer %s: check kafka.sasl.mechanism", c.SASL.Mechanism)
	case errors.Is(err, kerr.IllegalSaslState):
		return "this listener takes no login: remove kafka.sasl or use the broker's SASL port"
	case errors.As(err, &untrusted):
		return "the broker's certificate is not trusted: check kafka.tls.ca_file and kafka.tls.server_name"
	case errors.As(err, &notTLS):
		return "this listener does not speak TLS: remove kafka.tls or use the broker's TLS port"
	case errors.As(err, &network) && network.Op == "remote error":
		return "the broker refused the TLS handshake: check kafka.tls.cert_file and kafka.tls.key_file"
	default:
		return ""
	}
}

// ErrCannotStart marks a state of Kafka that the service cannot start in, and that waiting will not change.
var ErrCannotStart = errors.New("cannot start")
