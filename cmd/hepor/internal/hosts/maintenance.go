package hosts

import (
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/cmd/hepor/internal/when"
	"github.com/heporcloud/hepor/protocol"
)

func newMaintenanceCommand() *cobra.Command {
	cmd := console.WithJSON(&cobra.Command{
		Use:     "maintenance",
		Short:   "List or plan times in which hosts run no jobs",
		Example: "  hepor maintenance",
		Args:    cobra.NoArgs,
		RunE: reportWindows(func(cmd *cobra.Command, c *client.Client, _ []string) ([]protocol.MaintenanceWindow, error) {
			return c.Maintenance(cmd.Context())
		}),
	})
	cmd.AddCommand(newMaintenanceAddCommand(), console.WithJSON(&cobra.Command{
		Use:     "remove ID",
		Short:   "Call maintenance off, or end it early",
		Example: "  hepor maintenance remove 1",
		Args:    cobra.ExactArgs(1),
		RunE: reportWindows(func(cmd *cobra.Command, c *client.Client, args []string) ([]protocol.MaintenanceWindow, error) {
			id, err := strconv.Atoi(args[0])
			if err != nil {
				return nil, fmt.Errorf(`%q is not the ID of a window; "hepor maintenance" lists them`, args[0])
			}
			return c.RemoveMaintenance(cmd.Context(), id)
		}),
	}))
	return cmd
}

func newMaintenanceAddCommand() *cobra.Command {
	cmd := console.WithJSON(&cobra.Command{
		Use:   "add [HOST...] [--from TIME] (--until TIME | --for DURATION)",
		Short: "Plan maintenance of some hosts, or of all",
		Long: "No job starts that would still run when the window begins. One that does all the same is stopped then,\n" +
			"and runs again afterwards or elsewhere.",
		Example: "  hepor maintenance add --from 'sat 8:00' --for 4h --cause 'new switch'\n" +
			"  hepor maintenance add rack2-07 --from now --until 18:00",
	})
	var length protocol.Duration
	flags := cmd.Flags()
	from := flags.String("from", "now", "the `time` at which it begins, such as "+when.Examples)
	until := flags.String("until", "", "the `time` at which it ends; a time of day is the next after --from")
	flags.Var(cli.TextFlag(&length, "duration"), "for", "how long it lasts")
	cause := flags.String("cause", "", "what waiting users are told")
	cmd.MarkFlagsOneRequired("until", "for")
	cmd.MarkFlagsMutuallyExclusive("until", "for")
	cmd.RunE = reportWindows(func(cmd *cobra.Command, c *client.Client, hosts []string,
	) (_ []protocol.MaintenanceWindow, err error) {
		window := protocol.MaintenanceWindow{Cause: *cause}
		for _, host := range hosts {
			window.Hosts = append(window.Hosts, protocol.HostName(host))
		}
		window.From, err = when.Next(*from, time.Now())
		if err != nil {
			return nil, fmt.Errorf("--from: %w", err)
		}
		window.Until = window.From.Add(length.Std())
		if *until != "" {
			window.Until, err = when.Next(*until, window.From.Local())
			if err != nil {
				return nil, fmt.Errorf("--until: %w", err)
			}
		}
		return c.AddMaintenance(cmd.Context(), window)
	})
	return cmd
}

type windowAction func(*cobra.Command, *client.Client, []string) ([]protocol.MaintenanceWindow, error)

// reportWindows reports the windows that an action leaves.
func reportWindows(act windowAction) func(*cobra.Command, []string) error {
	return cli.Connected(func(cmd *cobra.Command, c *client.Client, args []string) error {
		windows, err := act(cmd, c, args)
		if err != nil {
			return err
		}
		return console.Report(cmd, windows, func(out *console.Table) {
			if len(windows) == 0 {
				console.Progress(cmd, "no maintenance is planned")
				return
			}
			out.Row("ID", "FROM", "UNTIL", "HOSTS", "CAUSE")
			for _, w := range windows {
				hosts := "all"
				if len(w.Hosts) > 0 {
					hosts = console.Abridge(w.Hosts)
				}
				out.Row(w.ID, console.Time(w.From), console.Time(w.Until), hosts, w.Cause)
			}
		})
	})
}
