// Package service joins the consumer, the boards and the HTTP endpoints into
// the running program.
package service

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"runtime"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"rollrank/consumer"
	"rollrank/internal/backoff"
	"rollrank/internal/config"
	"rollrank/internal/httpapi"
	"rollrank/ranking/query"
	"rollrank/ranking/store"
)

// Version is the label of rollrank_build_info.
var Version = "unknown"

const (
	refreshInterval = time.Second
	headerTimeout   = 10 * time.Second
	idleTimeout     = 2 * time.Minute
	closeTimeout    = time.Second
)

// Run serves until ctx ends, and returns once the consumer has drained.
func Run(ctx context.Context, settings *config.Config, logger *slog.Logger) error {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "rollrank_build_info", Help: "Always 1; the labels name the build.",
			ConstLabels: prometheus.Labels{"version": Version, "goversion": runtime.Version()},
		}, func() float64 { return 1 }))

	options := settings.Store
	options.Logger, options.Metrics = logger, registry
	db, err := store.Open(options)
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	events := consumer.New(settings.Kafka, db, settings.Rules, logger, registry)

	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", settings.HTTP.Listen)
	if err != nil {
		return fmt.Errorf("http.listen: %w", err)
	}
	logger.Info("listening", "address", listener.Addr().String(), "version", Version)
	server := &http.Server{
		Handler:           routes(settings.HTTP, db, events, registry, logger),
		ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout,
		ErrorLog: slog.NewLogLogger(logger.Handler(), slog.LevelDebug),
	}

	// Reads and metrics are served until the drain is over.
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	background.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			logger.Error("the HTTP server has stopped", "error", err)
		}
	})
	background.Go(func() { keepFresh(serving, db) })
	err = events.Run(ctx)
	closing, cancel := context.WithTimeout(serving, closeTimeout)
	defer cancel()
	if server.Shutdown(closing) != nil {
		_ = server.Close()
	}
	stopServing()
	// Closing the store ends a call that is waiting for a frozen Redis.
	_ = db.Close()
	background.Wait()
	return err
}

// keepFresh follows the state and the clock for readers and gauges. The consumer reports any failure.
func keepFresh(ctx context.Context, db *store.Store) {
	for ; ctx.Err() == nil; _ = backoff.Sleep(ctx, refreshInterval) {
		if db.Refresh(ctx) == nil {
			_ = db.Measure(ctx)
		}
	}
}

func routes(settings config.HTTP, db *store.Store, events *consumer.Consumer, registry *prometheus.Registry, logger *slog.Logger) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", httpapi.New(query.NewReader(db), httpapi.Options{Token: settings.Token, Logger: logger, Metrics: registry}))
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	// Restarting cures no outage of Kafka or Redis, so neither probe depends on them once started.
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !events.Ready() {
			http.Error(w, "starting or draining", http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	})
	if settings.Pprof {
		mux.HandleFunc("GET /debug/pprof/", pprof.Index)
		mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	}
	return mux
}
