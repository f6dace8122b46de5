package jobs

import (
	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/cmd/hepor/internal/jobspec"
)

func newCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check " + jobspec.Usage,
		Short: "Show a job as it is understood, without a cluster",
		Long: "Check reads a job as submit does and shows it, with its defaults filled in.\n" +
			"It leaves out the folder and environment that the job would keep from you.",
		Example: "  hepor check job.yaml\n  hepor check job.yaml --json",
	}
	source := jobspec.NewSource(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		spec, err := source.Read(cmd, args)
		if err != nil {
			return err
		}
		return console.Report(cmd, spec, func(out *console.Table) {
			out.Row("name:", spec.Name)
			jobspec.Show(out, &spec)
		})
	}
	return console.WithJSON(cmd)
}
