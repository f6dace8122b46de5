package agent

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/heporcloud/hepor/internal/srun"
)

// asSlurm acts as one of Slurm's commands if the program was called by such a name, as it is inside a Slurm job.
func asSlurm(args []string) (code int, called bool) {
	name := filepath.Base(os.Args[0])
	if !slices.Contains(srun.Commands, name) {
		return 0, false
	}
	code, err := runSlurm(name, args)
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: error: %v\n", name, err)
		return 1, true
	}
	return code, true
}

// runSlurm handles what needs no cluster itself, and executes the program hepor for the rest.
func runSlurm(name string, args []string) (int, error) {
	if name == "srun" && os.Getenv(srun.FolderVariable) != "" {
		asked, command, err := srun.Parse(args, os.Stderr)
		if err != nil {
			return 0, err
		} else if !asked.Informs() {
			s := srun.Step{Command: command, Env: srun.Environment(), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
			return s.Inside(asked)
		}
	} else if name == "scontrol" {
		if done, err := srun.Scontrol(args, os.Stdout); done {
			return 0, err
		}
	}
	self, _ := os.Executable()
	for _, place := range []string{filepath.Join(filepath.Dir(self), "hepor"), "hepor"} {
		if path, err := exec.LookPath(place); err == nil {
			return 0, syscall.Exec(path, append([]string{name}, args...), os.Environ())
		}
	}
	return 0, errors.New("this needs the program hepor, which is not installed on this host")
}
