package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/bmc"
	"github.com/heporcloud/hepor/protocol"
)

// switchFlags say how a host's power is switched.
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
	flags.StringVar(&f.address, "bmc", "", "the BMC's `URL`: https://HOST for Redfish, ipmi://HOST for IPMI")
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

func bmcDriver(url string) protocol.Driver {
	if strings.HasPrefix(strings.ToLower(url), "ipmi://") {
		return protocol.IPMI
	}
	return protocol.Redfish
}

// apply sets a host's switch, having asked for the password and checked the BMC.
func (f *switchFlags) apply(cmd *cobra.Command, setup *protocol.HostSetup) (err error) {
	control := f.control
	switch control.Username = f.login.username; {
	case f.address != "":
		control.URL = bmcURL(f.address, "")
		control.Driver = bmcDriver(control.URL)
	case f.command != "":
		control.Driver, control.URL = protocol.CommandDriver, f.command
	case f.wol:
		control.Driver = protocol.WakeOnLAN
	case control != (protocol.PowerControl{}):
		return errors.New("say how the host is switched, with --bmc, --wol or --power-command")
	}
	if setup.Config.Control = control; control.Validate() != nil {
		return control.Validate()
	}
	if setup.Password, err = f.login.password(cmd, control.Username); err != nil {
		return err
	}
	return f.checker.check(cmd, setup)
}

// bmcChecker tries a BMC from this machine before it is enrolled, and pins its certificate and system.
type bmcChecker struct {
	trust, skip bool
	// unattended keeps it from asking questions.
	unattended bool
}

const checkTimeout = 90 * time.Second

func newBMCChecker(cmd *cobra.Command) *bmcChecker {
	checker := &bmcChecker{}
	cmd.Flags().BoolVar(&checker.trust, "trust", false, "pin whichever certificate the BMC shows now, without asking")
	cmd.Flags().BoolVar(&checker.skip, "no-probe", false, "do not try the BMC from this machine")
	cmd.MarkFlagsMutuallyExclusive("trust", "no-probe")
	return checker
}

func bmcTarget(setup *protocol.HostSetup) (target bmc.Target, isBMC bool) {
	control := &setup.Config.Control
	return bmc.Target{
		URL: control.URL, System: control.System, Username: control.Username, Password: setup.Password,
		Fingerprint: control.Fingerprint, Cipher: control.Cipher,
	}, control.Driver == protocol.Redfish || control.Driver == protocol.IPMI
}

func (b *bmcChecker) check(cmd *cobra.Command, setup *protocol.HostSetup) error {
	target, isBMC := bmcTarget(setup)
	if !isBMC {
		return nil
	}
	if err := target.Validate(); err != nil || b.skip {
		return err
	}
	found, err := probe(cmd.Context(), target)
	if errors.Is(err, bmc.ErrUnreachable) && !b.trust && cmd.Context().Err() == nil {
		progress(cmd, "warning: %s: the BMC is stored unchecked: %v", setup.Name, err)
		return nil
	}
	control := &setup.Config.Control
	if err == nil && found.Fingerprint != "" && !found.Verified {
		if err = b.confirm(cmd, &found); err == nil {
			control.Fingerprint, target.Fingerprint = found.Fingerprint, found.Fingerprint
			found, err = probe(cmd.Context(), target)
		}
	}
	switch {
	case err != nil:
		return err
	case found.LoginNeeded:
		return fmt.Errorf("the BMC at %s needs a user and a password", found.URL)
	case control.Driver == protocol.IPMI:
		control.Cipher = found.Cipher
		return nil
	}
	// With one system that can be reset, its ID is pinned, so that a board that is added later cannot take its place.
	switchable := slices.DeleteFunc(found.Systems, func(s bmc.System) bool { return len(s.ResetTypes) == 0 })
	if len(switchable) == 1 && control.System == "" && !strings.Contains(control.URL, "/Systems/") {
		control.System = switchable[0].ID
	}
	return findSystem(cmd.Context(), target)
}

func probe(ctx context.Context, target bmc.Target) (bmc.Report, error) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	return bmc.Probe(ctx, target)
}

// findSystem has the driver look for the target's system, as the controller will.
func findSystem(ctx context.Context, target bmc.Target) error {
	pool := bmc.NewPool(bmc.Options{})
	defer pool.Close()
	host, err := pool.Host(target)
	if err == nil {
		_, err = host.Power(ctx)
	}
	return err
}

func (b *bmcChecker) confirm(cmd *cobra.Command, found *bmc.Report) error {
	if b.trust {
		progress(cmd, "pinned the certificate of %s: %s", found.URL, found.Fingerprint)
		return nil
	}
	if _, interactive := terminal(cmd); interactive && !b.unattended {
		progress(cmd, "no known CA vouches for %s; its fingerprint is %s", found.URL, found.Fingerprint)
		fmt.Fprint(cmd.ErrOrStderr(), "Does the BMC's console show the same, so that it can be pinned? [y/N] ")
		answer, err := interruptibly(cmd, func() (string, error) { return bufio.NewReader(cmd.InOrStdin()).ReadString('\n') })
		if err != nil || strings.HasPrefix(strings.ToLower(strings.TrimSpace(answer)), "y") {
			return err
		}
	}
	return fmt.Errorf("no known CA vouches for %s; if its console shows the fingerprint %s, give that, or --trust",
		found.URL, found.Fingerprint)
}
