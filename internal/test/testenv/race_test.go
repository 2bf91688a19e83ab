//go:build race

package testenv

import (
	"io"
	"os/exec"
	"strings"
	"testing"
)

func TestRaceInAKilledProcessFailsItsTest(t *testing.T) {
	t.Parallel()
	run := func(binary string) error {
		return Run(func(t T) {
			cmd := exec.Command(binary)
			cmd.Stderr = io.Discard
			process := Start(t, cmd)
			process.AwaitLog("raced")
			process.Kill()
		})
	}
	const racy = "./internal/test/testenv/testdata/racy"
	if err := run(Build(t, racy)); err == nil || !strings.Contains(err.Error(), "WARNING: DATA RACE") {
		t.Errorf("got %v, want a race report", err)
	}
	if err := run(build(t, racy, false, nil)); err != nil {
		t.Errorf("built without the detector: %v", err)
	}
}
