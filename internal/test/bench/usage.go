package main

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// procFile is the path of one of Linux's files about the consumer.
func (r *run) procFile(name string) string { return fmt.Sprintf("/proc/%d/%s", r.process.PID(), name) }

var highWaterMark = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// stop ends the consumer, and returns its peak resident bytes and its CPU time.
func (r *run) stop() (peak float64, cpu time.Duration) {
	// Linux counts the parent's memory in a child's rusage, so /proc is asked first.
	status, _ := os.ReadFile(r.procFile("status"))
	// A peer need not exit cleanly. The JVM, for one, answers SIGTERM with 143.
	if code := r.process.Stop(); code != 0 && r.consumer.program != peerProgram {
		r.t.Fatalf("%s exited with %d", r.consumer.name, code)
	}
	state := r.process.State()
	if match := highWaterMark.FindSubmatch(status); match != nil {
		kibibytes, _ := strconv.ParseFloat(string(match[1]), 64)
		peak = kibibytes * 1024
	} else if usage, ok := state.SysUsage().(*syscall.Rusage); ok {
		peak = float64(usage.Maxrss)
	}
	return peak, state.UserTime() + state.SystemTime()
}

// resetPeakRSS works only on Linux. Elsewhere the peak is that of the whole process.
func (r *run) resetPeakRSS() { _ = os.WriteFile(r.procFile("clear_refs"), []byte("5"), 0) }

// cpuSoFar is zero if the consumer is not running, and on systems other than Linux.
func (r *run) cpuSoFar() (cpu time.Duration) {
	if r.process == nil || !r.process.Running() {
		return 0
	}
	stat, err := os.ReadFile(r.procFile("stat"))
	if err != nil {
		return 0
	}
	// User and system time are the 12th and 13th fields after the name, in hundredths of a second.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	for _, field := range fields[11:13] {
		ticks, _ := strconv.Atoi(field)
		cpu += time.Duration(ticks) * 10 * time.Millisecond
	}
	return cpu
}
