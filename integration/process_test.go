package integration

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/heporcloud/hepor/internal/testenv"
)

// daemon is a process that runs until it is stopped, or until its test ends.
type daemon struct {
	testing.TB
	command *exec.Cmd
	ended   chan struct{}
}

func startDaemon(tb testing.TB, command *exec.Cmd) *daemon {
	tb.Helper()
	command.Stdout, command.Stderr, command.WaitDelay = tb.Output(), tb.Output(), time.Second
	// A test binary that times out runs no cleanup.
	command.SysProcAttr = cmp.Or(command.SysProcAttr, new(syscall.SysProcAttr))
	command.SysProcAttr.Pdeathsig = syscall.SIGTERM
	must(tb, command.Start())
	d := &daemon{TB: tb, command: command, ended: make(chan struct{})}
	go func() {
		_ = command.Wait() // stop reads the exit code.
		close(d.ended)
	}()
	tb.Cleanup(func() { d.stop(syscall.SIGTERM) })
	return d
}

// stop returns the exit code, which is -1 after a fatal signal.
func (d *daemon) stop(signal syscall.Signal) int {
	_ = d.command.Process.Signal(signal) // It may have ended.
	select {
	case <-d.ended:
	case <-time.After(commandPatience):
		d.Errorf("%v outlived %v", d.command.Args, signal)
		_ = d.command.Process.Kill()
		<-d.ended
	}
	return d.command.ProcessState.ExitCode()
}

// awaitFile waits for the file by which the daemon says that it is ready.
func (d *daemon) awaitFile(path string) {
	d.Helper()
	testenv.Eventually(d, path+" appears", func() bool {
		select {
		case <-d.ended:
			d.Fatalf("%v ended early: %v", d.command.Args, d.command.ProcessState)
		default:
		}
		_, err := os.Stat(path)
		return err == nil
	})
}

// readPID waits for a file that holds a process's ID.
func readPID(tb testing.TB, path ...string) (pid int) {
	tb.Helper()
	testenv.Eventually(tb, filepath.Join(path...)+" holds a pid", func() bool {
		text, _ := os.ReadFile(filepath.Join(path...))
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid > 1
	})
	return pid
}

// alive counts a zombie as dead, for an orphan's is reaped only when init gets round to it.
func alive(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

func writeFile(tb testing.TB, name, text string) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), name)
	must(tb, os.WriteFile(path, []byte(text), 0o600))
	return path
}
