package srun

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/heporcloud/hepor/internal/slurm"
)

// FolderVariable names, inside a job, the folder with what srun needs. The job's key is in a file there and not in a
// variable, because scripts print their environment.
const FolderVariable = "HEPOR_STEPS"

const (
	jobFile = "job.json"
	// slotsFile holds the number of the next step. Locks on its bytes say which cores and GPUs steps are using.
	slotsFile   = "slots"
	commandsDir = "slurm-commands"
)

// Commands are the names under which Hepor's programs act as Slurm's.
var Commands = []string{"sbatch", "scancel", "scontrol", "squeue", "srun"}

// PrepareFolder writes a job's files, and links named as the Commands, into a folder of the caller's. It returns the
// files that the job's account must own; that account need not be able to write to the folder.
func PrepareFolder(dir string, job slurm.Job) (theirs []string, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(job)
	commands := filepath.Join(dir, commandsDir)
	theirs = []string{filepath.Join(dir, jobFile), filepath.Join(dir, slotsFile)}
	err = cmp.Or(err, os.WriteFile(theirs[0], text, 0o400), os.WriteFile(theirs[1], nil, 0o600),
		os.Mkdir(commands, 0o700), os.Chmod(commands, 0o755))
	for _, name := range Commands {
		err = cmp.Or(err, os.Symlink(self, filepath.Join(commands, name)))
	}
	return theirs, err
}

// Enter points an environment at a folder that PrepareFolder has filled. Its commands come first, ahead of those of a
// real Slurm, which knows nothing of this job.
func Enter(env map[string]string, dir string) {
	others := slices.DeleteFunc(filepath.SplitList(env["PATH"]), func(entry string) bool {
		return filepath.Base(entry) == commandsDir
	})
	env["PATH"] = strings.Join(slices.Insert(others, 0, filepath.Join(dir, commandsDir)), ":")
	env[FolderVariable] = dir
}

// AfterProfile returns a script's command line, which begins with its interpreter. A login shell, as in #!/bin/bash -l,
// is made to put the Commands first again once it has read the profile, which on Debian replaces PATH.
func AfterProfile(interpreter, args []string) []string {
	shells := []string{"sh", "bash", "dash", "ksh", "zsh"}
	if len(interpreter) != 2 || !slices.Contains(shells, filepath.Base(interpreter[0])) {
		return args
	}
	flags, short := strings.CutPrefix(interpreter[1], "-")
	if flags != "-login" && (!short || !strings.Contains(flags, "l") || strings.ContainsAny(flags, "- ")) {
		return args
	}
	return slices.Concat(interpreter, []string{"-c", `PATH="$` + FolderVariable + "/" + commandsDir + `:$PATH"; . "$0"`},
		args[len(interpreter):])
}

func readJob(dir string) (job slurm.Job, err error) {
	text, err := os.ReadFile(filepath.Join(dir, jobFile))
	if err == nil {
		err = json.Unmarshal(text, &job)
	}
	if err != nil {
		return job, fmt.Errorf("find the job that $%s names, which may have ended: %w", FolderVariable, err)
	}
	return job, nil
}
