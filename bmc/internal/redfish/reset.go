package redfish

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/stmcginnis/gofish"

	"github.com/heporcloud/hepor/bmc/internal/driver"
	"github.com/heporcloud/hepor/protocol"
)

const gracefulShutdown = "GracefulShutdown"

// resetTypesFor lists what carries out each action, best first. PushPowerButton is a toggle, and so is never sent.
var resetTypesFor = map[driver.Action][]string{
	driver.On:       {"On", "ForceOn"},
	driver.Shutdown: {gracefulShutdown},
	driver.ForceOff: {"ForceOff"},
}

// Switch implements driver.Driver.
func (d *Driver) Switch(ctx context.Context, name string, action driver.Action) error {
	system, err := d.system(ctx, name)
	if err != nil {
		return err
	}
	if !system.resettable() {
		return fmt.Errorf("%w: system %q takes no reset; name the host's own system", driver.ErrUnsupported, system.ID)
	}
	// Some BMCs shut down by pressing the power button, which would start a host that is off.
	if action == driver.Shutdown && system.power() == protocol.PowerOff {
		return nil
	}
	resetType, err := d.resetType(ctx, system, action)
	if err != nil {
		return err
	}
	target := string(toLink(system.Actions.Reset.Target))
	if strings.HasSuffix(system.Actions.Reset.Target, "/") {
		target += "/"
	}
	err = d.write(ctx, func(api *gofish.APIClient) (*http.Response, error) {
		return api.Post(target, struct{ ResetType string }{resetType})
	})
	if !answered(err, http.StatusBadRequest, http.StatusConflict) {
		return err
	}
	if power, readErr := d.Power(ctx, name); readErr == nil && action.NeedlessIn(power) {
		return nil
	}
	if action == driver.Shutdown && (mentions(err, "NotInList") || mentions(err, "NotSupported")) {
		return fmt.Errorf("%w: %w", driver.ErrNoGraceful, err)
	}
	return err
}

func (d *Driver) resetType(ctx context.Context, system computerSystem, action driver.Action) (string, error) {
	offered, err := d.resetTypes(ctx, system)
	if err != nil {
		return "", err
	}
	for _, wanted := range resetTypesFor[action] {
		if slices.Contains(offered, wanted) {
			return wanted, nil
		}
	}
	if action == driver.Shutdown {
		return "", fmt.Errorf("%w, only %s", driver.ErrNoGraceful, strings.Join(offered, ", "))
	}
	return "", fmt.Errorf("%w: the BMC offers no %s, only %s",
		driver.ErrUnsupported, resetTypesFor[action][0], strings.Join(offered, ", "))
}

// resetTypes returns what a system offers. One that has the action but lists nothing is taken to offer the usual three.
func (d *Driver) resetTypes(ctx context.Context, system computerSystem) ([]string, error) {
	offered := []string{}
	if !system.resettable() {
		return offered, nil
	}
	listed := system.Actions.Reset.Allowed
	if len(listed) == 0 {
		info, err := get[actionInfo](ctx, d, system.Actions.Reset.Info)
		if err != nil && (!answered(err) || errors.Is(err, driver.ErrUnreachable)) {
			return nil, err
		}
		for _, parameter := range info.Parameters {
			if parameter.Name == "ResetType" {
				listed = parameter.AllowableValues
			}
		}
	}
	if len(listed) == 0 {
		listed = []text{"On", gracefulShutdown, "ForceOff"}
	}
	for _, resetType := range listed {
		offered = append(offered, string(resetType))
	}
	return offered, nil
}
