//go:build containers

package testenv_test

import (
	"path/filepath"
	"strings"
	"testing"

	"rollrank/internal/test/testenv"
)

func TestLocalServersReplaceContainersThatCannotStart(t *testing.T) {
	t.Parallel()
	if isChild() {
		testenv.Must(t, testenv.Redis(t).Client.Ping(t.Context()).Err())
		testenv.Must(t, testenv.Kafka(t).Client.Ping(t.Context()))
		return
	}
	// The child gets no broker from this run, and keeps its notices out of it.
	child := inChild(t, "DOCKER_HOST=unix://"+filepath.Join(t.TempDir(), "absent"), "DOCKER_CONTEXT=",
		testenv.EnvKafka+"=", testenv.EnvRedisServer+"=", "ROLLRANK_TEST_RUN_DIR=")
	if code := child.Wait(); code != 0 {
		t.Fatalf("exit code %d", code)
	}
	for _, notice := range []string{"USING a local Redis", "USING a local Kafka"} {
		if !strings.Contains(child.Logs(), notice) {
			t.Errorf("the output lacks %q", notice)
		}
	}
}
