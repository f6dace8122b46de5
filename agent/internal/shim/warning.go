package shim

import (
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/heporcloud/hepor/agent/internal/procfs"
)

// warn sends the task's warning signal, once for each time limit, when the time left is within Warning.Before. It
// returns how long until it must be called again.
func (s *shim) warn(left time.Duration) time.Duration {
	warning := s.Task.Spec.Warning
	if warning.Signal == "" || s.warnedOf == s.Task.Spec.TimeLimit || s.status.PID == 0 {
		return left
	}
	if due := left - warning.Before.Std(); due > 0 {
		return due
	}
	// A task whose whole limit is within the notice gets a moment to set up its handler.
	if settling := s.began + min(time.Second, s.Task.Spec.TimeLimit.Std()/2) - procfs.Uptime(); settling > 0 {
		return settling
	}
	s.warnedOf = s.Task.Spec.TimeLimit
	first, signal := s.status.PID, unix.SignalNum("SIG"+warning.Signal)
	if s.Task.Spec.Slurm != nil {
		s.warnSlurm(signal)
		return left
	}
	if warning.FirstOnly || s.Places.Container != nil { // A container's init passes it on.
		_ = syscall.Kill(first, signal) // It may have ended.
		return left
	}
	for pid, shim := range procfs.Real.Scan().Families(os.Getpid()) {
		isMonitor := s.monitor != nil && pid == s.first
		if pid != shim && !isMonitor {
			_ = syscall.Kill(pid, signal) // It may have ended.
		}
	}
	return left
}
