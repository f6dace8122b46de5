package srun

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestALoginShellKeepsTheJobsCommandsFirst(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	script := filepath.Join(home, "script")
	for path, text := range map[string]string{
		filepath.Join(home, ".profile"): "PATH=/from/profile\n", script: `echo "$PATH $0 $# $1"; exit 3`,
	} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	args := AfterProfile([]string{"/bin/sh", "-l"}, []string{"/bin/sh", "-l", script, "a b"})
	shell := exec.CommandContext(t.Context(), args[0], args[1:]...)
	shell.Env = []string{"HOME=" + home, FolderVariable + "=/job"}
	output, err := shell.Output()
	if want := "/job/slurm-commands:/from/profile " + script + " 1 a b\n"; !strings.HasSuffix(string(output), want) ||
		shell.ProcessState.ExitCode() != 3 {
		t.Errorf("got %q and %v, want %q and the code 3", output, err, want)
	}

	for line, login := range map[string]bool{
		"/bin/bash --login": true, "/bin/zsh -le": true,
		"/bin/bash": false, "/bin/bash -e": false, "/bin/bash --noprofile": false, "/usr/bin/perl -l": false,
	} {
		interpreter := strings.Fields(line)
		if args := AfterProfile(interpreter, append(interpreter, "script")); slices.Contains(args, "-c") != login {
			t.Errorf("#!%s is run as %q", line, args)
		}
	}
}
