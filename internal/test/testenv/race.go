package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// failOnRace fails the test at its end if the command has reported a data race.
// The detector writes each report to a file at once, so none is lost when the
// process is killed, its exit code is ignored or its output goes elsewhere.
func failOnRace(t T, cmd *exec.Cmd) {
	t.Helper()
	dir := tempDir(t)
	// By default the detector delays each clean exit by a second.
	options := fmt.Sprintf(`GORACE=atexit_sleep_ms=0 %s log_path="%s"`, os.Getenv("GORACE"), filepath.Join(dir, "race"))
	cmd.Env = append(cmd.Environ(), options)
	t.Cleanup(func() {
		files, err := os.ReadDir(dir)
		Must(t, err)
		var reports []byte
		for _, file := range files {
			report, err := os.ReadFile(filepath.Join(dir, file.Name()))
			Must(t, err)
			reports = append(reports, report...)
		}
		if len(files) > 0 {
			t.Fatalf("the race detector reported on %s:\n%s", cmd, reports)
		}
	})
}
