package acceptance

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"rollrank/internal/config"
	"rollrank/internal/kafka"
	"rollrank/internal/test/testenv"
)

// Every password in these tests holds this word.
const secret = "hunter2"

func refuseSecret(t *testing.T, output string) {
	t.Helper()
	if strings.Contains(output, secret) {
		t.Errorf("a secret was printed:\n%s", output)
	}
}

func (d *deployment) failStart(words string) {
	d.t.Helper()
	service := testenv.StartService(d.t, d.config())
	equal(d.t, "status", service.Wait(), 1)
	service.AwaitLog(words)
	refuseSecret(d.t, service.Logs())
}

func startGuardedKafka(t *testing.T, authority *identity) *testenv.Broker {
	const module = "org.apache.kafka.common.security."
	broker := testenv.PrivateKafka(t, testenv.BrokerOptions{
		Listeners: []string{"SSL", "SASL_SSL", "SASL_PLAINTEXT"},
		Properties: map[string]string{
			"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users": "User:ANONYMOUS",
			"ssl.keystore.type": "PEM", "ssl.keystore.location": newIdentity(t, "broker", authority).file,
			"ssl.truststore.type": "PEM", "ssl.truststore.location": authority.certFile,
			"ssl.principal.mapping.rules": "RULE:^CN=(.*)$/$1/", "listener.name.ssl.ssl.client.auth": "required",

			"listener.name.sasl_ssl.sasl.enabled.mechanisms":              "PLAIN,SCRAM-SHA-512",
			"listener.name.sasl_ssl.plain.sasl.jaas.config":               module + `plain.PlainLoginModule required user_rollrank="` + secret + `";`,
			"listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config":       module + "scram.ScramLoginModule required;",
			"listener.name.sasl_plaintext.sasl.enabled.mechanisms":        "SCRAM-SHA-256",
			"listener.name.sasl_plaintext.scram-sha-256.sasl.jaas.config": module + "scram.ScramLoginModule required;",
		},
	})
	for _, mechanism := range []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512} {
		altered, err := broker.Admin.AlterUserSCRAMs(t.Context(), nil,
			[]kadm.UpsertSCRAM{{User: "rollrank", Mechanism: mechanism, Iterations: 4096, Password: secret}})
		testenv.Must(t, errors.Join(err, altered.Error()))
	}
	return broker
}

// allow grants operations to the user rollrank, and waits until the broker applies them.
func (d *deployment) allow(resources *kadm.ACLBuilder, operations ...kadm.ACLOperation) {
	acls := resources.ResourcePatternType(kadm.ACLPatternLiteral).Allow("User:rollrank").AllowHosts("*").Operations(operations...)
	_, err := d.kafka.Admin.CreateACLs(d.t.Context(), acls)
	testenv.Must(d.t, err)
	testenv.Eventually(d.t, func() error {
		found, err := d.kafka.Admin.DescribeACLs(d.t.Context(), acls)
		for _, result := range found {
			if len(result.Described) == 0 {
				return errors.New("an ACL is not applied yet")
			}
		}
		return err
	})
}

