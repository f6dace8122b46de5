// Package ipmi drives BMCs over IPMI 2.0 on the LAN, through go-ipmi. Queueing and back-off belong to package bmc.
package ipmi

import (
	"context"
	"fmt"
	"time"

	"github.com/bougou/go-ipmi/pkg/client"
	"github.com/bougou/go-ipmi/pkg/command/chassis"
	"github.com/bougou/go-ipmi/pkg/types"

	"github.com/heporcloud/hepor/bmc/internal/driver"
	"github.com/heporcloud/hepor/protocol"
)

// SystemID names the one system of an IPMI BMC.
const SystemID = "system"

// Driver implements driver.Driver.
type Driver struct {
	config   driver.Config
	client   *client.Client
	lastUsed time.Time
	cipher   int

	sensors       []*types.SDRFull
	sensorsExpire time.Time
}

// New returns a driver, and sends nothing.
func New(config driver.Config) *Driver { return &Driver{config: config} }

// Cipher returns the suite that last worked, or 0.
func (d *Driver) Cipher() int { return d.cipher }

// Power is on or off, for IPMI knows no transitions.
func (d *Driver) Power(ctx context.Context, _ string) (protocol.Power, error) {
	power := protocol.PowerUnknown
	err := d.do(ctx, func(c *client.Client) error {
		status, err := c.GetChassisStatus(ctx)
		switch {
		case err != nil:
		case status.PowerIsOn:
			power = protocol.PowerOn
		default:
			power = protocol.PowerOff
		}
		return err
	})
	return power, busy(err)
}

var controls = map[driver.Action]chassis.ChassisControl{
	driver.On:       chassis.ChassisControlPowerUp,
	driver.Shutdown: chassis.ChassisControlSoftShutdown,
	driver.ForceOff: chassis.ChassisControlPowerDown,
}

// Switch implements driver.Driver.
func (d *Driver) Switch(ctx context.Context, system string, action driver.Action) error {
	control, known := controls[action]
	if !known {
		return fmt.Errorf("%w: the action %q", driver.ErrUnsupported, action)
	}
	err := d.do(ctx, func(c *client.Client) error {
		// A soft shutdown is often a press of the power button, which would start a host that is off.
		if action == driver.Shutdown {
			if status, err := c.GetChassisStatus(ctx); err != nil || !status.PowerIsOn {
				return err
			}
		}
		_, err := c.ChassisControl(ctx, control)
		return err
	})
	if !answered(err) {
		return err
	}
	if power, readErr := d.Power(ctx, system); readErr == nil && action.NeedlessIn(power) {
		return nil
	}
	if action == driver.Shutdown && isCode(err, codeInvalidCommand, codeInvalidField, codeOutOfRange) {
		return fmt.Errorf("%w: %w", driver.ErrNoGraceful, err)
	}
	return busy(err)
}

// Completion codes, from table 5-2 of the IPMI 2.0 specification.
const (
	codeBusy           types.CompletionCode = 0xc0
	codeInvalidCommand types.CompletionCode = 0xc1
	codeTimeout        types.CompletionCode = 0xc3
	codeOutOfRange     types.CompletionCode = 0xc9
	codeNotPresent     types.CompletionCode = 0xcb
	codeInvalidField   types.CompletionCode = 0xcc
	codeStarting       types.CompletionCode = 0xd2
	codeForbidden      types.CompletionCode = 0xd4
)

// busy makes a BMC that is overloaded or restarting count as unreachable.
func busy(err error) error {
	if isCode(err, codeBusy, codeTimeout, codeStarting) {
		return unreachable(err)
	}
	return err
}

// Measure takes watts from DCMI, and else from a sensor.
func (d *Driver) Measure(ctx context.Context, _ string, _ protocol.Power) (driver.Reading, error) {
	var reading driver.Reading
	err := d.do(ctx, func(c *client.Client) error {
		reading = driver.Reading{}
		if err := readDCMI(ctx, c, &reading); err != nil {
			return err
		}
		return d.readSensors(ctx, c, &reading)
	})
	return reading, err
}

// Describe reads the system, and changes nothing. IPMI has no way to ask which controls a BMC has, so it lists the
// three that Hepor sends.
func (d *Driver) Describe(ctx context.Context) (driver.System, error) {
	system := driver.System{ID: SystemID, ResetTypes: []string{"On", "GracefulShutdown", "ForceOff"}, Graceful: true}
	power, err := d.Power(ctx, SystemID)
	if err != nil {
		return system, err
	}
	system.Reading, err = d.Measure(ctx, SystemID, power)
	if err != nil {
		return system, err
	}
	system.Power = power
	if fru, err := d.client.GetFRU(ctx, 0, ""); err == nil && fru.ProductInfoArea != nil { // Many BMCs have none.
		system.Vendor = driver.Printable(string(fru.ProductInfoArea.Manufacturer))
		system.Model = driver.Printable(string(fru.ProductInfoArea.Name))
	}
	return system, nil
}
