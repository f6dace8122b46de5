package slurm

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/cmd/hepor/internal/jobclient"
	"github.com/heporcloud/hepor/cmd/hepor/internal/jobspec"
	"github.com/heporcloud/hepor/internal/slurm"
	"github.com/heporcloud/hepor/internal/srun"
	"github.com/heporcloud/hepor/protocol"
)

func newSrunCommand() *cobra.Command {
	return slurmCommand(&cobra.Command{
		Use:   "srun [OPTION...] COMMAND [ARG...]",
		Short: "Start a command's ranks on a job's hosts",
		Long: "Inside a Slurm script or \"hepor shell\", srun uses that job's hosts. Elsewhere it submits a job,\n" +
			"with sbatch's options, which ends when srun does. It exits with the highest code of its ranks.\n\n" +
			"  -n --ntasks    -N --nodes     -c --cpus-per-task   --ntasks-per-node   --gpus-per-task   --gres\n" +
			"  -w --nodelist  -x --exclude   -r --relative     -m --distribution      --overlap      -O --overcommit\n" +
			"  -o --output    -e --error     -i --input        -l --label          -u --unbuffered      --pty\n" +
			"  -D --chdir        --export    -t --time         -W --wait           -K --kill-on-bad-exit",
		Example: "  hepor slurm srun -N2 -l uname -n\n  srun -c4 --mem 8G --pty bash",
	}, runSrun)
}

func runSrun(cmd *cobra.Command, args []string) error {
	asked, command, err := srun.Parse(args, cmd.ErrOrStderr())
	if err != nil || printHelpOrVersion(cmd, asked.Given) {
		return err
	}
	s := newStep(cmd, asked, command)
	if s.Env[srun.FolderVariable] != "" {
		code, err := s.Inside(asked)
		return cmp.Or(err, error(cli.ExitCode(code)))
	}
	if asked.Has("jobid") {
		return errors.New("--jobid: only a job's own script or shell can start a step in it")
	}
	source := new(jobspec.Source)
	source.Slurm, err = jobspec.NewSlurmSource(asked, "")
	if err != nil {
		return err
	}
	file := source.Slurm.File()
	file.Command, file.Workdir = command, ""
	return runAttended(cmd, source, file, s)
}

// newStep returns a step on this process's streams. Its output is filtered, unless the rank was given a terminal.
func newStep(cmd *cobra.Command, asked *slurm.Request, command []string) *srun.Step {
	stdout, stderr := cmd.OutOrStdout(), cmd.ErrOrStderr()
	if !asked.Has("pty") {
		stdout, stderr = console.FilterANSI(stdout), console.FilterANSI(stderr)
	}
	return &srun.Step{
		Command: command, Env: srun.Environment(), Stdin: os.Stdin, Stdout: stdout, Stderr: stderr,
		Raw: func() func() {
			fd := int(os.Stdin.Fd())
			before, err := term.MakeRaw(fd)
			return func() {
				if err == nil {
					_ = term.Restore(fd, before) // The terminal may have gone.
				}
			}
		},
	}
}

// runAttended submits a job whose tasks only wait for steps, runs one step in it from this process, and returns the
// step's exit code. The job is cancelled if the step cannot be run.
func runAttended(cmd *cobra.Command, source *jobspec.Source, file protocol.JobFile, s *srun.Step) error {
	asked := source.Slurm.Request
	source.Slurm.Job.Attended, file.Retries = true, new(0)
	file.Interactive = file.Interactive || asked.Has("pty")
	spec, err := source.SpecOf(cmd, file, nil, "the job")
	if err != nil {
		return err
	}
	c, id, err := jobclient.Submit(cmd, spec)
	if err != nil {
		return err
	}
	waiting, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP)
	defer stop()
	allocation, err := cli.Retrying(cmd, c).Allocation(waiting, id, jobclient.WaitPrinter(cmd, id).PrintWait)
	if refusal, is := errors.AsType[*protocol.Error](err); is && refusal.Code == protocol.Conflict {
		if job, lookupErr := c.Job(cmd.Context(), id); lookupErr == nil && job.State.Ended() {
			return errors.New(jobclient.DescribeEnd(job))
		}
	}
	if err != nil {
		return jobclient.Abandon(cmd, c, id, err)
	}
	if spec.Slurm.MaxHosts > spec.Tasks {
		spec.DivideAmong(len(allocation.Hosts))
	}
	if s.Shell {
		console.Progress(cmd, "job %d runs on %s, and ends with this shell", id, allocation.Hosts[0].Name)
	}
	s.Env, asked.Named = source.Slurm.Variables(jobspec.InheritedEnv()), nil
	code, err := s.Attend(asked, slurm.NewJob(id, 0, os.Getenv("USER"), &spec, &allocation))
	if err != nil {
		return jobclient.Abandon(cmd, c, id, err)
	}
	// The job's end is awaited so that the next command finds its hosts free, and to say if it was not the step's doing.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(cmd.Context()), 5*time.Second)
	defer cancel()
	if job, err := c.Wait(ctx, id, nil); err == nil && job.Outcome != protocol.Exited {
		console.Progress(cmd, "%s", jobclient.DescribeEnd(job))
	}
	return cli.ExitCode(code)
}
