package jobs

import (
	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/cmd/hepor/internal/jobclient"
	"github.com/heporcloud/hepor/cmd/hepor/internal/jobspec"
	"github.com/heporcloud/hepor/protocol"
)

func newSubmitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "submit " + jobspec.Usage,
		Short: "Queue a job and print its ID",
		Long: "Submit queues a YAML job file, a shell script or a command, and prints the job's ID alone.\n" +
			"A script with #SBATCH lines runs as under Slurm, with its output in slurm-ID.out.\n" +
			"Flags override the file. A process keeps your current folder and environment. FILE may be - for stdin.",
		Example: "  hepor submit job.yaml\n  hepor submit --time-limit 2h train.sh -- --epochs 10\n" +
			"  hepor wait $(hepor submit --tasks 20 -- ./sweep)",
	}
	source := jobspec.NewSource(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		spec, err := source.ReadForSubmit(cmd, args)
		if err != nil {
			return err
		}
		_, id, err := jobclient.Submit(cmd, spec)
		if err != nil {
			return err
		}
		return console.Report(cmd, protocol.Submitted{ID: id}, func(out *console.Table) { out.Row(id) })
	}
	return console.WithJSON(cmd)
}
