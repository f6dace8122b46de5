package cluster

import (
	"fmt"
	"net"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/cmd/hepor/internal/signin"
)

func newDashboardCommand() *cobra.Command {
	cmd := console.WithJSON(&cobra.Command{
		Use:   "dashboard",
		Short: "Print a link that signs a browser in to the dashboard",
		Long: "The link works once, within 30 minutes. The browser then has your role for 12 hours, or until your token\n" +
			"ends. Through an ssh tunnel to a controller, --via gives the tunnel's near end. On a shared machine, paste the\n" +
			"link into the browser: other users can read a command's arguments.",
		Example: "  hepor dashboard\n  hepor dashboard --via 127.0.0.1:7420",
		Args:    cobra.NoArgs,
	})
	via := cmd.Flags().String("via", "", "the `host:port` at which the browser reaches a controller")
	cmd.RunE = cli.Connected(func(cmd *cobra.Command, c *client.Client, _ []string) error {
		if _, _, err := net.SplitHostPort(*via); *via != "" && (err != nil || strings.Contains(*via, "/")) {
			return fmt.Errorf("--via: %q is not a host and a port, such as 127.0.0.1:7420", *via)
		}
		config, err := client.Find()
		if err != nil {
			return err
		}
		link, err := signin.NewLink(cmd.Context(), c, config.CA, *via)
		if err != nil {
			return err
		}
		link.WarnOfCertificate(cmd)
		return console.Report(cmd, link, func(out *console.Table) { out.Row(link.URL) })
	})
	return cmd
}
