package testenv_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"rollrank/internal/test/testenv"
)

const envChild = "ROLLRANK_TEST_CHILD"

// inChild runs the calling test again, in a process where isChild is true.
func inChild(t *testing.T, env ...string) *testenv.Process {
	t.Helper()
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(append(os.Environ(), envChild+"=true"), env...)
	return testenv.Start(t, cmd)
}

func isChild() bool { return os.Getenv(envChild) != "" }

func blockForever() { select {} }

func TestLeakedGoroutineFailsItsPackage(t *testing.T) {
	t.Parallel()
	if isChild() {
		go blockForever()
		return
	}
	child := inChild(t)
	if code := child.Wait(); code != 1 || !strings.Contains(child.Logs(), "blockForever") {
		t.Fatalf("exit code %d, want 1 and the goroutine's stack", code)
	}
}
