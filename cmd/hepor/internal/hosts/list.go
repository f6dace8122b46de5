package hosts

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/protocol"
)

func newHostsCommand() *cobra.Command {
	return console.WithJSON(&cobra.Command{
		Use:   "hosts",
		Short: "List hosts, with their power, watts and load",
		Long: "Hosts lists every host. Watts come with their source and the age of the reading; unknown is never 0.\n" +
			"On a terminal, ~ marks those that are estimated or emulated.",
		Example: "  hepor hosts\n  hepor hosts --json",
		Args:    cobra.NoArgs,
		RunE: cli.Connected(func(cmd *cobra.Command, c *client.Client, _ []string) error {
			hosts, err := c.Hosts(cmd.Context())
			if err != nil {
				return err
			}
			return console.Report(cmd, hosts, func(out *console.Table) { showHosts(out, hosts) })
		}),
	})
}

func showHosts(out *console.Table, hosts []protocol.Host) {
	out.Row("NAME", "POWER", "WATTS", "SOURCE", "CORES", "MEMORY", "TASKS", "KIND", "PLATFORMS", "NOTE")
	out.Optional("PLATFORMS", "MEMORY", "KIND", "SOURCE")
	for _, host := range hosts {
		watts, source := formatWatts(&host)
		if out.IsTerminal() && host.Watts != nil && (host.Emulated || !host.WattsSource.Measured()) {
			watts = "~" + watts // the columns that say so may be left out
		}
		out.Row(host.Name, formatPower(&host), watts, source, formatReserved(&host),
			console.OrBlank(host.Memory), host.Tasks, formatKind(&host), console.Join(host.Platforms),
			strings.Join(hostNotes(&host), "; "))
	}
}

func formatReserved(host *protocol.Host) string {
	words := fmt.Sprintf("%v/%v", host.Reserved.CPU, host.Cores)
	if host.GPUs > 0 {
		words += fmt.Sprintf(" +%d/%dgpu", host.Reserved.GPUs, host.GPUs)
	}
	if host.FPGAs > 0 {
		words += fmt.Sprintf(" +%d/%dfpga", host.Reserved.FPGAs, host.FPGAs)
	}
	return words
}

func formatPower(host *protocol.Host) string {
	if host.Inferred {
		return string(host.Power) + " (inferred)"
	}
	return string(host.Power)
}

func formatWatts(host *protocol.Host) (watts, source string) {
	switch {
	case host.Watts == nil:
		return console.Blank, string(host.WattsSource)
	case host.WattsAge == nil:
		return host.Watts.String(), string(host.WattsSource)
	default:
		return host.Watts.String(), fmt.Sprintf("%s, %s ago", host.WattsSource, host.WattsAge.About())
	}
}

func formatKind(host *protocol.Host) string {
	if host.Emulated {
		return string(host.Arch) + ", emulated"
	}
	return console.OrBlank(host.Arch)
}

// hostNotes returns what a person should know about a host, the most serious first.
func hostNotes(host *protocol.Host) []string {
	var notes []string
	note := func(heading, text string) {
		if text != "" {
			notes = append(notes, heading+text)
		}
	}
	note("faulty: ", host.Fault)
	note("BMC: ", host.BMCFailure)
	note("drained: ", host.Drain)
	note("", describeHold(host.Hold))
	if host.Agent == protocol.AgentNotJoined {
		return append(notes, "no agent has joined")
	}
	// The engine's reason often repeats one of the above.
	for _, noted := range []string{host.Fault, host.Drain, cmp.Or(host.Hold, &protocol.HostHold{}).Cause} {
		if noted != "" && strings.HasSuffix(host.Why, noted) {
			return notes
		}
	}
	note("", host.Why)
	return notes
}

func describeHold(hold *protocol.HostHold) string {
	if hold == nil {
		return ""
	}
	end := "resumed"
	if hold.Once {
		end = "it is off"
	} else if !hold.Until.IsZero() {
		end = console.Time(hold.Until)
	}
	return fmt.Sprintf("held %s until %s: %s", cmp.Or(hold.Goal, "as it is"), end, hold.Cause)
}
