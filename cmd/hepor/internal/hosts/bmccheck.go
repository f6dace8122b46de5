package hosts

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
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/protocol"
)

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
	}, control.Driver.IsBMC()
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
		console.Progress(cmd, "warning: %s: the BMC is stored unchecked: %v", setup.Name, err)
		return nil
	}
	control := &setup.Config.Control
	if err == nil && found.Fingerprint != "" && !found.Verified {
		err = b.confirm(cmd, &found)
		if err == nil {
			control.Fingerprint, target.Fingerprint = found.Fingerprint, found.Fingerprint
			found, err = probe(cmd.Context(), target)
		}
	}
	switch {
	case err != nil:
		return err
	case found.LoginNeeded:
		return fmt.Errorf("the BMC at %s needs a user and a password", found.URL)
	case !bmc.DriverFor(control.URL).ManySystems:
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

// findSystem checks that the driver can find the target's system, as the controller will have to.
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
		console.Progress(cmd, "pinned the certificate of %s: %s", found.URL, found.Fingerprint)
		return nil
	}
	if _, interactive := stdinTerminal(cmd); interactive && !b.unattended {
		console.Progress(cmd, "no known CA vouches for %s; its fingerprint is %s", found.URL, found.Fingerprint)
		fmt.Fprint(cmd.ErrOrStderr(), "Does the BMC's console show the same, so that it can be pinned? [y/N] ")
		answer, err := readInterruptibly(cmd, func() (string, error) {
			return bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
		})
		if err != nil || strings.HasPrefix(strings.ToLower(strings.TrimSpace(answer)), "y") {
			return err
		}
	}
	return fmt.Errorf("no known CA vouches for %s; if its console shows the fingerprint %s, give that, or --trust",
		found.URL, found.Fingerprint)
}
