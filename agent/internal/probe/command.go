package probe

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/heporcloud/hepor/agent/internal/cgroup"
	"github.com/heporcloud/hepor/agent/internal/platform"
)

// commands returns the group in which commands run: under the replica's limits, yet apart from its processes.
func (t Target) commands() cgroup.Group { return t.Group.Child("health") }

// KillLeftovers kills whatever commands have left behind.
func (t Target) KillLeftovers() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second) // one that hangs on a mount dies later
	defer cancel()
	cgroup.KillBackoff.Until(ctx, func() bool { return !t.commands().Kill() })
}

// run executes a health command through a shell, which changes folder and finds the program with the account's rights,
// so that a hung mount blocks only the child. The shell gets its script only after it has been put in the cgroup.
func (t Target) run(ctx context.Context, arguments []string) error {
	shell := exec.CommandContext(ctx, "/bin/sh")
	shell.Dir, shell.Env, shell.SysProcAttr = "/", []string{}, &syscall.SysProcAttr{Setsid: true}
	if owner := t.Account; int(owner.UID) != os.Geteuid() {
		shell.SysProcAttr.Credential = &syscall.Credential{Uid: owner.UID, Gid: owner.GID, Groups: owner.Groups}
	}
	input, err := shell.StdinPipe()
	if err != nil || shell.Start() != nil {
		return errors.New("its command could not be started")
	}
	defer t.KillLeftovers()
	defer syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) //nolint:errcheck // mostly nothing is left
	confined := t.commands().Make() == nil && t.commands().Admit(shell.Process.Pid) == nil
	if confined {
		_, _ = io.WriteString(input, t.script(arguments)) // a shell that has died says so below
	}
	_ = input.Close()
	switch err := shell.Wait(); {
	case !confined:
		return errors.New("its command could not enter its cgroup")
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return errors.New("its command did not end in time")
	default:
		return fmt.Errorf("its command ended with %v", shell.ProcessState)
	}
}

// script is one compound command, so that a truncated script does nothing. With "command", a variable that the shell
// cannot hold is skipped and does not end the shell.
func (t Target) script(arguments []string) string {
	var script strings.Builder
	script.WriteString("{\n")
	for _, variable := range t.Env {
		script.WriteString("command export " + platform.Quote(variable) + "\n")
	}
	fmt.Fprintf(&script, "cd %s && exec %s\n} </dev/null\n", platform.Quote(t.Dir), platform.Quote(arguments...))
	return script.String()
}
