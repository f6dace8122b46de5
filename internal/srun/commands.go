package srun

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/heporcloud/hepor/internal/slurm"
)

// stepOptions are those of srun's that a Step acts on, beyond those that a slurm.Request knows.
var stepOptions = []string{
	"label", "unbuffered", "pty", "kill-on-bad-exit", "overlap", "relative", "distribution", "quiet", "exact", "whole",
	"preserve-env", "cpu-bind", "mpi", "jobid", "no-kill", "wait",
}

// check refuses what a step cannot do, before anything is allocated for it.
func check(asked *slurm.Request) error {
	if mpi := asked.Given["mpi"]; mpi != "" && mpi != "none" {
		return fmt.Errorf("--mpi=%.20s: srun offers no PMI; start MPI programs with mpirun, which finds the job's hosts", mpi)
	}
	if _, err := strconv.ParseUint(cmp.Or(asked.Given["wait"], "0"), 10, 31); err != nil {
		return errors.New("--wait: write a number of seconds")
	}
	if asked.Has("multi-prog") {
		return errors.New("--multi-prog is not supported; start a script that looks at $SLURM_PROCID")
	}
	return nil
}

// Parse reads srun's command line, and tells stderr of the options that have no effect.
func Parse(args []string, stderr io.Writer) (asked *slurm.Request, command []string, err error) {
	options, command, err := slurm.Srun.Parser().Parse(args)
	if err == nil {
		asked, err = slurm.NewRequest(options, time.Now(), slices.Concat(slurm.Informative, stepOptions)...)
	}
	if err != nil || asked.Informs() {
		return asked, nil, err
	}
	if len(command) == 0 {
		return nil, nil, errors.New("give a command to run")
	}
	if err := check(asked); err != nil {
		return nil, nil, err
	}
	for _, warning := range asked.Warnings {
		if !asked.Has("quiet") {
			fmt.Fprintln(stderr, "srun: warning:", warning)
		}
	}
	return asked, command, nil
}

// Scontrol does what of scontrol needs no cluster, and reports whether args asked for that.
func Scontrol(args []string, stdout io.Writer) (done bool, err error) {
	if len(args) < 2 || args[0] != "show" || len(args[1]) < len("host")+1 {
		return false, nil
	}
	asks := func(word string) bool { return strings.HasPrefix(word, args[1]) }
	list := strings.Join(args[2:], ",")
	if asks("hostnames") {
		list = cmp.Or(list, os.Getenv("SLURM_JOB_NODELIST"), os.Getenv("SLURM_NODELIST"))
	} else if !asks("hostlist") {
		return false, nil
	}
	hosts, err := slurm.ExpandHosts(list)
	if err == nil && len(hosts) == 0 {
		err = errors.New("give a list of hosts, such as n[1-4]")
	}
	if err != nil {
		return true, err
	}
	if asks("hostlist") {
		hosts = []string{slurm.CompressHosts(hosts)}
	}
	_, err = fmt.Fprintln(stdout, strings.Join(hosts, "\n"))
	return true, err
}
