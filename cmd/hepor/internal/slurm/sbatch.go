package slurm

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/cmd/hepor/internal/jobclient"
	"github.com/heporcloud/hepor/cmd/hepor/internal/jobspec"
	"github.com/heporcloud/hepor/internal/slurm"
	"github.com/heporcloud/hepor/protocol"
)

func newSbatchCommand() *cobra.Command {
	return slurmCommand(&cobra.Command{
		Use:   "sbatch [OPTION...] [SCRIPT [ARG...]]",
		Short: "Queue a Slurm script",
		Long: "Sbatch takes Slurm's options, which override SBATCH_ variables and the script's #SBATCH lines.\n" +
			"It warns of each that has no effect. Without a script it reads stdin.\n\n" +
			"  -J --job-name     -t --time        -p --partition    -C --constraint  -w --nodelist  -x --exclude\n" +
			"  -N --nodes        -n --ntasks      -c --cpus-per-task   --ntasks-per-node   --exclusive\n" +
			"     --mem             --mem-per-cpu    --gres         -G --gpus           --gpus-per-node\n" +
			"  -a --array        -d --dependency  -b --begin        -H --hold           --no-requeue   --signal\n" +
			"  -o --output       -e --error       -i --input        -D --chdir          --export       --open-mode\n" +
			"     --wrap COMMAND    --parsable    -W --wait            --test-only",
		Example: "  hepor slurm sbatch train.sh data.csv\n  first=$(sbatch --parsable -a 1-100%10 sweep.sh)\n" +
			"  sbatch -d afterok:$first --wrap 'python collect.py'",
	}, sbatch)
}

func sbatch(cmd *cobra.Command, args []string) error {
	options, words, err := slurm.Sbatch.Parser().Parse(args)
	given := lastValues(options)
	if err != nil || printHelpOrVersion(cmd, given) {
		return err
	}
	var script string
	place, name := "stdin", "sbatch"
	switch line, wraps := given["wrap"]; {
	case wraps && len(words) > 0:
		return errors.New("give either --wrap or a script, not both")
	case wraps:
		place, name, script = "--wrap", "wrap", "#!/bin/sh\n"+line+"\n"
	case len(words) > 0 && words[0] != "-":
		place, name = words[0], filepath.Base(words[0])
		script, err = readScript(cmd, place)
	default:
		script, err = readScript(cmd, "-")
	}
	if err != nil {
		return err
	}
	source := new(jobspec.Source)
	source.Slurm, err = jobspec.ReadSlurmScript(cmd, place, name, script, options,
		"wrap", "parsable", "wait", "quiet", "test-only")
	if err != nil {
		return err
	}
	spec, err := source.SpecOf(cmd, source.Slurm.File(), words[min(1, len(words)):], place)
	if err == nil {
		spec, err = source.Inherit(spec)
	}
	if err != nil {
		return err
	}
	return submitBatch(cmd, spec, source.Slurm.Request)
}

func readScript(cmd *cobra.Command, path string) (string, error) {
	text, err := jobspec.ReadText(cmd, path, "to run a program, use --wrap")
	return protocol.ScriptFile(string(text)).Script, err
}

func submitBatch(cmd *cobra.Command, spec protocol.JobSpec, asked *slurm.Request) error {
	if asked.Has("test-only") {
		console.Progress(cmd,
			`sbatch: the options are valid; the job was not submitted, nor checked against the cluster's hosts`)
		return nil
	}
	c, id, err := jobclient.Submit(cmd, spec)
	if err != nil {
		return err
	}
	if asked.Has("parsable") {
		fmt.Fprintln(cmd.OutOrStdout(), id)
	} else if !asked.Has("quiet") {
		fmt.Fprintln(cmd.OutOrStdout(), "Submitted batch job", id)
	}
	if !asked.Has("wait") {
		return nil
	}
	job, err := cli.Retrying(cmd, c).Wait(cmd.Context(), id, nil)
	if err != nil {
		return err
	}
	if job.Outcome != protocol.Exited {
		console.Progress(cmd, "sbatch: %s", jobclient.DescribeEnd(job))
	}
	return cli.ExitCode(*job.ExitCode)
}
