package testenv

import (
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// OwnThread keeps the calling test on one thread until it ends, so that ThreadCPU counts its work alone.
func OwnThread(tb testing.TB) {
	runtime.LockOSThread()
	tb.Cleanup(runtime.UnlockOSThread)
}

// ThreadCPU returns the CPU time of the calling thread.
func ThreadCPU() time.Duration {
	var used unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &used) // It fails only for bad arguments.
	return time.Duration(used.Nano())
}
