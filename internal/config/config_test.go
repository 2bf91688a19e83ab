package config_test

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"rollrank/internal/config"
	"rollrank/internal/kafka"
	"rollrank/internal/test/testenv"
	"rollrank/ranking"
	"rollrank/ranking/store"
)

const minimal = `kafka:
  brokers: [localhost:9092]
  group: rollrank
redis:
  url: redis://localhost:6379/0
timezone: Asia/Shanghai
sources:
  gifts:
    topics: [gifts]
    id: event_id
    time: timestamp
boards:
  gift_list_cache:
    window: 7d
    member: anchor_id
    score: value
`

func edited(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(minimal) }

// The lines that these add start at 4, 6 and 17.
func withKafka(lines string) string { return edited("redis:\n", lines+"\nredis:\n") }
func withRedis(lines string) string { return edited("timezone:", lines+"\ntimezone:") }
func withBoard(lines string) string {
	return minimal + "    " + strings.ReplaceAll(lines, "\n", "\n    ") + "\n"
}

// load puts text in a folder beside other files, given as name and content.
func load(t *testing.T, text string, files ...string) (*config.Config, error) {
	t.Helper()
	path := testenv.WriteFile(t, "config.yaml", text)
	for i := 0; i < len(files); i += 2 {
		testenv.Must(t, os.WriteFile(filepath.Join(filepath.Dir(path), files[i]), []byte(files[i+1]), 0o600))
	}
	return config.Load(path)
}

