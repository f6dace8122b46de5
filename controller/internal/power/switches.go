// Package power sends the engine's power requests to BMCs, polls them, and fits power curves to what they measure. It
// never switches anything by itself.
package power

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/heporcloud/hepor/bmc"
	"github.com/heporcloud/hepor/controller/internal/seal"
	"github.com/heporcloud/hepor/protocol"
)

// Switches opens hosts' BMCs and outlets, with the secrets and commands that only this controller has.
type Switches struct {
	Key *seal.Key
	// CA holds the PEM certificates that are trusted for BMCs without a pinned fingerprint. By default the system's are.
	CA       []byte
	Commands map[string]bmc.Command
	// Log is given the whole text of a failed request. It defaults to slog.Default.
	Log *slog.Logger
}

func (s *Switches) target(control protocol.PowerControl, password string) bmc.Target {
	target := bmc.Target{
		URL: control.URL, System: control.System, Username: control.Username, Password: password,
		Fingerprint: control.Fingerprint, Cipher: control.Cipher,
	}
	if bmc.UsesTLS(control.URL) {
		target.CA = s.CA
	}
	return target
}

// Check implements core.Core.CheckControl.
func (s *Switches) Check(control protocol.PowerControl) error {
	if err := control.Validate(); err != nil || !control.Driver.Senses() {
		return err
	}
	if control.Driver == protocol.CommandDriver {
		if _, known := s.Commands[control.URL]; !known {
			return protocol.Invalid.Errorf("%q is not among the power_commands in the controller's configuration", control.URL)
		}
		return nil
	}
	if err := s.target(control, "").Validate(); err != nil {
		return protocol.Invalid.Errorf("%v", err)
	}
	if _, known := bmc.DriverNamed(control.Driver); !known {
		return protocol.Invalid.Errorf("%q is not a driver; use %s, wol or command", control.Driver, bmc.DriverNames())
	}
	if driver := bmc.DriverFor(control.URL); control.Outlet != driver.Outlet {
		return protocol.Invalid.Errorf("the %s driver needs outlet to be %t", driver.Name, driver.Outlet)
	}
	return nil
}

var errNoSwitch = errors.New("the host has no BMC or outlet")

// Open returns the handle of a host's BMC or outlet.
func (s *Switches) Open(
	pool *bmc.Pool, host protocol.HostName, control protocol.PowerControl, sealedPassword []byte,
) (*bmc.Host, error) {
	if !control.Driver.Senses() {
		return nil, errNoSwitch
	}
	if err := s.Check(control); err != nil {
		return nil, err
	}
	if control.Driver == protocol.CommandDriver {
		command := s.Commands[control.URL]
		command.Env = append(slices.Clone(command.Env), "HEPOR_HOST="+string(host), "HEPOR_OUTLET="+control.System)
		return pool.Command(command)
	}
	password, err := s.Key.OpenPassword(sealedPassword)
	if err != nil {
		return nil, fmt.Errorf("open the BMC's password: %w", err)
	}
	return pool.Host(s.target(control, password))
}
