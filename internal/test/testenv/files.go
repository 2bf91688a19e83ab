package testenv

import (
	"os"
	"path/filepath"
	"syscall"
)

// The tests of a package may change folder, so it is read before they start.
var startDir, _ = os.Getwd()

// Root is the top folder of the repository.
func Root(t T) string {
	t.Helper()
	for dir := startDir; ; dir = filepath.Dir(dir) {
		if exists(filepath.Join(dir, "go.mod")) {
			return dir
		}
		if dir == filepath.Dir(dir) {
			t.Fatalf("no go.mod above %s", startDir)
		}
	}
}

// SharedData is the path of a file in ../shared/data, which is kept beside the
// repository. Without the file, the test is skipped.
func SharedData(t T, name string) string {
	t.Helper()
	path := filepath.Join(Root(t), "..", "shared", "data", name)
	if !exists(path) {
		skip(t, "there is no "+path)
	}
	return path
}

// WriteFile puts content in a temporary file of that name, and returns its path.
func WriteFile(t T, name, content string) string {
	t.Helper()
	path := filepath.Join(tempDir(t), name)
	Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func tempDir(t T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "rollrank-test-")
	Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

var runDir = oncePerRun(func(t T) string {
	if dir := os.Getenv(envRunDir); dir != "" {
		return dir
	}
	return tempDir(t)
})

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// createOnce has create make path unless it is there. Packages run in
// parallel, so one of them does the work while the others wait.
func createOnce(t T, path string, create func(draft string)) {
	t.Helper()
	defer lock(t, path+".lock")()
	if exists(path) {
		return
	}
	draft := path + ".draft"
	Must(t, os.RemoveAll(draft))
	create(draft)
	Must(t, os.Rename(draft, path))
}

func lock(t T, path string) (unlock func()) {
	t.Helper()
	Must(t, os.MkdirAll(filepath.Dir(path), 0o750))
	file, err := os.Create(path)
	Must(t, err)
	Must(t, syscall.Flock(int(file.Fd()), syscall.LOCK_EX))
	return func() { _ = file.Close() }
}
