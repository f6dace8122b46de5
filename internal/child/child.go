// Package child keeps a program running, as a service manager would. It knows nothing of what the program does.
package child

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/google/renameio/v2"

	"github.com/heporcloud/hepor/internal/backoff"
)

// Files in a Service's Dir.
const (
	// PIDFile exists while the program runs.
	PIDFile = "pid"
	// LogFile collects all that the program prints.
	LogFile = "log"
)

// Service describes a program to keep running.
type Service struct {
	Command []string
	Dir     string
	// RestartAfter is the pause between an exit and the next start.
	RestartAfter time.Duration
	// Exited is told of each exit that Stop did not cause, and says whether to start again. The code is -1 after a
	// signal or a failure to start. It must not wait for Stop.
	Exited func(code int) (restart bool)
	Log    *slog.Logger
}

// Child is a Service that is being kept running. Its process is killed if this one dies, so that no orphan holds a port
// or a folder against the next run; what that process has started lives on.
type Child struct {
	service Service
	stop    context.CancelCauseFunc
	done    chan struct{}
}

// grace is the cause of a stop: how long the process may take over SIGTERM.
type grace time.Duration

func (grace) Error() string { return "stopped" }

// Start runs service until Stop.
func Start(service Service) *Child {
	ctx, stop := context.WithCancelCause(context.Background())
	c := &Child{service: service, stop: stop, done: make(chan struct{})}
	go c.supervise(ctx)
	return c
}

// Stop sends SIGTERM, and SIGKILL after timeout. It returns once the process is gone.
func (c *Child) Stop(timeout time.Duration) {
	c.stop(grace(timeout))
	<-c.done
}

func (c *Child) supervise(ctx context.Context) {
	defer close(c.done)
	// Pdeathsig is sent when the thread that started a process ends, so that thread must outlive it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	for ctx.Err() == nil {
		code, err := c.run(ctx)
		if ctx.Err() != nil || !c.service.Exited(code) {
			return
		}
		c.service.Log.Warn("a process ended and will be started again", "dir", c.service.Dir, "cause", err)
		backoff.Sleep(ctx, c.service.RestartAfter)
	}
}

func (c *Child) run(ctx context.Context) (code int, err error) {
	output, err := os.OpenFile(filepath.Join(c.service.Dir, LogFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return -1, err
	}
	defer output.Close()
	command := exec.Command(c.service.Command[0], c.service.Command[1:]...)
	command.Stdout, command.Stderr = output, output
	// Its own process group keeps Ctrl-C from it, so that the parent chooses the order of stopping.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if err := command.Start(); err != nil {
		fmt.Fprintln(output, err)
		return -1, err
	}
	pidFile := filepath.Join(c.service.Dir, PIDFile)
	defer os.Remove(pidFile)
	if err := renameio.WriteFile(pidFile, fmt.Appendln(nil, command.Process.Pid), 0o644); err != nil {
		c.service.Log.Warn("could not write a pid file", "error", err)
	}
	defer context.AfterFunc(ctx, func() {
		// Both signals fail only if the process has ended.
		timeout, _ := context.Cause(ctx).(grace) //nolint:errorlint // Stop gives it unwrapped
		if timeout > 0 {
			_ = command.Process.Signal(syscall.SIGTERM)
		}
		time.AfterFunc(time.Duration(timeout), func() { _ = command.Process.Kill() })
	})()
	err = command.Wait()
	return command.ProcessState.ExitCode(), err
}

// LastWords returns the last line that the program in dir has printed, which after a failed start is the cause.
func LastWords(dir string) string {
	output, err := os.ReadFile(filepath.Join(dir, LogFile))
	if err != nil {
		return err.Error()
	}
	text := strings.TrimSpace(string(output))
	return text[strings.LastIndexByte(text, '\n')+1:]
}
