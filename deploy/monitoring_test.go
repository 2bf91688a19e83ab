package deploy_test

import (
	"fmt"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"rollrank/internal/test/testenv"
)

func TestMonitoring(t *testing.T) {
	t.Parallel()
	s := startStack(t)
	t.Run("promtool accepts the metrics", s.checkExposition)
	t.Run("the manual lists every metric", s.checkManual)
	t.Run("every selector of an alert or a panel finds series", s.checkSelectors)
	t.Run("every panel draws a line with a name", s.checkPanels)
	t.Run("a frozen Redis fires its alert and fails no probe", s.checkFrozenRedis)
}

func (s stack) checkExposition(t *testing.T) {
	check := command(t, "promtool", "check", "metrics")
	check.Stdin = strings.NewReader(s.exposition)
	testenv.Output(t, check)
}

func (s stack) checkManual(t *testing.T) {
	documented := documentedTypes(t)
	for name, kind := range exposedTypes(s.exposition) {
		if documented[name] != kind {
			t.Errorf("docs/monitoring.md lacks the %s %s", kind, name)
		}
	}
}

func (s stack) checkSelectors(t *testing.T) {
	queries := slices.Collect(maps.Keys(panelLegends(t)))
	for _, r := range alertRules(t) {
		queries = append(queries, r.Expr)
	}
	for _, query := range queries {
		s.query(t, query)
		for _, selector := range regexp.MustCompile(`\b(up|(rollrank|process|go)_\w+)\b(\{.*?\})?`).FindAllString(query, -1) {
			if !strings.Contains(selector, `{job="rollrank"`) {
				t.Errorf("%s would mix the series of several deployments", selector)
			}
			s.awaitSeries(t, selector)
		}
	}
}

func (s stack) checkPanels(t *testing.T) {
	for query, legend := range panelLegends(t) {
		if strings.HasSuffix(legend, "on standby") {
			continue
		}
		labels := s.awaitSeries(t, query)[0]
		for _, match := range regexp.MustCompile(`\{\{(\w+)\}\}`).FindAllStringSubmatch(legend, -1) {
			if labels[match[1]] == "" {
				t.Errorf("%s has no label %s for its legend", query, match[1])
			}
		}
	}
}

func (s stack) checkFrozenRedis(t *testing.T) {
	const firing = `ALERTS{alertstate="firing", alertname="RollrankRedisFailing"}`
	s.awaitNone(t, firing)
	s.redis.Freeze()
	s.awaitSeries(t, firing)
	for _, probe := range []string{"/healthz", "/readyz"} {
		_, err := s.service.Get(probe)
		testenv.Must(t, err)
	}
	if others := s.query(t, `ALERTS{alertname=~"Rollrank(Standby|RegistryFailing|PartitionStopped|RecordsLost)"}`); len(others) > 0 {
		t.Errorf("alerts that blame something else: %v", others)
	}
	s.redis.Thaw()
	s.awaitNone(t, firing)
}

// stack is the Compose file's services as processes, with its own configuration files.
type stack struct {
	redis      *testenv.RedisServer
	service    *testenv.Service
	prometheus *testenv.Service
	exposition string
}

func startStack(t *testing.T) stack {
	t.Helper()
	kafka, redis, address := testenv.Kafka(t), testenv.Redis(t, "--maxmemory", "1gb"), testenv.Address(t)
	topic := kafka.Topic(2)
	prometheus := startPrometheus(t, address)
	service := testenv.StartService(t, replace(t, read(t, "compose/rollrank.yaml"),
		"kafka:19092", kafka.Addr, "group: rollrank", "group: "+kafka.Group(),
		"redis://redis:6379/0", redis.URL, "listen: :8080", "listen: "+address, "[gifts]", "["+topic+"]"))
	service.AwaitReady()

	generate := parse[composeFile](t, read(t, "compose.yaml")).Services["gifts"].Command
	generate[slices.Index(generate, "gifts")] = topic
	generator := exec.Command(testenv.Binary(t), generate...)
	generator.Dir = filepath.Dir(service.Config)
	testenv.Start(t, generator)
	service.AwaitMetric(1, "rollrank_events_total", "outcome=applied")

	kafka.Send(topic, 0, "not JSON")
	service.AwaitMetric(1, "rollrank_dead_letters_total")
	_, err := service.Get("/v1/boards/gift_list_cache/top")
	testenv.Must(t, err)
	return stack{redis: redis, service: service, prometheus: prometheus, exposition: awaitExposition(t, service)}
}

