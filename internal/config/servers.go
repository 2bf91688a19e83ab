package config

import (
	"net/url"
	"regexp"
	"strings"
	"time"

	"rollrank/internal/kafka"
	"rollrank/internal/mapping"
	"rollrank/ranking/store"
)

const (
	defaultNamespace = "rollrank"
	maxShards        = 256
)

func readKafka(v value) kafka.Config {
	keys := v.required("{brokers: [localhost:9092], group: rollrank}").
		section("brokers", "group", "dead_letter_topic", "start", "on_data_loss", "tls", "sasl")
	group := keys.get("group").required("rollrank").expanded()
	settings := kafka.Config{
		Brokers:            readBrokers(keys.get("brokers").required("[localhost:9092]")),
		Group:              group.text(""),
		ContinueOnDataLoss: choose(keys.get("on_data_loss"), "stop", "continue") == "continue",
		TLS:                readTLS(keys.get("tls")),
		SASL:               readSASL(keys.get("sasl")),
	}
	settings.Start, settings.StartTime = readStart(keys.get("start").expanded())
	if topic := keys.get("dead_letter_topic"); topic.present() {
		settings.DeadLetterTopic = topic.topic()
	} else if settings.DeadLetterTopic = settings.Group + ".dead-letters"; !topicName.MatchString(settings.DeadLetterTopic) {
		group.fail("%q cannot begin the name of the dead-letter topic: use %s, or set kafka.dead_letter_topic", settings.Group, topicLetters)
	}
	return settings
}

func readBrokers(v value) []string {
	var brokers []string
	for _, item := range v.items() {
		for broker := range strings.SplitSeq(item.expanded().text(""), ",") {
			broker = strings.TrimSpace(broker)
			if !isHostPort(broker) || strings.HasPrefix(broker, ":") {
				item.fail("each broker must be a host and a port with no scheme or user, as in localhost:9092")
			}
			brokers = append(brokers, broker)
		}
	}
	return brokers
}

func readStart(v value) (kafka.StartFrom, time.Time) {
	text := v.text(string(kafka.StartEarliest))
	switch start := kafka.StartFrom(strings.ToLower(text)); start {
	case kafka.StartEarliest, kafka.StartLatest, kafka.StartCommitted:
		return start, time.Time{}
	default:
		at, err := time.Parse(time.RFC3339, text)
		if err != nil {
			v.fail("%q is not earliest, latest, committed or an RFC 3339 time such as 2030-12-24T00:00:00+08:00", text)
		}
		return kafka.StartAtTime, at
	}
}

func readSASL(v value) kafka.SASL {
	if !v.present() {
		return kafka.SASL{}
	}
	keys := v.section("mechanism", "username", "username_file", "password", "password_file")
	return kafka.SASL{
		Mechanism: choose(keys.get("mechanism").required("SCRAM-SHA-512").expanded(),
			kafka.MechanismPlain, kafka.MechanismScramSHA256, kafka.MechanismScramSHA512),
		Username: keys.secret("username").required("rollrank").text(""),
		Password: keys.secret("password").required("${KAFKA_PASSWORD}").text(""),
	}
}

const topicLetters = "up to 249 ASCII letters, digits, '.', '_' and '-'"

var topicName = regexp.MustCompile(`^[\w.-]{1,249}$`)

func (v value) topic() string {
	topic := v.expanded().text("")
	if !topicName.MatchString(topic) {
		v.fail("%q is not a topic name: use %s", topic, topicLetters)
	}
	return topic
}

func readRedis(v value) store.RedisConfig {
	keys := v.required("{url: redis://localhost:6379/0}").section(
		"url", "url_file", "mode", "shards", "namespace", "tls",
		"username", "username_file", "password", "password_file", "sentinel_password", "sentinel_password_file")
	address := keys.secret("url").required("redis://localhost:6379/0")
	shards, namespace, sentinelPassword := keys.get("shards"), keys.get("namespace").expanded(), keys.secret("sentinel_password")
	mode := keys.get("mode")
	redis := store.RedisConfig{
		URL:              address.text(""),
		Mode:             choose(mode, store.ModeStandalone, store.ModeSentinel, store.ModeCluster),
		Shards:           shards.integer(1, maxShards),
		Namespace:        namespace.text(defaultNamespace),
		Username:         keys.secret("username").text(""),
		Password:         keys.secret("password").text(""),
		SentinelPassword: sentinelPassword.text(""),
		TLS:              readTLS(keys.get("tls")),
	}
	namespace.checkName(redis.Namespace)
	if mode.faulty() {
		return redis
	}
	if redis.Shards > 1 && redis.Mode != store.ModeCluster {
		shards.fail("needs `mode: cluster`: set that or remove this")
	}
	if sentinelPassword.present() && redis.Mode != store.ModeSentinel {
		sentinelPassword.fail("needs `mode: sentinel`: set that or remove this")
	}
	if err := redis.Validate(); err != nil {
		address.fail("%v", err)
	}
	return redis
}

func readRegistry(v value) mapping.Registry {
	if !v.present() {
		return mapping.Registry{}
	}
	keys := v.section("url", "username", "username_file", "password", "password_file", "token", "token_file", "tls")
	address := keys.get("url").required("http://localhost:8081").expanded()
	username, password, token := keys.secret("username"), keys.secret("password"), keys.secret("token")
	registry := mapping.Registry{
		URL:      address.text(""),
		Username: username.text(""), Password: password.text(""), BearerToken: token.text(""),
		TLS: readTLS(keys.get("tls")),
	}
	switch parsed, err := url.Parse(registry.URL); {
	case strings.Contains(registry.URL, "@"):
		address.fail("must not hold a login: move it to username and password")
	case err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https":
		address.fail("is not an HTTP URL: write it as in http://localhost:8081")
	case registry.TLS != nil && parsed.Scheme != "https":
		address.fail("must start with https:// when schema_registry.tls is set")
	}
	if token.present() && username.present() {
		token.fail("cannot go with username: keep one way to log in")
	}
	if password.present() {
		username.required("rollrank")
	}
	return registry
}
