package sim

import (
	"errors"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/cmd/hepor/internal/export"
	"github.com/heporcloud/hepor/simhost/trace"
)

func newExportCommand() *cobra.Command {
	var folder string
	cmd := console.WithJSON(&cobra.Command{
		Use:   "export --out FOLDER",
		Short: "Write the cluster's fleet and finished jobs, for a replay",
		Long: "Export writes fleet.yaml and jobs.csv, which \"hepor sim\" replays. They hold the names of users and jobs,\n" +
			"but no command, environment or BMC address.",
		Example: "  hepor export --out lab\n  hepor sim --fleet lab/fleet.yaml --trace lab/jobs.csv --compare",
		Args: cobra.MatchAll(cobra.NoArgs, func(*cobra.Command, []string) error {
			if folder == "" {
				return errors.New("name a folder with --out")
			}
			return nil
		}),
		RunE: cli.Connected(func(cmd *cobra.Command, c *client.Client, _ []string) error {
			shown := console.NewProgressBar(cmd, "reading jobs")
			outcome, err := export.Write(cmd.Context(), c, folder, shown.Update)
			shown.Clear()
			if err != nil {
				return err
			}
			return console.Report(cmd, outcome, func(out *console.Table) { showExport(out, outcome) })
		}),
	})
	cmd.Flags().StringVar(&folder, "out", "", "the `folder` to write to")
	return cmd
}

func showExport(out *console.Table, o *export.Outcome) {
	out.Row(o.FleetFile, english.Plural(o.Hosts, "host", ""))
	out.Row(o.JobsFile, english.Plural(o.Jobs, "job", ""))
	if len(o.Skipped) > 0 {
		out.Line("Jobs left out: %s.", trace.Describe(o.Skipped))
	}
	for _, caveat := range []struct {
		count int
		text  string
	}{
		{o.Unjoined, "Hosts left out because they have not joined: %d."},
		{o.Emulated, "Hosts that are emulated: %d."},
		{o.Guessed, "Hosts whose watts are guessed: %d. A replay's energy is no better than those figures."},
		{o.Unswitchable, "Hosts without power control: %d. They stay on in a replay, unless you remove their \"bmc: none\"."},
		{o.Private, "Jobs of other users: %d. Only an administrator's export keeps their gangs and estimates."},
	} {
		if caveat.count > 0 {
			out.Line(caveat.text, caveat.count)
		}
	}
	if o.Jobs == 0 {
		out.Line("No job has finished yet; \"hepor sim\" without --trace tries the fleet on a synthetic workload.")
	}
}
