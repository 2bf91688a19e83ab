package testenv

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"
)

const shownLogBytes = 8 << 10

// Process is a child that is killed when its test ends. If the test has failed,
// the end of its output is shown.
type Process struct {
	t      T
	name   string
	cmd    *exec.Cmd
	logs   lockedBuffer
	exited chan struct{}
}

// Start runs a command in the background, and keeps the output that the command
// does not send elsewhere. Under -race, a data race in it fails the test.
func Start(t T, cmd *exec.Cmd) *Process {
	t.Helper()
	if Race {
		failOnRace(t, cmd)
	}
	return start(t, cmd)
}

func start(t T, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, name: filepath.Base(cmd.Path), cmd: cmd, exited: make(chan struct{})}
	for _, stream := range []*io.Writer{&cmd.Stdout, &cmd.Stderr} {
		if *stream == nil {
			*stream = &p.logs
		}
	}
	cmd.SysProcAttr = dieWithParent()
	// A grandchild may hold the output open.
	cmd.WaitDelay = 5 * time.Second
	started := make(chan error)
	go func() {
		// Linux kills the child when the thread that started it ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.exited)
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait()
		}
	}()
	Must(t, <-started)
	t.Cleanup(func() {
		p.Kill()
		if logs := p.logTail(); t.Failed() && logs != "" {
			t.Logf("output of %s (pid %d):\n%s", p.name, p.PID(), logs)
		}
	})
	return p
}

// Output runs a command to its end and returns what it printed. It must succeed.
func Output(t T, cmd *exec.Cmd) string {
	t.Helper()
	p := Start(t, cmd)
	<-p.exited
	if !cmd.ProcessState.Success() {
		t.Fatalf("%s: %v", cmd, cmd.ProcessState)
	}
	return p.Logs()
}

// PID is the process's ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Logs is the output so far.
func (p *Process) Logs() string { return p.logs.String() }

func (p *Process) logTail() string {
	logs := p.Logs()
	return logs[max(0, len(logs)-shownLogBytes):]
}

// Running reports whether the process has yet to exit.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Signal sends a signal, unless the process has exited.
func (p *Process) Signal(signal syscall.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(signal); !errors.Is(err, os.ErrProcessDone) {
		Must(p.t, err)
	}
}

// Wait returns the exit code, which is -1 after a fatal signal.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.t.Fatalf("%s is still running after %v", p.name, Patience)
	}
	return p.cmd.ProcessState.ExitCode()
}

// State waits for the exit, and has the time and memory that the process used.
func (p *Process) State() *os.ProcessState {
	p.t.Helper()
	p.Wait()
	return p.cmd.ProcessState
}

// Stop sends SIGTERM and returns the exit code.
func (p *Process) Stop() int {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	return p.Wait()
}

// Kill is kill -9.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.exited
}

// Freeze suspends the process, with its connections left open.
func (p *Process) Freeze() { p.Signal(syscall.SIGSTOP) }

// Thaw undoes Freeze.
func (p *Process) Thaw() { p.Signal(syscall.SIGCONT) }

// Await is Eventually, but fails at once if the process exits first.
func (p *Process) Await(check func() error) {
	p.t.Helper()
	Eventually(p.t, func() error {
		p.t.Helper()
		running := p.Running()
		err := check()
		if err != nil && !running {
			p.t.Fatalf("%s has ended (%v): %v", p.name, p.cmd.ProcessState, err)
		}
		return err
	})
}

// AwaitLog waits until the output contains text.
func (p *Process) AwaitLog(text string) {
	p.t.Helper()
	p.Await(func() error {
		if strings.Contains(p.Logs(), text) {
			return nil
		}
		return errors.New("the output lacks: " + text)
	})
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(data)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
