package slurm

import (
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/heporcloud/hepor/cmd/hepor/internal/jobspec"
	"github.com/heporcloud/hepor/internal/slurm"
)

func newShellCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "shell [flags] [-- COMMAND [ARG...]]",
		Short: "Open a terminal on a host, as a job",
		Long: "Shell submits a job, waking a host if need be, and runs your shell or a command in it, with your current\n" +
			"folder and environment. The job ends with the shell, or when this command ends or loses its connection.\n" +
			"Inside it, srun starts ranks on the job's hosts. This machine must be able to reach them.",
		Example: "  hepor shell\n  hepor shell --cores 8 --gpus 1 --time-limit 4h\n  hepor shell --nodes 2 -- srun uname -n",
	}
	source, flags := new(jobspec.Source), cmd.Flags()
	flags.SortFlags = false
	flags.SetInterspersed(false)
	job := source.Flags(cmd)
	job.Key("cores", "number", "cores on each host (default 1)")
	job.Key("memory", "size", "memory on each host, such as 4GiB (default: neither reserved nor limited)")
	job.Key("gpus", "count", "GPUs on each host")
	job.Key("gpu-type", "word", "a word of the GPUs' name, such as a100")
	job.Key("fpgas", "count", "FPGAs on each host")
	job.Key("time-limit", "duration", "end the shell after this long, such as 4h")
	job.Key("exclusive", "bool", "have the hosts to yourself, with all their cores")
	job.Options("constraint", "partition")
	job.Key("hosts", "list", "the only hosts to run on")
	job.Key("arch", "list", "architectures to run on: amd64, arm64 or both (default: this machine's)")
	name := flags.String("name", "shell", "the job's name")
	nodes := flags.Int("nodes", 1, "how many hosts to hold; the shell runs on the first")
	tty := flags.Bool("tty", false, "give the shell a terminal (default: if stdin and stdout are one)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options := []slurm.Option{{Name: "nodes", Value: strconv.Itoa(*nodes)}}
		if *tty || !flags.Changed("tty") && term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd())) {
			options = append(options, slurm.Option{Name: "pty"})
		}
		asked, err := slurm.NewRequest(options, time.Now())
		if err == nil {
			source.Slurm, err = jobspec.NewSlurmSource(asked, *name)
		}
		if err != nil {
			return err
		}
		file, s := source.Slurm.File(), newStep(cmd, asked, args)
		file.Command, s.Shell = args, true
		if len(args) == 0 {
			file.Command = []string{"$SHELL"}
		}
		return runAttended(cmd, source, file, s)
	}
	return cmd
}
