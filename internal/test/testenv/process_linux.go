package testenv

import "syscall"

// dieWithParent covers a test that panics or times out, and runs no cleanups.
func dieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