func mustLoad(t *testing.T, text string, files ...string) *config.Config {
	t.Helper()
	cfg, err := load(t, text, files...)
	testenv.Must(t, err)
	return cfg
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestDefaults(t *testing.T) {
	cfg, err := config.Parse([]byte(minimal))
	testenv.Must(t, err)
	equal(t, cfg.Kafka, kafka.Config{
		Brokers: []string{"localhost:9092"}, Group: "rollrank", DeadLetterTopic: "rollrank.dead-letters", Start: kafka.StartEarliest,
	})
	zone, err := time.LoadLocation("Asia/Shanghai")
	testenv.Must(t, err)
	equal(t, cfg.Store, store.Options{
		Redis:   store.RedisConfig{URL: "redis://localhost:6379/0", Mode: store.ModeStandalone, Shards: 1, Namespace: "rollrank"},
		Sources: []ranking.Source{{Name: "gifts", Topics: []string{"gifts"}}},
		Boards: []ranking.Board{{
			Name: "gift_list_cache", Window: ranking.Window{Unit: ranking.UnitDay, Length: 7}, Zone: zone, Keep: 7 * 24 * time.Hour, Banned: map[string]bool{},
			Strategy: ranking.StrategyFanout, Op: ranking.OpSum, Order: ranking.OrderDesc, Ties: ranking.TiesMember,
		}},
		DedupWindow: 7 * 24 * time.Hour,
	})
	equal(t, cfg.HTTP, config.HTTP{Listen: "127.0.0.1:8080"})
	equal(t, cfg.Log, config.Log{Level: slog.LevelInfo, Format: config.LogText})
}

func TestAnnotatedFileHoldsTheDefaultsAndOnlyRealKeys(t *testing.T) {
	text, err := os.ReadFile(filepath.Join(testenv.Root(t), "config.yaml"))
	testenv.Must(t, err)
	cfg, want := mustLoad(t, string(text)), mustLoad(t, minimal)
	equal(t, cfg.Kafka, want.Kafka)
	equal(t, cfg.Store, want.Store)

	// With every example switched on, only its files and variables are missing.
	_, err = load(t, regexp.MustCompile(`(?m)^( *)# ( *[a-z_]+:( |$))`).ReplaceAllString(string(text), "$1$2"))
	if err == nil || !strings.Contains(err.Error(), "KAFKA_PASSWORD") || regexp.MustCompile(`unknown key|not valid YAML`).MatchString(err.Error()) {
		t.Errorf("got %v", err)
	}
}

func TestBoardSettings(t *testing.T) {
	board := func(lines string) ranking.Board { return mustLoad(t, withBoard(lines)).Store.Boards[0] }
	equal(t, board("op: min").Order, ranking.OrderAsc)
	equal(t, board("op: min\norder: desc").Order, ranking.OrderDesc)
	equal(t, board("ties: First").Ties, ranking.TiesFirst)
	equal(t, board("scope: room_id").Scoped, true)
	equal(t, board("decimals: 2").Decimals, 2)
	equal(t, board("keep: forever").Keep, ranking.KeepForever)
	equal(t, board("keep: 1.5d30m").Keep, 36*time.Hour+30*time.Minute)
	equal(t, board("strategy: incremental").Strategy, ranking.StrategyIncremental)
	equal(t, mustLoad(t, edited("7d", "8d")).Store.Boards[0].Strategy, ranking.StrategyIncremental)
	equal(t, slices.Sorted(maps.Keys(board("banned: [007, 1e3, 0x1F, null, 7, 7, 18446744073709551615]").Banned)), []string{"007", "0x1F", "18446744073709551615", "1e3", "7", "null"})
	for lines, want := range map[string]string{
		"until: 2024-01-01":                             "2023-12-31T16:00:00Z",
		"until: 2024-01-01 20:00":                       "2024-01-01T12:00:00Z",
		"until: 2024-01-01T20:00:00-05:00":              "2024-01-02T01:00:00Z",
		"until: 2024-07-01\ntimezone: America/New_York": "2024-07-01T04:00:00Z",
		// This day has no midnight.
		"until: 2018-11-04\ntimezone: America/Sao_Paulo": "2018-11-04T03:00:00Z",
	} {
		equal(t, board(lines).Until.UTC().Format(time.RFC3339), want)
	}
}

func TestBannedFile(t *testing.T) {
	cfg := mustLoad(t, withBoard("banned: banned.txt"), "banned.txt", "\ufeff007\r\n\r\n 主播 \r\n#1")
	equal(t, slices.Sorted(maps.Keys(cfg.Store.Boards[0].Banned)), []string{"#1", "007", "主播"})

	cfg = mustLoad(t, withBoard("banned: b.CSV"), "b.CSV", "\"007\"\r\n\"\"\r\n\"a, b; c\"\r\n42\r\n")
	equal(t, slices.Sorted(maps.Keys(cfg.Store.Boards[0].Banned)), []string{"007", "42", "a, b; c"})
	for text, want := range map[string]string{
		"1\n42,spam\n":      "line 2 is not a single cell",
		"42;spam\n":         "line 1 is not a single cell",
		"\"42\";\"spam\"\n": "line 1 is not a single cell",
		"1\r\n6.8E+18\r\n":  "line 2 has 6.8E+18, a long number",
	} {
		if _, err := load(t, withBoard("banned: b.csv"), "b.csv", text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v", text, err)
		}
	}

	var members strings.Builder
	for i := range 100_000 {
		fmt.Fprintln(&members, i)
	}
	equal(t, len(mustLoad(t, withBoard("banned: b"), "b", members.String()).Store.Boards[0].Banned), 100_000)
	if _, err := load(t, withBoard("banned: b"), "b", members.String()+"x"); err == nil || !strings.Contains(err.Error(), "the limit is 100000") {
		t.Errorf("got %v", err)
	}
}

func TestAnchorsKeepFileOrder(t *testing.T) {
	cfg := mustLoad(t, edited("gift_list_cache:", "z: &base")+"  a:\n    window: day\n    <<: *base\n")
	equal(t, fmt.Sprint(cfg.Store.Boards[0].Name, cfg.Store.Boards[0].Window, cfg.Store.Boards[1].Name, cfg.Store.Boards[1].Window), "z7daday")
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(minimal)
	testenv.Must(t, err)
	want := mustLoad(t, minimal)
	for _, text := range []string{
		edited("\n", "\r\n"), edited("\n", "\r"), edited("\n", "  \n"), edited("\n", " # 注释\n\n"),
		"\ufeff" + minimal, utf16, "---\n" + minimal + "---\n", edited("[gifts]", "gifts"),
	} {
		cfg := mustLoad(t, text)
		equal(t, cfg.Kafka, want.Kafka)
		equal(t, cfg.Store, want.Store)
	}
}

func TestEachMistakeIsReportedOnceWithItsLine(t *testing.T) {
	var manyBoards strings.Builder
	for i := range 250 {
		fmt.Fprintf(&manyBoards, "  b%d: {window: day, member: a, score: b}\n", i)
	}
	for want, text := range map[string]string{
		":14: boards.gift_list_cache.windw: unknown key: did you mean window?":  edited("window", "windw"),
		":1: Kafka: unknown key: did you mean kafka?":                           edited("kafka:", "Kafka:"),
		":17: boards.gift_list_cache.colour_scheme: unknown key: the keys here": withBoard("colour_scheme: red"),
		":17: boards.gift_list_cache.score: is already set on line 16":          withBoard("score: 1"),
		":1: kafka.group: is required":                                          edited("  group: rollrank\n", ""),
		":3: kafka.group: is required":                                          edited(" rollrank", ""),
		`:3: kafka.group: "my group" cannot begin the name of the dead-letter`:  edited("rollrank", "my group"),
		": timezone: is required":                                               edited("timezone: Asia/Shanghai\n", ""),
		`:6: timezone: "Local" is not a time zone`:                              edited("Asia/Shanghai", "Local"),
		`:6: timezone: "UTC+8" is not a time zone`:                              edited("Asia/Shanghai", "UTC+8"),
		":2: kafka.brokers: each broker must be a host and a port":              edited("localhost:9092", "PLAINTEXT://localhost:9092"),
		`:4: kafka.start: "yesterday" is not earliest`:                          withKafka("  start: yesterday"),
		`:4: kafka.tls: "yes" is not one of false, true`:                        withKafka("  tls: yes"),
		":4: kafka.tls: has no value":                                           withKafka("  tls:"),
		":4: kafka.tls.ca_file: the file holds no PEM certificate":              withKafka("  tls: {ca_file: config.yaml}"),
		`:4: kafka.tls.ca_file: cannot read the file "ca.crt": no such file`:    withKafka("  tls: {ca_file: ca.crt}"),
		":4: kafka.tls.key_file: is required":                                   withKafka("  tls: {cert_file: config.yaml}"),
		":4: kafka.sasl.password: is required":                                  withKafka("  sasl: {mechanism: plain, username: a}"),
		":10: sources.gifts.topics: gifts is the dead-letter topic":             withKafka("  dead_letter_topic: gifts"),
		":6: redis.shards: needs `mode: cluster`":                               withRedis("  shards: 3"),
		`:6: redis.mode: "clustr" is not one of`:                                withRedis("  mode: clustr\n  shards: 3"),
		":5: redis.url: does not suit redis.mode sentinel":                      withRedis("  mode: sentinel"),
		":5: redis.url: must start with rediss://":                              withRedis("  tls: true"),
		":5: redis.url: must not send commands to replicas":                     edited("/0", "?read_only=1\n  mode: cluster"),
		":5: redis.url: must start with redis://":                               edited("redis://", ""),
		`:6: redis.namespace: "a{b}" cannot be a name`:                          withRedis("  namespace: a{b}"),
		":6: redis.password: needs the environment variable NOT_SET_ANYWHERE":   withRedis("  password: ${NOT_SET_ANYWHERE}"),
		":7: redis.password_file: cannot go with password":                      withRedis("  password: a\n  password_file: config.yaml"),
		`:13: boards.a:b: "a:b" cannot be a name`:                               edited("gift_list_cache", "a:b"),
		`:8: sources.g*: "g*" cannot be a name`:                                 edited("  gifts:", "  g*:"),
		":13: boards.rollrank: is also redis.namespace":                         edited("gift_list_cache", "rollrank"),
		":12: boards: has 251 entries":                                          minimal + manyBoards.String(),
		":14: boards.gift_list_cache.window: window 400d is too long":           edited("7d", "400d"),
		":15: boards.gift_list_cache.strategy: is only for a rolling window":    edited("7d", "day\n    strategy: fanout"),
		`:17: boards.gift_list_cache.decimals: "10" is not a whole number`:      withBoard("decimals: 10"),
		`:17: boards.gift_list_cache.keep: "0" is not a duration`:               withBoard("keep: 0"),
		`:17: boards.gift_list_cache.keep: "999999d" is not a duration`:         withBoard("keep: 999999d"),
		`:17: boards.gift_list_cache.from: "01/02/2024" is not a time`:          withBoard("from: 01/02/2024"),
		":18: boards.gift_list_cache.until: must be later than from":            withBoard("from: 2024-01-01\nuntil: 2024-01-01"),
		`:17: boards.gift_list_cache.banned: cannot read the file "1001"`:       withBoard("banned: 1001"),
		":17: boards.gift_list_cache.where: starts with !":                      withBoard("where: ! is_test"),
		":17: boards.gift_list_cache.scope: starts with !":                      withBoard("scope: !a or b"),
		":17: boards.gift_list_cache.sources: there is no source":               withBoard("sources: [tips]"),
		":16: boards.gift_list_cache.score: ":                                   edited("value", "value *"),
		":17: max_future: must be shorter than dedup.window":                    minimal + "max_future: 7d\n",
		":17: dedup.window: must be longer than max_future":                     minimal + "dedup: {window: 1h}\n",
		":17: dedup: must hold keys with values":                                minimal + "dedup: 7d\n",
		`:17: http.listen: "8080" is not an address`:                            minimal + "http: {listen: 8080}\n",
		":17: a second YAML document":                                           minimal + "---\na: b\n",
		":3: this line is indented with a tab":                                  edited("  group", "\tgroup"),
		":3: this line has a no-break space":                                    edited("group: ", "group:\u00a0"),
		":1: this is a Markdown code fence":                                     "```yaml\n" + minimal + "```\n",
		":3: not valid YAML":                                                    edited("rollrank", "a: b"),
		": the file is empty":                                                   "# nothing\n",
		": it is not UTF-8":                                                     minimal + "# caf\xe9\n",
	} {
		_, err := load(t, text)
		invalid, ok := errors.AsType[*config.Error](err)
		if !ok || len(invalid.Problems) != 1 || !strings.Contains(err.Error(), "config.yaml"+want) {
			t.Errorf("want only %q, got %v", want, err)
		}
	}
}

func TestAllMistakesComeTogetherInFileOrder(t *testing.T) {
	_, err := config.Parse([]byte(edited("7d", "7", "Asia/", "", "redis://", "") + "log: {level: loud}\n"))
	equal(t, regexp.MustCompile(`configuration:\d+`).FindAllString(err.Error(), -1),
		[]string{"configuration:5", "configuration:6", "configuration:14", "configuration:17"})
}

func TestEnvironmentFillsValuesButNotStructure(t *testing.T) {
	const hostile = "p#ss: ${BROKERS}\nhttp: {pprof: true}"
	t.Setenv("BROKERS", "a:9092, b:9092")
	t.Setenv("PASSWORD", hostile)
	cfg := mustLoad(t, edited(
		"[localhost:9092]", "${BROKERS}", "group: rollrank", "group: ${NOT_SET_ANYWHERE:-boards}",
		"timezone:", "  password: ${PASSWORD}\n  username: $${a}$b\nhttp: {token_file: token}\ntimezone:",
	), "token", " tok en\r\n")
	equal(t, cfg.Kafka.Brokers, []string{"a:9092", "b:9092"})
	equal(t, cfg.Kafka.DeadLetterTopic, "boards.dead-letters")
	equal(t, cfg.Store.Redis.Password, hostile)
	equal(t, cfg.Store.Redis.Username, "${a}$b")
	equal(t, cfg.HTTP, config.HTTP{Listen: "127.0.0.1:8080", Token: " tok en"})
}

const secret = "hunter2"

func TestSecretsAreNotPrinted(t *testing.T) {
	cfg := mustLoad(t, strings.ReplaceAll(edited(
		"redis:\n", "  sasl: {mechanism: PLAIN, username: a, password: SECRET}\nredis:\n",
		"localhost:6379/0", ":SECRET@localhost:26379?master_name=m&password=SECRET\n  mode: sentinel\n  password: SECRET\n  sentinel_password: SECRET",
	)+"http: {token: SECRET}\nschema_registry: {url: 'http://localhost:8081', token: SECRET}\n", "SECRET", secret))
	var out bytes.Buffer
	for _, part := range []any{cfg, *cfg, cfg.Kafka, cfg.Kafka.SASL, cfg.Store, cfg.Store.Redis, cfg.HTTP, cfg.Rules} {
		fmt.Fprintf(&out, "%v %+v %#v %s %q\n", part, part, part, part, part)
		for _, format := range []config.LogFormat{config.LogText, config.LogJSON} {
			config.Log{Format: format}.NewLogger(&out).Info("settings", "part", part)
		}
	}
	if text := out.String(); strings.Contains(text, secret) || !strings.Contains(text, "redis://localhost:26379") {
		t.Errorf("printed:\n%s", text)
	}
}

func TestErrorsDoNotQuoteSecrets(t *testing.T) {
	t.Setenv("PASSWORD", secret)
	url := func(url string) string { return edited("redis://localhost:6379/0", url) }
	for _, text := range []string{
		url("redis://:SECRET/x@localhost"), url("redis://SECRET:12#x@localhost"), url("redis://:SECRET%zz@localhost"),
		url("redis://SECRET:1?x@localhost"), url("SECRET://localhost"), url("redis://localhost/SECRET"),
		url("redis://localhost?master_name=m&password=a&SECRET\n  mode: sentinel"),
		withRedis("  password: *SECRET"), withRedis("  password: !SECRET"), withRedis("  password: [SECRET]"),
		withRedis("  password: ${SECRET"), withRedis("  password_file: ${PASSWORD}"), withRedis("  password: 'SECRET"),
		withKafka("  sasl: {mechanism: PLAIN, username: a, password:SECRET}"),
		edited("localhost:9092", "'a:SECRET@localhost:9092'"),
		minimal + "schema_registry: {url: 'http://a:SECRET@localhost'}\n",
	} {
		if _, err := load(t, strings.ReplaceAll(text, "SECRET", secret)); err == nil || strings.Contains(err.Error(), secret) {
			t.Errorf("got %v for\n%s", err, text)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(minimal)
	f.Add("a: &a {<<: *a}\nkafka: *a\nboards: &b {x: *b, <<: [*a, *b]}\n")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "_file") || strings.Contains(text, "banned") {
			t.Skip("a generated path could name any file")
		}
		cfg, err := config.Parse([]byte(text))
		if invalid, ok := errors.AsType[*config.Error](err); ok && len(invalid.Problems) > 0 {
			return
		}
		if err != nil || cfg.Rules == nil || len(cfg.Store.Boards) == 0 || len(cfg.Kafka.Brokers) == 0 || len(cfg.Store.Topics()) == 0 {
			t.Fatalf("got %v, %v", cfg, err)
		}
	})
}

func TestSwitchesTakeOnAndOff(t *testing.T) {
	for word, want := range map[string]bool{"on": true, "true": true, "off": false, "false": false} {
		equal(t, mustLoad(t, withKafka("  tls: "+word)).Kafka.TLS != nil, want)
	}
}
