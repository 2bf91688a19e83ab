package testenv

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

// BrokerOptions add to the settings of a private broker.
type BrokerOptions struct {
	// Listeners are opened beside the plain one. Each is named for its security
	// protocol: SSL, SASL_PLAINTEXT or SASL_SSL.
	Listeners []string
	// Properties are lines of server.properties, and win over the defaults.
	Properties map[string]string
}

// Broker is a one-node Apache Kafka that a test may stop and start.
type Broker struct {
	*KafkaClient
	// Process is replaced by each Start.
	*Process

	t          T
	listeners  map[string]string
	properties string
}

// PrivateKafka starts a broker for this test alone, which takes some seconds.
// Without Java it acts as Tool does.
func PrivateKafka(t T, options BrokerOptions) *Broker {
	t.Helper()
	b := &Broker{t: t, listeners: map[string]string{}}
	var listeners []string
	for _, name := range slices.Concat([]string{"PLAINTEXT", "CONTROLLER"}, options.Listeners) {
		b.listeners[name] = Address(t)
		listeners = append(listeners, name+"://"+b.listeners[name])
	}
	properties := map[string]string{
		"node.id":                        "1",
		"process.roles":                  "broker,controller",
		"controller.listener.names":      "CONTROLLER",
		"controller.quorum.voters":       "1@" + b.listeners["CONTROLLER"],
		"listeners":                      strings.Join(listeners, ","),
		"listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT,SASL_SSL:SASL_SSL",
		"log.dirs":                       tempDir(t),

		"offsets.topic.num.partitions":             "1",
		"offsets.topic.replication.factor":         "1",
		"transaction.state.log.num.partitions":     "1",
		"transaction.state.log.replication.factor": "1",
		"transaction.state.log.min.isr":            "1",

		"auto.create.topics.enable":        "false",
		"group.initial.rebalance.delay.ms": "0",
		"group.min.session.timeout.ms":     "1000",
		"log.cleaner.dedupe.buffer.size":   "2097152",
		"log.segment.delete.delay.ms":      "1000",
		"log.initial.task.delay.ms":        "1000",
		// Tests date records years back.
		"log.retention.ms": "-1",
		// A killed broker cannot register again until its old session has ended.
		"broker.heartbeat.interval.ms": "250",
		"broker.session.timeout.ms":    "6000",
	}
	maps.Copy(properties, options.Properties)
	var file strings.Builder
	for key, value := range properties {
		fmt.Fprintf(&file, "%s=%s\n", key, value)
	}
	b.properties = WriteFile(t, "server.properties", file.String())
	Output(t, KafkaTool(t, "kafka.tools.StorageTool", "format", "--cluster-id", "cm9sbHJhbmstdGVzdGluZw", "--config", b.properties))
	b.Start()
	b.KafkaClient = Connect(t, b.listeners["PLAINTEXT"])
	return b
}

// Listener is the address of one of BrokerOptions.Listeners.
func (b *Broker) Listener(name string) string { return b.listeners[name] }

// Start runs a stopped broker again, with the same ports and data.
func (b *Broker) Start() {
	b.t.Helper()
	b.Process = Start(b.t, KafkaTool(b.t, "kafka.Kafka", b.properties))
	addr := b.listeners["PLAINTEXT"]
	b.Await(func() error { return dial(addr) })
	client, err := kgo.NewClient(kgo.SeedBrokers(addr))
	Must(b.t, err)
	defer client.Close()
	// The first question about a group creates or loads the offsets topic.
	b.Await(func() error {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		groups, err := kadm.NewClient(client).DescribeGroups(ctx, "warm-up")
		if err != nil {
			return err
		}
		if err := groups.Error(); kerr.IsRetriable(err) {
			return err
		}
		return nil
	})
}

var sharedBrokers = oncePerRun(func(t T) []string {
	if brokers := os.Getenv(EnvKafka); brokers != "" {
		return strings.Split(brokers, ",")
	}
	if brokers := startKafkaContainer(t); brokers != nil {
		return brokers
	}
	if _, err := kafkaLibs(t); err != nil {
		refuseInCI(t, err.Error())
		notice(t, fmt.Sprintf("USING kfake, an imitation of Kafka: %v", err))
		fake, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.GroupMinSessionTimeout(time.Second))
		Must(t, err)
		t.Cleanup(fake.Close)
		return fake.ListenAddrs()
	}
	return PrivateKafka(t, BrokerOptions{}).Brokers
})
