package hosts

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/protocol"
)

func newHostSetBMCCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set-bmc NAME",
		Short: "Change a host's BMC, its password, or another way to switch it",
		Long: "Set-bmc replaces how a host is switched. Without --bmc, --wol, --power-command or --none it keeps what the\n" +
			"flags do not change, and asks for the password again. Another address or system needs a new wake test.",
		Example: "  hepor host set-bmc rack2-07 --password-file new-password.txt\n" +
			"  hepor host set-bmc rack2-07 --trust   # after the BMC's certificate was replaced\n" +
			"  hepor host set-bmc arm-3 --bmc https://10.0.9.20 --system Node3 --username hepor",
		Args: cobra.ExactArgs(1),
	}
	switching := newSwitchFlags(cmd)
	cmd.RunE = forHosts(func(cmd *cobra.Command, c *client.Client, host *protocol.Host) error {
		if switching.address == "" && switching.command == "" && !switching.wol && !switching.none {
			switching.keep(cmd, host.Config.Control)
		}
		setup := protocol.HostSetup{Name: host.Name, Config: host.Config}
		if err := switching.apply(cmd, &setup); err != nil {
			return fmt.Errorf("set the BMC of %s: %w", host.Name, err)
		}
		return c.ConfigureHosts(cmd.Context(), setup)
	})
	return cmd
}

// keep fills the flags that were not given from the host's present power control.
func (f *switchFlags) keep(cmd *cobra.Command, old protocol.PowerControl) {
	switch old.Driver {
	case protocol.CommandDriver:
		f.command = old.URL
	case protocol.WakeOnLAN:
		f.wol = true
	case protocol.NoDriver:
	default:
		f.address = old.URL
	}
	if f.checker.trust {
		old.Fingerprint = ""
	}
	for flag, keep := range map[string]func(){
		"system":      func() { f.control.System = old.System },
		"username":    func() { f.login.username = old.Username },
		"fingerprint": func() { f.control.Fingerprint = old.Fingerprint },
		"cipher":      func() { f.control.Cipher = old.Cipher },
		"mac":         func() { f.control.MAC = old.MAC },
		"suspend":     func() { f.control.Suspend = old.Suspend },
	} {
		if !cmd.Flags().Changed(flag) {
			keep()
		}
	}
}
