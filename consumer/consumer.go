// Package consumer reads the topics as a Kafka group and hands their events to
// the boards. Redis says where to read from; Kafka is told only afterwards.
package consumer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"rollrank/internal/backoff"
	"rollrank/internal/deadletter"
	"rollrank/internal/kafka"
	"rollrank/internal/mapping"
	"rollrank/ranking"
	"rollrank/ranking/store"
	"rollrank/ranking/upkeep"
)

// Consumer is one instance of the service.
type Consumer struct {
	config   kafka.Config
	db       *store.Store
	rules    *mapping.Rules
	logger   *slog.Logger
	registry prometheus.Registerer
	metrics  *metrics
	progress *progress
	admin    *Admin
	letters  *deadletter.Publisher
	ready    atomic.Bool
}

// New prepares a Consumer. It connects in Run.
func New(config kafka.Config, db *store.Store, rules *mapping.Rules, logger *slog.Logger, registry prometheus.Registerer) *Consumer {
	progress := &progress{}
	return &Consumer{
		config: config, db: db, rules: rules, logger: logger, registry: registry,
		progress: progress, metrics: newMetrics(registry, db.Options(), progress),
	}
}

// Ready reports whether the Consumer has started and is not yet draining.
func (c *Consumer) Ready() bool { return c.ready.Load() }

// Run consumes until ctx ends, then drains, commits and leaves the group. It
// waits out any outage, and fails only on a start that could not be right.
func (c *Consumer) Run(ctx context.Context) (err error) {
	if c.admin, err = NewAdmin(c.config, c.db); err != nil {
		return err
	}
	defer c.admin.Close()
	if c.letters, err = deadletter.NewPublisher(c.config, c.admin.Client, c.admin.topics, c.logger, c.metrics.kafkaErrors.WithLabelValues(operationDeadLetter)); err != nil {
		return err
	}
	defer c.letters.Close()
	if err := c.start(ctx); err != nil {
		if ctx.Err() != nil {
			// Being stopped while waiting to start is no failure.
			return nil
		}
		return err
	}
	c.logger.Info("started", "group", c.config.Group, "topics", c.admin.topics)
	c.ready.Store(true)
	context.AfterFunc(ctx, func() { c.ready.Store(false) })

	var background sync.WaitGroup
	defer background.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	background.Go(func() { c.keepUp(ctx) })
	for ctx.Err() == nil {
		if err := c.serve(ctx); errors.Is(err, store.ErrRefused) {
			c.standBy(ctx, err)
		} else if err != nil {
			return err
		}
	}
	c.logger.Info("stopped")
	return nil
}

// serve is one membership of the group: a session for each assignment, and another
// after anything that puts the positions in doubt.
func (c *Consumer) serve(ctx context.Context) error {
	group, err := joinGroup(c)
	if err != nil {
		return err
	}
	defer group.leave()
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	watching.Go(func() { stop(c.watchLogs(ctx)) })
	watching.Go(func() { stop(c.watchEviction(ctx)) })

	var pause backoff.Backoff
	for ctx.Err() == nil {
		began := time.Now()
		err := group.withAssignment(ctx, func(ctx context.Context, partitions []ranking.Partition) error {
			return c.consume(ctx, group, partitions)
		})
		switch {
		case errors.Is(err, store.ErrRefused):
			return err
		case err == nil || errors.Is(err, context.Canceled):
			continue
		case errors.Is(err, store.ErrRewound) || errors.Is(err, store.ErrNoState):
			c.metrics.rewinds.Inc()
			c.logger.Warn("reading again from the positions in Redis", "cause", err)
		default:
			c.logger.Warn("cannot consume for now; trying again", "error", err)
		}
		if time.Since(began) > steadyAfter {
			pause = backoff.Backoff{}
		}
		_ = pause.Wait(ctx)
	}
	if cause := context.Cause(ctx); errors.Is(cause, store.ErrRefused) {
		return cause
	}
	return nil
}

// steadyAfter is how long a session must last for its failure to count as a new one.
const steadyAfter = 2 * time.Second

// standBy keeps out of the group for as long as Redis's state forbids this
// configuration. A wipe does not end it: only an instance that was writing knows the full list.
func (c *Consumer) standBy(ctx context.Context, refusal error) {
	c.logger.Error("left the group and writing nothing", "cause", refusal)
	c.metrics.standby.Set(1)
	defer c.metrics.standby.Set(0)
	if backoff.Retry(ctx, func() error { return c.db.Join(ctx) }, func(error) {}) == nil {
		c.logger.Info("this configuration may write again; joining the group")
	}
}

const upkeepInterval = time.Second

func (c *Consumer) keepUp(ctx context.Context) {
	for backoff.Sleep(ctx, upkeepInterval) == nil {
		if err := upkeep.Run(ctx, c.db, c.admin.logEnds); err != nil && ctx.Err() == nil {
			c.logger.Warn("upkeep failed; trying again", "error", err)
		}
	}
}

// start lists this configuration in Redis last, because that can make older
// instances stand by, and so must not be followed by a failure.
func (c *Consumer) start(ctx context.Context) error {
	for _, step := range []func(context.Context) error{c.config.Ping, c.admin.checkTopics, c.admin.checkGroup, c.letters.EnsureTopic, c.register} {
		var fatal error
		err := backoff.Retry(ctx, func() error {
			err := step(ctx)
			if errors.Is(err, kafka.ErrCannotStart) || errors.Is(err, store.ErrRefused) || errors.Is(err, kafka.ErrAccess) || kafka.IsUnauthorized(err) {
				fatal, err = err, nil
			} else if store.IsAccessDenied(err) {
				fatal, err = fmt.Errorf("no access to Redis at %s: check redis.tls, the user, its password and its rights (%w)", c.db.Options().Redis, err), nil
			}
			return err
		}, func(err error) { c.logger.Warn("waiting to start", "error", err) })
		if err := errors.Join(err, fatal); err != nil {
			return err
		}
	}
	return nil
}

// register joins the state in Redis, and creates it on a first start or after a wipe.
func (c *Consumer) register(ctx context.Context) error {
	err := c.db.Join(ctx)
	if !errors.Is(err, store.ErrNoState) {
		return err
	}
	origin, err := c.admin.origin(ctx)
	if err != nil {
		return err
	}
	c.logger.Info("Redis holds no state; creating it", "complete_from", origin.Since, "adopted", origin.Adopted)
	return c.db.Register(ctx, origin)
}
