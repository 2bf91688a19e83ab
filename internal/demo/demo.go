// Package demo runs the service on an in-process Kafka and Redis, and makes up gifts for it.
package demo

import (
	"context"
	_ "embed"
	"fmt"
	"log/slog"
	"net"

	"github.com/alicebob/miniredis/v2"
	"github.com/twmb/franz-go/pkg/kfake"
	"golang.org/x/sync/errgroup"

	"rollrank/internal/config"
	"rollrank/internal/service"
	"rollrank/ranking/store"
)

//go:embed config.yaml
var configTemplate string

const (
	usualAddress   = "127.0.0.1:8080"
	anyFreeAddress = "127.0.0.1:0"
	giftsPerSecond = 25
)

// Demo is the running pipeline.
type Demo struct {
	// URL is the address of the page.
	URL string
	// Store reads the boards. Its user refreshes it.
	Store *store.Store
}

// Run keeps the pipeline going until watch returns. With no address to listen on,
// the page takes port 8080 of loopback, or another if that is busy.
func Run(ctx context.Context, listen string, logger *slog.Logger, watch func(context.Context, Demo) error) error {
	address, err := freeAddress(listen)
	if err != nil {
		return err
	}
	kafka, err := kfake.NewCluster(kfake.NumBrokers(1))
	if err != nil {
		return fmt.Errorf("start the in-process Kafka: %w", err)
	}
	defer kafka.Close()
	redis, err := miniredis.Run()
	if err != nil {
		return fmt.Errorf("start the in-process Redis: %w", err)
	}
	defer redis.Close()
	cfg, err := config.Parse(fmt.Appendf(nil, configTemplate, kafka.ListenAddrs()[0], redis.Addr(), address))
	if err != nil {
		return err
	}
	db, err := store.Open(cfg.Store)
	if err != nil {
		return err
	}
	defer db.Close()
	generator, err := NewGenerator(ctx, cfg.Kafka, cfg.Store.Sources[0].Topics[0])
	if err != nil {
		return err
	}
	defer generator.Close()

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return service.Run(ctx, cfg, logger) })
	group.Go(func() error { return generator.Run(ctx, giftsPerSecond) })
	group.Go(func() error {
		defer stop()
		return watch(ctx, Demo{URL: "http://" + address + "/", Store: db})
	})
	return group.Wait()
}

func freeAddress(wanted string) (string, error) {
	candidates := []string{wanted}
	if wanted == "" {
		candidates = []string{usualAddress, anyFreeAddress}
	}
	var err error
	for _, candidate := range candidates {
		var listener net.Listener
		if listener, err = net.Listen("tcp", candidate); err == nil {
			return listener.Addr().String(), listener.Close()
		}
	}
	return "", fmt.Errorf("serve the page: %w", err)
}
