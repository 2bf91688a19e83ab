// Package backoff paces the retries with which an outage is waited out.
package backoff

import (
	"context"
	"math/rand/v2"
	"time"
)

const (
	shortest = 25 * time.Millisecond
	// longest is low so that work resumes within seconds of an outage of any length.
	longest = 2 * time.Second
)

// Backoff doubles its pause up to a cap. The zero value is ready to use.
type Backoff struct {
	pause time.Duration
}

// Wait pauses, and returns the context's error if that ends first.
func (b *Backoff) Wait(ctx context.Context) error {
	b.pause = min(max(2*b.pause, shortest), longest)
	return Sleep(ctx, b.pause/2+rand.N(b.pause/2)) //nolint:gosec // Jitter needs no secrecy.
}

// Sleep returns the context's error if that ends first.
func Sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(duration):
		return nil
	}
}

// Retry attempts until that succeeds or the context ends, and reports each failure.
func Retry(ctx context.Context, attempt func() error, failed func(error)) error {
	var backoff Backoff
	for {
		err := attempt()
		if err == nil {
			return nil
		}
		if ctx.Err() == nil {
			failed(err)
		}
		if err := backoff.Wait(ctx); err != nil {
			return err
		}
	}
}