func TestKafkaAccess(t *testing.T) {
	t.Parallel()
	authority, stranger := newIdentity(t, "authority", nil), newIdentity(t, "stranger", nil)
	broker := startGuardedKafka(t, authority)
	deploy := func(t *testing.T, listener string, keys ...string) *deployment {
		d := newDeployment(t, testenv.Connect(t, broker.Brokers...))
		d.kafkaKeys = fmt.Sprintf("brokers: [%s], %s", broker.Listener(listener), strings.Join(keys, ", "))
		return d
	}
	sasl := func(mechanism, password string) string {
		return fmt.Sprintf("sasl: {mechanism: %s, username: rollrank, password_file: %q}", mechanism, testenv.WriteFile(t, "password", password+"\n"))
	}
	trust := tlsKeys(authority, nil)

	for name, keys := range map[string][]string{
		"PLAIN":         {"SASL_SSL", trust, sasl("PLAIN", secret)},
		"SCRAM-SHA-512": {"SASL_SSL", trust, sasl("SCRAM-SHA-512", secret)},
		"SCRAM-SHA-256": {"SASL_PLAINTEXT", sasl("SCRAM-SHA-256", secret)},
		"mutual TLS":    {"SSL", tlsKeys(authority, newIdentity(t, "rollrank", authority))},
	} {
		t.Run(name+" with the documented ACLs", func(t *testing.T) { runWithLeastACLs(deploy(t, keys[0], keys[1:]...)) })
	}

	for _, c := range []struct {
		words string
		keys  []string
	}{
		{"wrong user name or password", []string{"SASL_SSL", trust, sasl("PLAIN", secret+"x")}},
		{"wrong user name or password", []string{"SASL_SSL", trust, sasl("SCRAM-SHA-512", secret+"x")}},
		{"does not offer SCRAM-SHA-256", []string{"SASL_SSL", trust, sasl("SCRAM-SHA-256", secret)}},
		{"takes no login", []string{"PLAINTEXT", sasl("PLAIN", secret)}},
		{"certificate is not trusted", []string{"SSL", tlsKeys(stranger, nil)}},
		{"check kafka.tls.cert_file", []string{"SSL", trust}},
		{"check kafka.tls.cert_file", []string{"SSL", tlsKeys(authority, stranger)}},
	} {
		t.Run(c.words, func(t *testing.T) { deploy(t, c.keys[0], c.keys[1:]...).failStart(c.words) })
	}

	t.Run("rotated certificate", func(t *testing.T) {
		old, renewed := newIdentity(t, "rollrank", stranger), newIdentity(t, "rollrank", authority)
		cfg, err := config.Parse([]byte(deploy(t, "SSL", tlsKeys(authority, old)).config()))
		testenv.Must(t, err)
		equal(t, "refused before", errors.Is(cfg.Kafka.Ping(t.Context()), kafka.ErrAccess), true)
		testenv.Must(t, errors.Join(os.Rename(renewed.file, old.file), os.Rename(renewed.certFile, old.certFile)))
		testenv.Must(t, cfg.Kafka.Ping(t.Context()))
		testenv.Must(t, os.Rename(stranger.certFile, old.certFile))
		equal(t, "error in mid-rotation", cfg.Kafka.Ping(t.Context()), nil)
	})

	t.Run("a broker that is down is no refusal", func(t *testing.T) {
		settings := kafka.Config{Brokers: []string{testenv.Address(t)}}
		if err := settings.Ping(t.Context()); err == nil || errors.Is(err, kafka.ErrAccess) {
			t.Errorf("got %v", err)
		}
		settings.Brokers = append(settings.Brokers, broker.Brokers...)
		testenv.Must(t, settings.Ping(t.Context()))
	})
}

func runWithLeastACLs(d *deployment) {
	redis := d.withRedis()
	d.allow(kadm.NewACLs().Topics(d.topic).Groups(d.group), kadm.OpRead)
	d.allow(kadm.NewACLs().Topics(d.deadLetters()), kadm.OpWrite, kadm.OpCreate)
	service := d.start()
	d.kafka.Send(d.topic, 0, gift(1, "a", 5), "not JSON")
	d.drain()
	output := d.run(0, d.topic, "offsets") + d.run(0, "gifts", "status")

	d.allow(kadm.NewACLs().Topics(d.topic), kadm.OpWrite)
	output += d.send(gift(2, "a", 6))
	d.allow(kadm.NewACLs().Topics(d.deadLetters()).Groups(d.group+".redrive"), kadm.OpRead)
	output += d.run(0, "sent 1 record", "redrive")
	d.drain()
	equal(d.t, "board", scores(d.t, redis, "gifts:all"), map[string]int64{"a": 11})
	equal(d.t, "status", service.Stop(), 0)
	refuseSecret(d.t, output+service.Logs())
}
