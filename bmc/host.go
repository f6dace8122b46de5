package bmc

import (
	"context"
	"fmt"

	"github.com/heporcloud/hepor/bmc/internal/driver"
	"github.com/heporcloud/hepor/protocol"
)

// Host is the handle of one host's power. It is safe for concurrent use. A call waits for its BMC's earlier calls, and
// sends nothing once its context has ended.
type Host struct {
	name       string
	system     string
	login      login
	connection *connection
	newDriver  func() driver.Driver
}

// String names the host's BMC and system.
func (h *Host) String() string { return h.name }

// Power reads the power state, as a rule in one request. With any error it is protocol.PowerUnknown.
func (h *Host) Power(ctx context.Context) (protocol.Power, error) {
	power := protocol.PowerUnknown
	err := h.call(ctx, "read the power of", routine, func(ctx context.Context, d driver.Driver) (err error) {
		power, err = getPower(ctx, d, h.system)
		return err
	})
	return power, err
}

// Read reads the power state, watts, temperatures, fans and cap. What the BMC lacks is left out. With any error the
// reading holds only protocol.PowerUnknown.
func (h *Host) Read(ctx context.Context) (Reading, error) {
	reading := Reading{Power: protocol.PowerUnknown}
	err := h.call(ctx, "read", routine, func(ctx context.Context, d driver.Driver) (err error) {
		reading, err = read(ctx, d, h.system)
		return err
	})
	return reading, err
}

func read(ctx context.Context, d driver.Driver, system string) (Reading, error) {
	power, err := getPower(ctx, d, system)
	if err != nil {
		return Reading{Power: protocol.PowerUnknown}, err
	}
	reading, err := d.Measure(ctx, system, power)
	if err != nil {
		return Reading{Power: protocol.PowerUnknown}, err
	}
	reading.Power = power
	return reading, nil
}

// On asks for the host to be switched on. It succeeds if the host is on or booting already.
func (h *Host) On(ctx context.Context) error { return h.set(ctx, "switch on", driver.On) }

// Shutdown asks the host's operating system to shut down. It succeeds if the host is off already, and fails with
// ErrNoGraceful if the BMC has no way to ask. It never cuts the power.
func (h *Host) Shutdown(ctx context.Context) error { return h.set(ctx, "shut down", driver.Shutdown) }

// ForceOff cuts the host's power. It succeeds if the host is off already.
func (h *Host) ForceOff(ctx context.Context) error { return h.set(ctx, "force off", driver.ForceOff) }

// SetCap limits the host's draw, or lifts the limit if it is 0. It fails with ErrUnsupported if the BMC has no cap.
func (h *Host) SetCap(ctx context.Context, limit protocol.Watts) error {
	if err := limit.Validate(); err != nil {
		return fmt.Errorf("cap %s: %w", h.name, err)
	}
	return h.call(ctx, "cap", urgent, func(ctx context.Context, d driver.Driver) error {
		return d.SetCap(ctx, h.system, limit)
	})
}

func (h *Host) set(ctx context.Context, doing string, action driver.Action) error {
	return h.call(ctx, doing, urgent, func(ctx context.Context, d driver.Driver) error {
		return setPower(ctx, d, h.system, action)
	})
}

func (h *Host) call(ctx context.Context, doing string, u urgency, work operation) error {
	if err := h.connection.call(ctx, h, u, work); err != nil {
		return fmt.Errorf("%s %s: %w", doing, h.name, err)
	}
	return nil
}
