package main

import (
	"cmp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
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
	return reporting(&cobra.Command{
		Use:   "advice",
		Short: "Report what Hepor would have switched off, and saved",
		Long: "In advise mode Hepor switches nothing by itself. This shows what it would have done since each host was\n" +
			`added, with the saving estimated from the hosts' power figures. "hepor settings set mode=act" lets it act.`,
		Example: "  hepor power advice",
		Args:    cobra.NoArgs,
		RunE: connected(func(cmd *cobra.Command, c *client.Client, _ []string) error {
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
			return report(cmd, result, result.show)
		}),
	})
}

func (a *advice) show(out *sheet) {
	out.line("The mode is %s. The hosts have used %v; in advise mode Hepor would have saved an estimated %v.",
		a.Mode, a.Used, a.Advised)
	out.line("")
	out.row("HOST", "WOULD BE OFF", "USED", "SAVING", "CURVE", "NOTE")
	out.spares("USED", "CURVE")
	for _, host := range a.Hosts {
		out.row(host.Name, yesNo(host.AdvisedOff), host.Used, host.Advised, host.CurveOrigin, host.Why)
	}
	if len(a.Latest) > 0 {
		out.line("")
	}
	for _, event := range a.Latest {
		out.row(clock(event.Time), event.Message)
	}
}
