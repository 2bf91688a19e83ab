// Package config reads the YAML file into the settings of the other packages.
// It reports every fault that it finds, each with its line.
package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"path/filepath"
	"time"

	"rollrank/internal/kafka"
	"rollrank/internal/mapping"
	"rollrank/ranking"
	"rollrank/ranking/store"
)

// Config is a checked configuration with every default filled in.
type Config struct {
	Kafka kafka.Config
	Store store.Options
	Rules *mapping.Rules
	HTTP  HTTP
	Log   Log
}

// HTTP is the service's listener.
type HTTP struct {
	Listen string
	// Token guards the read API and the page, unless it is empty.
	Token string `json:"-"`
	Pprof bool
}

// Format keeps the token out of whatever prints an HTTP.
func (h HTTP) Format(out fmt.State, _ rune) { _, _ = fmt.Fprint(out, h.Listen) }

// LogFormat is how log lines are written.
type LogFormat string

// The log formats.
const (
	LogText LogFormat = "text"
	LogJSON LogFormat = "json"
)

// Log says what is logged and how.
type Log struct {
	Level  slog.Level
	Format LogFormat
}

// NewLogger returns a logger that writes to out.
func (l Log) NewLogger(out io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: l.Level}
	if l.Format == LogJSON {
		return slog.New(slog.NewJSONHandler(out, options))
	}
	return slog.New(slog.NewTextHandler(out, options))
}

const (
	defaultDedupWindow = 7 * day
	defaultMaxFuture   = time.Hour
	defaultListen      = "127.0.0.1:8080"
)

// Load reads a configuration file. Any error is an *Error.
func Load(path string) (*Config, error) {
	doc := &document{name: path, folder: filepath.Dir(path)}
	text, err := readText(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.New("no such configuration file: name one with --config")
	}
	if err != nil {
		doc.report(Problem{Message: err.Error()})
		return nil, doc.err()
	}
	return doc.read(text)
}

// Parse is Load for a configuration in memory. Relative paths in it start at
// the working directory.
func Parse(text []byte) (*Config, error) {
	return (&document{name: "configuration"}).read(string(text))
}

func (d *document) read(text string) (*Config, error) {
	root, ok := d.parse(text)
	if !ok {
		return nil, d.err()
	}
	top := root.section("kafka", "redis", "schema_registry", "http", "log", "timezone", "dedup", "max_future", "sources", "boards")
	config := &Config{Kafka: readKafka(top.get("kafka")), HTTP: readHTTP(top.get("http")), Log: readLog(top.get("log"))}
	config.Store.Redis = readRedis(top.get("redis"))
	spec := mapping.Spec{
		Zone:     top.get("timezone").required("Asia/Shanghai").zone(time.UTC),
		Registry: readRegistry(top.get("schema_registry")),
		Sources:  readSources(top.get("sources"), config.Kafka.DeadLetterTopic),
	}
	config.Store.DedupWindow, spec.MaxFuture = readTimeLimits(top)
	config.Store.Boards, spec.Boards = readBoards(top.get("boards"), spec.Zone, config.Store.Redis.Namespace)
	for _, source := range spec.Sources {
		config.Store.Sources = append(config.Store.Sources, ranking.Source{
			Name: source.Name, Topics: source.Topics, Filtered: spec.Filtered(source.Name),
		})
	}
	if len(d.problems) == 0 {
		config.Rules = compile(spec, root)
	}
	if len(d.problems) > 0 {
		return nil, d.err()
	}
	return config, nil
}

func compile(spec mapping.Spec, root value) *mapping.Rules {
	rules, err := mapping.Compile(spec)
	if fault, ok := errors.AsType[*mapping.SpecError](err); ok {
		root.find(fault.Path).fail("%v", fault.Err)
	} else if err != nil {
		root.fail("%v", err)
	}
	return rules
}

func readTimeLimits(top section) (dedupWindow, maxFuture time.Duration) {
	window, future := top.get("dedup").section("window").get("window"), top.get("max_future")
	dedupWindow, maxFuture = window.duration(defaultDedupWindow), future.duration(defaultMaxFuture)
	switch {
	case maxFuture < dedupWindow:
	case future.present():
		future.fail("must be shorter than dedup.window (%s)", window.text("7d"))
	default:
		window.fail("must be longer than max_future (1h): raise this or lower that")
	}
	return dedupWindow, maxFuture
}

func readHTTP(v value) HTTP {
	keys := v.section("listen", "token", "token_file", "pprof")
	listen := keys.get("listen").expanded()
	http := HTTP{Listen: listen.text(defaultListen), Token: keys.secret("token").text(""), Pprof: keys.get("pprof").boolean()}
	if !isHostPort(http.Listen) {
		listen.fail("%q is not an address: write it as in %s, or :8080 for every interface", http.Listen, defaultListen)
	}
	return http
}

func readLog(v value) Log {
	keys := v.section("level", "format")
	levels := map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError}
	return Log{
		Level:  levels[choose(keys.get("level").expanded(), "info", "debug", "warn", "error")],
		Format: choose(keys.get("format").expanded(), LogText, LogJSON),
	}
}
