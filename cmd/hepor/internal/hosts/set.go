package hosts

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/protocol"
)

func newHostSetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set (NAME... | --all) [flags]",
		Short: "Change what is set for hosts",
		Long:  `Set changes what the flags name, for all the hosts or none. An empty value, as in --watts "", clears one.`,
		Example: "  hepor host set --all --sleep --mounts /home\n" +
			"  hepor host set rack2-07 --watts 62,140,210 --off-watts 9\n" +
			"  hepor host set head --login --sleep=false",
	}
	settings := newHostFlags(cmd)
	cmd.RunE = cli.Connected(func(cmd *cobra.Command, c *client.Client, args []string) error {
		if len(settings.changes) == 0 {
			return cli.UsageError(cmd, errors.New("no flag says what to change"))
		}
		hosts, err := chosenHosts(cmd, c, args)
		if err != nil {
			return err
		}
		setups := make([]protocol.HostSetup, len(hosts))
		for i, host := range hosts {
			setups[i] = protocol.HostSetup{Name: host.Name, Config: host.Config}
			if err := settings.apply(&setups[i].Config); err != nil {
				return err
			}
		}
		return c.ConfigureHosts(cmd.Context(), setups...)
	})
	return orAllHosts(cmd)
}
