//go:build testclock

package main

import (
	"os"
	"time"

	"rollrank/ranking/store"
)

// useTestClocks lets the fault suite make days pass. Each variable names a file
// that holds a duration, by which that clock is ahead.
func useTestClocks(options *store.Options) {
	options.Clock = clockAheadBy(os.Getenv("ROLLRANK_TEST_CLOCK"))
	options.LocalClock = clockAheadBy(os.Getenv("ROLLRANK_TEST_LOCAL_CLOCK"))
}

func clockAheadBy(path string) func() time.Time {
	if path == "" {
		return nil
	}
	return func() time.Time {
		// A file that is missing fails as an empty duration.
		text, _ := os.ReadFile(path)
		offset, err := time.ParseDuration(string(text))
		if err != nil {
			panic(err)
		}
		return time.Now().Add(offset)
	}
}
