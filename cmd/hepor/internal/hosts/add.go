package hosts

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/protocol"
)

func newHostAddCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add NAME",
		Short: "Add a host and say how it is switched",
		Long: "Add enrols a host's BMC or other switch, before or after its agent joins. If the BMC answers from\n" +
			"here, it checks the password and the system, and offers to pin the certificate. Hepor puts the host to sleep\n" +
			`only with --sleep, and only once "hepor host test" has passed.`,
		Example: "  hepor host add rack2-07 --bmc https://10.0.9.7 --username hepor --sleep\n" +
			"  hepor host add desk-3 --wol --suspend --desktop-hours 19:00-07:00 --sleep",
		Args: cobra.ExactArgs(1),
	}
	switching, settings := newSwitchFlags(cmd), newHostFlags(cmd)
	cmd.RunE = cli.Connected(func(cmd *cobra.Command, c *client.Client, args []string) error {
		name := hostName(args[0])
		if err := name.Validate(); err != nil {
			return err
		}
		host, err := c.Host(cmd.Context(), name)
		refusal, _ := errors.AsType[*protocol.Error](err)
		if err != nil && (refusal == nil || refusal.Code != protocol.NotFound) {
			return err
		}
		if host.Config.Control.Driver != protocol.NoDriver {
			return fmt.Errorf(`%s has been added already; change it with "hepor host set" or "hepor host set-bmc"`, name)
		}
		setup := protocol.HostSetup{Name: name, Config: host.Config}
		if err := settings.apply(&setup.Config); err != nil {
			return err
		}
		if err := switching.apply(cmd, &setup); err != nil {
			return fmt.Errorf("add %s: %w", name, err)
		}
		if err := c.ConfigureHosts(cmd.Context(), setup); err != nil {
			return err
		}
		if host.Agent == "" || host.Agent == protocol.AgentNotJoined {
			console.Progress(cmd, `added %s; join its agent with a token from "hepor join-token"`, name)
		} else {
			console.Progress(cmd, `added %s; "hepor host test %s" proves that it wakes`, name, name)
		}
		return nil
	})
	return cmd
}
