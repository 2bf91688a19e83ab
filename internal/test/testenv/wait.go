package testenv

import (
	"errors"
	"time"
)

// Patience bounds every wait. It is long because it only matters on failure.
const Patience = 60 * time.Second

// Eventually waits until check returns nil, and else fails with its last error.
func Eventually(t T, check func() error) {
	t.Helper()
	EventuallyWithin(t, Patience, check)
}

// EventuallyWithin is Eventually with a limit of the caller's.
func EventuallyWithin(t T, limit time.Duration, check func() error) {
	t.Helper()
	deadline := time.Now().Add(limit)
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("still so after %v: %v", limit, err)
		}
		time.Sleep(pause)
	}
}

// Until waits for a condition, which what describes.
func Until(t T, what string, condition func() bool) {
	t.Helper()
	Eventually(t, func() error {
		if condition() {
			return nil
		}
		return errors.New("waiting until " + what)
	})
}
