package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// WithKafka runs a command, such as go test, so that all of its packages share
// one broker and one binary. It then repeats their notices, and returns the
// command's exit code.
func WithKafka(t T, command []string) int {
	dir := runDir(t)
	Must(t, os.Setenv(envRunDir, dir))
	t.Cleanup(func() { removeContainers(dir) })
	Must(t, os.Setenv(EnvKafka, strings.Join(sharedBrokers(t), ",")))

	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	defer signal.Stop(signals)
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	// go test shows its own race reports, beside the test that caused them.
	p := start(t, cmd)
	select {
	case <-p.exited:
	case <-signals:
		p.Signal(syscall.SIGINT)
	}
	code := p.Wait()
	if notices, err := os.ReadFile(filepath.Join(dir, noticesFile)); err == nil {
		// Each package gives its own notice of a fallback.
		lines := slices.Compact(slices.Sorted(strings.Lines(string(notices))))
		fmt.Fprintf(os.Stderr, "\n%s", strings.Join(lines, ""))
	}
	return code
}
