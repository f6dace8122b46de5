// Package slurm holds Slurm's commands (sbatch, srun, squeue, scancel and scontrol), and "hepor shell", which is built
// on srun. The top-level internal/slurm parses their options.
//
// Its commands parse, call a library and print. They hold no policy, and import no other package of commands.
package slurm

import "github.com/heporcloud/hepor/cmd/hepor/internal/cli"

// Commands are this package's top-level commands.
var Commands = []cli.Command{
	{Name: "shell", Heading: cli.JobsHeading, Build: newShellCommand},
	{Name: "slurm", Heading: cli.JobsHeading, Build: newSlurmCommand},
}
