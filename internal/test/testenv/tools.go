package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

const noticesFile = "notices"

// Tool is the path of the first of some programs that is installed. If none
// is, the test is skipped with a notice, or fails under CI=true.
func Tool(t T, names ...string) string {
	t.Helper()
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	missing(t, names[0]+" is not installed")
	return ""
}

func missing(t T, reason string) {
	t.Helper()
	refuseInCI(t, reason)
	skip(t, reason)
}

func refuseInCI(t T, reason string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s, and CI=true runs every test on the real thing", reason)
	}
}

func skip(t T, reason string) {
	t.Helper()
	notice(t, fmt.Sprintf("SKIPPED %s: %s", t.Name(), reason))
	t.Skipf("%s", reason)
}

// notice keeps a line for the end of the run, since go test hides the output
// of a package that passes.
func notice(t T, line string) {
	t.Helper()
	fmt.Fprintln(os.Stderr, line)
	dir := os.Getenv(envRunDir)
	if dir == "" {
		return
	}
	file, err := os.OpenFile(filepath.Join(dir, noticesFile), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	Must(t, err)
	defer file.Close()
	_, err = fmt.Fprintln(file, line)
	Must(t, err)
}

// install returns the path of a program, from Homebrew or apt if it is missing.
// It never waits for a password.
func install(t T, program, formula, debianPackage string) (string, error) {
	t.Helper()
	if path, err := exec.LookPath(program); err == nil {
		return path, nil
	}
	defer lock(t, filepath.Join(Root(t), ".cache", "install.lock"))()
	if path, err := exec.LookPath(program); err == nil {
		return path, nil
	}
	command := []string{"sh", "-c", "apt-get update -qq && apt-get install -qq -y --no-install-recommends " + debianPackage}
	if _, err := exec.LookPath("brew"); err == nil {
		command = []string{"brew", "install", formula}
	} else if os.Geteuid() != 0 {
		command = append([]string{"sudo", "-n"}, command...)
	}
	notice(t, fmt.Sprintf("%s is missing: running %q", program, command))
	if output, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("%s is missing and could not be installed (%w): install it by hand\n%s", program, err, output)
	}
	return exec.LookPath(program)
}