// startPrometheus runs the real rules, with their shortest wait and range cut to seconds.
func startPrometheus(t *testing.T, target string) *testenv.Service {
	t.Helper()
	config := testenv.WriteFile(t, "prometheus.yaml", replace(t, read(t, "compose/prometheus.yaml"),
		"rollrank:8080", target, "scrape_interval: 5s", "scrape_interval: 1s", "evaluation_interval: 15s", "evaluation_interval: 1s"))
	rules := replace(t, read(t, alertsFile), "[2m]", "[8s]", "for: 3m", "for: 1s")
	testenv.Must(t, os.WriteFile(filepath.Join(filepath.Dir(config), "alerts.yaml"), []byte(rules), 0o600))
	address := testenv.Address(t)
	process := testenv.Start(t, command(t, "prometheus", "--config.file", config, "--storage.tsdb.path", t.TempDir(), "--web.listen-address", address))
	prometheus := &testenv.Service{Process: process, URL: "http://" + address}
	process.Await(func() error {
		_, err := prometheus.Get("/-/ready")
		return err
	})
	return prometheus
}

// awaitExposition returns a scrape that has every metric of the manual. Some
// series appear only after the service's first periodic measurement.
func awaitExposition(t *testing.T, service *testenv.Service) (text string) {
	t.Helper()
	// The Kafka client exposes these only after such an error.
	optional := regexp.MustCompile(`^rollrank_kafka_(\w+_errors|disconnects)_total$`)
	documented := slices.DeleteFunc(slices.Sorted(maps.Keys(documentedTypes(t))), optional.MatchString)
	service.Await(func() (err error) {
		if text, err = service.Get("/metrics"); err != nil {
			return err
		}
		exposed := exposedTypes(text)
		if absent := slices.DeleteFunc(slices.Clone(documented), func(name string) bool { return exposed[name] != "" }); len(absent) > 0 {
			return fmt.Errorf("docs/monitoring.md lists %v, which are not exposed", absent)
		}
		return nil
	})
	return text
}

func exposedTypes(exposition string) map[string]string {
	types := map[string]string{}
	for _, match := range regexp.MustCompile(`(?m)^# TYPE (rollrank_\w+) (\w+)$`).FindAllStringSubmatch(exposition, -1) {
		types[match[1]] = match[2]
	}
	return types
}

// query returns the labels of each series in the answer.
func (s stack) query(t *testing.T, query string) (series []map[string]string) {
	t.Helper()
	body, err := s.prometheus.Get("/api/v1/query?query=" + url.QueryEscape(query))
	testenv.Must(t, err)
	type answer struct {
		Data struct {
			Result []struct{ Metric map[string]string }
		}
	}
	for _, result := range parse[answer](t, body).Data.Result {
		series = append(series, result.Metric)
	}
	return series
}

func (s stack) awaitSeries(t *testing.T, query string) (series []map[string]string) {
	t.Helper()
	testenv.Until(t, query+" has series", func() bool {
		series = s.query(t, query)
		return len(series) > 0
	})
	return series
}

func (s stack) awaitNone(t *testing.T, query string) {
	t.Helper()
	testenv.Until(t, query+" has no series", func() bool { return len(s.query(t, query)) == 0 })
}

// panelLegends maps each query of the dashboard, with Grafana's variables filled in, to its legend.
func panelLegends(t *testing.T) map[string]string {
	t.Helper()
	type dashboard struct {
		Panels []struct {
			Targets []struct {
				Expr   string
				Legend string `yaml:"legendFormat"`
			}
		}
	}
	text := replace(t, read(t, chart+"/files/dashboard.json"), "$job", "rollrank", "$namespace", ".*", "$__rate_interval", "5m", "$__range", "1h")
	legends := map[string]string{}
	for _, panel := range parse[dashboard](t, text).Panels {
		for _, target := range panel.Targets {
			legends[target.Expr] = target.Legend
		}
	}
	return legends
}

// documentedTypes maps each metric in the manual's tables to its type.
func documentedTypes(t *testing.T) map[string]string {
	t.Helper()
	types := map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `(rollrank_.*?)` \\| (\\w+) \\|").FindAllStringSubmatch(read(t, "../docs/monitoring.md"), -1) {
		for name := range strings.SplitSeq(row[1], "`, `") {
			types[name] = row[2]
		}
	}
	return types
}
