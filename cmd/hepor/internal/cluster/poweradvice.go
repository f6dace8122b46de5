package cluster

import (
	"cmp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/protocol"
)

// advice is the report of advise mode.
type advice struct {
	Mode    protocol.Mode   `json:"mode"`
	Used    protocol.Joules `json:"used_joules"`
	Advised protocol.Joules `json:"advised_joules"`
	Hosts   []hostAdvice    `json:"hosts"`
	// Latest are the newest things that Hepor would have done, oldest first.
	Latest []protocol.LoggedEvent `json:"latest"`
}

type hostAdvice struct {
	Name       protocol.HostName `json:"name"`
	AdvisedOff bool              `json:"advised_off"`
	Used       protocol.Joules   `json:"used_joules"`
	Advised    protocol.Joules   `json:"advised_joules"`
	// CurveOrigin says how far the figure can be trusted.
	CurveOrigin protocol.CurveOrigin `json:"curve_origin"`
	Why         string               `json:"why,omitempty"`
}

func newAdviceCommand() *cobra.Command {
	return console.WithJSON(&cobra.Command{
		Use:   "advice",
		Short: "Report what Hepor would have switched off, and saved",
		Long: "In advise mode Hepor switches nothing by itself. This shows what it would have done since each host was\n" +
			`added, with the saving estimated from the hosts' power figures. "hepor settings set mode=act" lets it act.`,
		Example: "  hepor power advice",
		Args:    cobra.NoArgs,
		RunE: cli.Connected(func(cmd *cobra.Command, c *client.Client, _ []string) error {
			status, statusErr := c.Status(cmd.Context())
			if statusErr != nil {
				return statusErr
			}
			hosts, hostsErr := c.Hosts(cmd.Context())
			latest, eventsErr := c.Events(cmd.Context(), client.EventQuery{Kind: protocol.EventAdvice, Limit: 10})
			if err := cmp.Or(hostsErr, eventsErr); err != nil {
				return err
			}
			slices.Reverse(latest)
			result := advice{
				Mode: status.Mode, Used: status.Energy.Total, Advised: status.Energy.Advised, Hosts: []hostAdvice{}, Latest: latest,
			}
			for _, host := range hosts {
				result.Hosts = append(result.Hosts, hostAdvice{
					Name: host.Name, AdvisedOff: host.AdvisedOff, Used: host.Energy.Total, Advised: host.Energy.Advised,
					CurveOrigin: host.CurveOrigin, Why: host.Why,
				})
			}
			return console.Report(cmd, result, result.show)
		}),
	})
}

func (a *advice) show(out *console.Table) {
	out.Line("The mode is %s. The hosts have used %v; in advise mode Hepor would have saved an estimated %v.",
		a.Mode, a.Used, a.Advised)
	out.Line("")
	out.Row("HOST", "WOULD BE OFF", "USED", "SAVING", "CURVE", "NOTE")
	out.Optional("USED", "CURVE")
	for _, host := range a.Hosts {
		out.Row(host.Name, console.YesNo(host.AdvisedOff), host.Used, host.Advised, host.CurveOrigin, host.Why)
	}
	if len(a.Latest) > 0 {
		out.Line("")
	}
	for _, event := range a.Latest {
		out.Row(console.Time(event.Time), event.Message)
	}
}
