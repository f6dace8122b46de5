package hosts

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/bmc"
	"github.com/heporcloud/hepor/protocol"
)

// switchFlags are the flags that say how a host's power is switched.
type switchFlags struct {
	control          protocol.PowerControl
	wol, none        bool
	address, command string
	login            *bmcLogin
	checker          *bmcChecker
}

func newSwitchFlags(cmd *cobra.Command) *switchFlags {
	f, flags := &switchFlags{}, cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.address, "bmc", "", "the BMC's `URL`: "+bmc.URLForms(", "))
	flags.StringVar(&f.control.System, "system", "", "one system of a chassis, or the outlet for --power-command")
	f.login = newBMCLogin(cmd)
	flags.StringVar(&f.control.Fingerprint, "fingerprint", "", "pin the BMC's certificate by this SHA-256")
	f.checker = newBMCChecker(cmd)
	flags.IntVar(&f.control.Cipher, "cipher", 0, "the IPMI cipher suite, 17 or 3 (default: try both)")
	flags.BoolVar(&f.wol, "wol", false, "wake the host by Wake-on-LAN, and have its agent shut it down")
	flags.StringVar(&f.control.MAC, "mac", "", "with --wol: the address to wake (default: the one that the agent reports)")
	flags.BoolVar(&f.control.Suspend, "suspend", false, "with --wol: suspend the host rather than shut it down")
	flags.StringVar(&f.command, "power-command", "", "switch it by the power_commands of this `name` on the controllers")
	flags.BoolVar(&f.none, "none", false, "the host has no switch, and stays on")
	cmd.MarkFlagsMutuallyExclusive("bmc", "wol", "power-command", "none")
	return f
}

// apply sets a host's switch, having asked for the password and checked the BMC.
func (f *switchFlags) apply(cmd *cobra.Command, setup *protocol.HostSetup) (err error) {
	control := f.control
	control.Username = f.login.username
	switch {
	case f.address != "":
		control.URL = bmcURL(f.address, "")
		driver := bmc.DriverFor(control.URL)
		control.Driver, control.Outlet = driver.Name, driver.Outlet
	case f.command != "":
		control.Driver, control.URL = protocol.CommandDriver, f.command
	case f.wol:
		control.Driver = protocol.WakeOnLAN
	case control != (protocol.PowerControl{}):
		return errors.New("say how the host is switched, with --bmc, --wol or --power-command")
	}
	setup.Config.Control = control
	if err := control.Validate(); err != nil {
		return err
	}
	setup.Password, err = f.login.password(cmd, control.Username)
	if err != nil {
		return err
	}
	return f.checker.check(cmd, setup)
}
