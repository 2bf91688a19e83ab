package testenv

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const mainPackage = "./cmd/rollrank"

// Binary is the path of rollrank, built once a run for each set of build tags.
// It has the race detector if the tests do.
func Binary(t T, tags ...string) string {
	t.Helper()
	return Build(t, mainPackage, tags...)
}

// BinaryWithoutRace is Binary for a test of memory use, which the race detector
// multiplies. Under -race it compiles the program's dependencies a second time.
func BinaryWithoutRace(t T, tags ...string) string {
	t.Helper()
	return build(t, mainPackage, false, tags)
}

// Build is Binary for any main package of the repository.
func Build(t T, pkg string, tags ...string) string {
	t.Helper()
	return build(t, pkg, Race, tags)
}

func build(t T, pkg string, race bool, tags []string) string {
	t.Helper()
	// Saying -race=false overrides a -race in GOFLAGS.
	raceFlag := fmt.Sprintf("-race=%t", race)
	// The path has no "=", which env would take for an assignment.
	path := filepath.Join(runDir(t), strings.Join(slices.Concat([]string{fmt.Sprintf("bin-race-%t", race)}, tags), "-"), filepath.Base(pkg))
	createOnce(t, path, func(draft string) {
		cmd := exec.Command("go", "build", raceFlag, "-tags", strings.Join(tags, ","), "-o", draft, pkg)
		cmd.Dir = Root(t)
		Output(t, cmd)
	})
	return path
}

// Release is Binary for an earlier commit. It skips the test in a copy of the project that lacks the history.
func Release(t T, commit string) string {
	t.Helper()
	archive := exec.Command("git", "archive", commit)
	archive.Dir = Root(t)
	sources, err := archive.Output()
	if err != nil {
		skip(t, "git has no commit "+commit)
	}
	path := filepath.Join(runDir(t), "bin-"+commit, "rollrank")
	createOnce(t, path, func(draft string) {
		unpack, compile := exec.Command("tar", "x"), exec.Command("go", "build", "-o", draft, mainPackage)
		unpack.Stdin, unpack.Dir = bytes.NewReader(sources), tempDir(t)
		Output(t, unpack)
		compile.Dir = unpack.Dir
		Output(t, compile)
	})
	return path
}

// Result is what a finished command left.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Rollrank runs a command of the binary to its end.
func Rollrank(t T, args ...string) Result {
	t.Helper()
	var stdout strings.Builder
	cmd := exec.Command(Binary(t), args...)
	cmd.Stdout = &stdout
	p := Start(t, cmd)
	code := p.Wait()
	return Result{Stdout: stdout.String(), Stderr: p.Logs(), Code: code}
}

// ServiceOptions change how StartServiceWith runs the binary.
type ServiceOptions struct {
	// Tags are build tags.
	Tags []string
	// Env adds NAME=value pairs to the environment.
	Env []string
	// Binary, if set, runs in place of the one that Tags ask for.
	Binary string
}

// Service is a running `rollrank run`.
type Service struct {
	*Process
	// Config is the path of its configuration file.
	Config string
	// URL is the root of its HTTP server.
	URL string
}

// StartService runs the service with a YAML configuration, and does not wait
// for it. A configuration with no http section gets one, with a free port; one
// that has the section must set listen, from Address.
func StartService(t T, config string) *Service {
	t.Helper()
	return StartServiceWith(t, config, ServiceOptions{})
}

// StartServiceWith is StartService with options.
func StartServiceWith(t T, config string, options ServiceOptions) *Service {
	t.Helper()
	var parsed struct{ HTTP struct{ Listen string } }
	Must(t, yaml.Unmarshal([]byte(config), &parsed))
	listen := parsed.HTTP.Listen
	if listen == "" {
		listen = Address(t)
		config += "\nhttp:\n  listen: " + listen + "\n"
	}
	s := &Service{Config: WriteFile(t, "config.yaml", config), URL: "http://" + listen}
	if options.Binary == "" {
		options.Binary = Binary(t, options.Tags...)
	}
	cmd := exec.Command(options.Binary, "run", "--config", s.Config)
	cmd.Env = append(os.Environ(), options.Env...)
	s.Process = Start(t, cmd)
	return s
}

// AwaitReady waits until /readyz says so.
func (s *Service) AwaitReady() {
	s.t.Helper()
	s.Await(func() error {
		_, err := s.Get("/readyz")
		return err
	})
}

var httpClient = &http.Client{Timeout: Patience, Transport: &http.Transport{DisableKeepAlives: true}}

// Get is the body at a path. A status other than 200 is an error.
func (s *Service) Get(path string) (string, error) {
	response, err := httpClient.Get(s.URL + path)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("GET %s: %s: %s", path, response.Status, body)
	}
	return string(body), err
}
