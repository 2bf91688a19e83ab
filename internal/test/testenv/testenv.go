// Package testenv gives tests and benchmarks real servers on loopback, and the
// built program to run against them. Whatever a test starts ends with it.
package testenv

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
)

// The environment variables that testenv reads.
const (
	// EnvKafka lists running brokers to use, separated by commas.
	EnvKafka = "ROLLRANK_TEST_KAFKA"
	// EnvKafkaLibs is a folder of Kafka's jars, to use in place of a download.
	EnvKafkaLibs = "ROLLRANK_TEST_KAFKA_LIBS"
	// EnvRedisServer is the redis-server or valkey-server binary.
	EnvRedisServer = "ROLLRANK_TEST_REDIS_SERVER"
	// envRunDir is a folder that the packages of one run share.
	envRunDir = "ROLLRANK_TEST_RUN_DIR"
)

// T is the part of testing.T that testenv needs. rapid.T has it too, and Run
// provides one outside a test.
type T interface {
	Helper()
	Name() string
	Logf(format string, args ...any)
	Fatalf(format string, args ...any)
	Skipf(format string, args ...any)
	Failed() bool
	Cleanup(func())
}

// wholeRun owns what outlives one test: the shared broker and the binary.
var wholeRun atomic.Pointer[scope]

// Main is the body of TestMain in a package that uses Kafka or Binary, or that
// starts goroutines. It fails the package if a goroutine outlives the tests.
func Main(m *testing.M) {
	code := 1
	err := Run(func(T) { code = m.Run() })
	// A test that failed may have left before it stopped its goroutines.
	if err == nil && code == 0 {
		err = Run(awaitNoGoroutines)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

// leakPatience lets a closed client's goroutine finish a pause between retries.
// It is short of Patience, so that work which only ends by a timeout is a leak.
const leakPatience = 5 * time.Second

func awaitNoGoroutines(t T) {
	EventuallyWithin(t, leakPatience, func() error { return goleak.Find() })
}

// Run calls body as if it were a test: Fatalf ends it with an error, and its
// cleanups run when it returns. The outermost Run owns the shared services.
func Run(body func(T)) (err error) {
	s := &scope{}
	wholeRun.CompareAndSwap(nil, s)
	defer func() { err = errors.Join(err, s.cleanUp()) }()
	return s.try(body)
}

// scope is a T outside a test.
type scope struct {
	mu       sync.Mutex
	cleanups []func()
	failed   atomic.Bool
}

// abort carries Fatalf's message up the stack.
type abort struct{ error }

func (s *scope) Helper()      {}
func (s *scope) Name() string { return filepath.Base(os.Args[0]) }
func (s *scope) Failed() bool { return s.failed.Load() }

func (s *scope) Logf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, format+"\n", args...)
}

func (s *scope) Fatalf(format string, args ...any) {
	s.failed.Store(true)
	panic(abort{fmt.Errorf(format, args...)})
}

func (s *scope) Skipf(format string, args ...any) { s.Fatalf(format, args...) }

func (s *scope) Cleanup(cleanup func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cleanups = append(s.cleanups, cleanup)
}

// cleanUp goes on after a cleanup that fails, as testing does.
func (s *scope) cleanUp() (err error) {
	for _, cleanup := range slices.Backward(s.cleanups) {
		err = errors.Join(err, s.try(func(T) { cleanup() }))
	}
	return err
}

func (s *scope) try(body func(T)) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case abort:
			err = cause.error
		default:
			panic(cause)
		}
	}()
	body(s)
	return nil
}

// oncePerRun makes a value on first use and keeps it until the run ends.
func oncePerRun[V any](create func(T) V) func(T) V {
	once := sync.OnceValues(func() (value V, err error) {
		err = wholeRun.Load().try(func(run T) { value = create(run) })
		return value, err
	})
	return func(t T) V {
		t.Helper()
		if wholeRun.Load() == nil {
			t.Fatalf("this package needs: func TestMain(m *testing.M) { testenv.Main(m) }")
		}
		value, err := once()
		Must(t, err)
		return value
	}
}

// Must ends the test if err is not nil.
func Must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}
