package shim

import (
	"fmt"
	"maps"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/heporcloud/hepor/agent/internal/account"
	"github.com/heporcloud/hepor/agent/internal/cgroup"
	"github.com/heporcloud/hepor/agent/internal/platform"
	"github.com/heporcloud/hepor/agent/internal/procfs"
	"github.com/heporcloud/hepor/protocol"
)

// Running is one run of a task under a monitor.
type Running struct {
	PID int
	// Group holds the task if the attempt's own cgroup does not.
	Group cgroup.Group
	// Signal reaches the task's program, and reports false if that had ended already or ignores the signal.
	Signal func(syscall.Signal) bool
	// Terminate asks all of the task to end.
	Terminate func()
	// Ended receives once nothing of the task is left, or else with Lost. The use in the result is that of Group.
	Ended <-chan protocol.Result
}

// Starter starts a task, and can do so again once that has ended. It returns a result if the task has not run.
type Starter func() (*Running, *protocol.Result)

// Program prepares the job's own command, for a monitor that runs as the job's account. It runs as under a bare shim.
func (l *Link) Program() (Starter, error) {
	scratch, err := filepath.Abs("task")
	if err != nil {
		return nil, err
	}
	cmd, err := prepare(Plan{Task: l.Task, Places: Places{Scratch: scratch}})
	if err != nil {
		return nil, fmt.Errorf("make the task's folder: %w", err)
	}
	maps.Copy(cmd.env, l.Env)
	cmd.env["PWD"] = cmd.dir
	return func() (*Running, *protocol.Result) {
		if failure := cmd.resolve(l.Task.Account); failure != nil {
			return nil, failure
		}
		return cmd.run()
	}, unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
}

func (c *command) run() (*Running, *protocol.Result) {
	attr := &syscall.ProcAttr{
		Dir: c.dir, Env: platform.Environ(c.env), Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Setsid: true},
	}
	pid, failure := c.fork(attr)
	if failure != nil {
		return nil, failure
	}
	ended := make(chan protocol.Result, 1)
	go func() { ended <- await(pid) }()
	return &Running{
		PID: pid, Ended: ended,
		Signal: func(signal syscall.Signal) bool {
			var end unix.Siginfo
			err := unix.Waitid(unix.P_PID, pid, &end, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil)
			return err == nil && end.Signo == 0 && !procfs.Real.Ignores(pid, signal) && syscall.Kill(pid, signal) == nil
		},
		Terminate: func() { signalAll(syscall.SIGTERM) },
	}, nil
}

// await returns how a task's first process ended, once it has killed the others.
func await(pid int) protocol.Result {
	c := &child{exited: make(chan syscall.WaitStatus), allGone: make(chan struct{})}
	go c.reap(pid)
	exit := <-c.exited
	result := protocol.Result{Outcome: protocol.Exited, ExitCode: exit.ExitStatus()}
	if exit.Signaled() {
		result.ExitCode, result.Message = 128+int(exit.Signal()), "it was ended by "+unix.SignalName(exit.Signal())
	}
	c.killRemaining(func() { signalAll(syscall.SIGKILL) })
	return result
}

// As runs f with an account's rights to files. Goroutines that f starts do not have them.
func As(owner account.Account, f func() error) error {
	done := make(chan error)
	onOwnThread(func() {
		if err := setFileCredentials(owner); err != nil {
			done <- fmt.Errorf("take the rights of %s: %w", owner.Name, err)
			return
		}
		done <- f()
	})
	return <-done
}
