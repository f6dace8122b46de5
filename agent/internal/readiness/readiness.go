// Package readiness runs the checks that must pass before a host takes work. A check that hangs holds one goroutine,
// and is not tried again until that returns.
package readiness

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/heporcloud/hepor/agent/internal/procfs"
	"github.com/heporcloud/hepor/protocol"
)

// Checker is not safe for concurrent use.
type Checker struct {
	proc     procfs.FS
	deadline time.Duration
	// running holds the checks that have not returned, by name.
	running map[string]chan error
}

// New returns a Checker that gives each round of checks this long.
func New(proc procfs.FS, deadline time.Duration) *Checker {
	return &Checker{proc: proc, deadline: deadline, running: map[string]chan error{}}
}

type check struct {
	name string
	run  func() error
}

func (c *Checker) checks(wanted protocol.Readiness) []check {
	var checks []check
	for _, mount := range slices.Compact(slices.Sorted(slices.Values(wanted.Mounts))) {
		checks = append(checks, check{"the mount " + mount, func() error { return c.checkMount(mount) }})
	}
	if script := wanted.Script; script != "" {
		checks = append(checks, check{"the health script " + script, func() error { return c.checkScript(script) }})
	}
	return checks
}

// NotYet returns what to report until Check has run.
func NotYet(wanted protocol.Readiness) []string {
	var unready []string
	for _, check := range new(Checker).checks(wanted) {
		unready = append(unready, check.name+" has not been checked yet")
	}
	return unready
}

// Check runs the checks side by side, and says which fail.
func (c *Checker) Check(ctx context.Context, wanted protocol.Readiness) (unready []string) {
	ctx, cancel := context.WithTimeout(ctx, c.deadline)
	defer cancel()
	checks := c.checks(wanted)
	for _, check := range checks {
		// An answer that came after its deadline is stale.
		if old := c.running[check.name]; old == nil || len(old) > 0 {
			done := make(chan error, 1)
			c.running[check.name] = done
			go func() { done <- check.run() }()
		}
	}
	for _, check := range checks {
		err, done := errLate, c.running[check.name]
		select {
		case err = <-done:
			delete(c.running, check.name)
		case <-ctx.Done():
			if len(done) > 0 {
				err = <-done
				delete(c.running, check.name)
			}
		}
		if err != nil {
			unready = append(unready, check.name+" "+err.Error())
		}
	}
	return unready
}

var errLate = errors.New("does not answer in time")

func (c *Checker) checkMount(path string) error {
	// Looking inside sets off an automounter, and statfs always goes to the server. A root-squashed mount may refuse.
	_, _ = os.Stat(path + "/.")
	if err := syscall.Statfs(path, new(syscall.Statfs_t)); err != nil {
		return fmt.Errorf("fails: %w", err)
	}
	point, err := filepath.EvalSymlinks(path)
	if err != nil {
		return fmt.Errorf("fails: %w", err)
	}
	if !slices.ContainsFunc(c.proc.Mounts(), func(m procfs.Mount) bool { return m.Point == point && m.Type != "autofs" }) {
		return errors.New("is not mounted")
	}
	return nil
}

func (c *Checker) checkScript(path string) error {
	// An exec that hangs on a mount would stall the whole Go runtime. A read holds only this goroutine.
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("cannot be read: %w", errors.Unwrap(err))
	}
	_, _ = io.CopyN(io.Discard, file, 1)
	_ = file.Close()

	ctx, cancel := context.WithTimeout(context.Background(), c.deadline)
	defer cancel()
	var output prefixBuffer
	command := exec.CommandContext(ctx, path)
	command.Stdout, command.Stderr, command.WaitDelay = &output, &output, time.Second
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	switch err := command.Run(); {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return nil
	case ctx.Err() != nil:
		return errLate
	case len(bytes.TrimSpace(output)) == 0:
		return fmt.Errorf("fails: %w", err)
	default:
		line, _, _ := strings.Cut(strings.TrimSpace(string(output)), "\n")
		return fmt.Errorf("fails: %w: %q", err, line)
	}
}

// prefixBuffer keeps the start of what is written to it.
type prefixBuffer []byte

func (h *prefixBuffer) Write(data []byte) (int, error) {
	const size = 200
	*h = append(*h, data[:min(len(data), size-len(*h))]...)
	return len(data), nil
}
