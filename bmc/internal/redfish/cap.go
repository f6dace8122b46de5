package redfish

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/http"

	"github.com/stmcginnis/gofish"

	"github.com/heporcloud/hepor/bmc/internal/driver"
	"github.com/heporcloud/hepor/protocol"
)

const maxSearchedControls = 16

// powerCap is a system's cap, in whichever of the three schemas the BMC has it.
type powerCap struct {
	uri   link
	watts *protocol.Watts
	// lowest and highest are 0 where the BMC names no bound.
	lowest, highest protocol.Watts
	// patch returns the body that sets the cap to whole watts, or lifts it for 0.
	patch func(watts int) string
}

func (p *poll) cap(ctx context.Context) (powerCap, bool) {
	for _, c := range p.layout.whole {
		if limit := once(ctx, p, p.environments, c.EnvironmentMetrics).PowerLimitWatts; limit != nil {
			if limit.DataSourceURI != "" {
				return limit.asCap(limit.DataSourceURI, `%s`), true
			}
			return limit.asCap(c.EnvironmentMetrics, `{"PowerLimitWatts":%s}`), true
		}
		if controls := once(ctx, p, p.powers, c.Power).PowerControl; len(controls) > 0 && controls[0].PowerLimit != nil {
			limit := controls[0].PowerLimit
			return powerLimitCap(c.Power, limit.LimitInWatts, limit.LimitException), true
		}
		if uri := p.controlOf(ctx, c); uri != "" {
			return optional[control](ctx, p, uri).asCap(uri, `%s`), true
		}
	}
	return powerCap{}, false
}

// controlOf finds the control of a whole chassis's power.
func (p *poll) controlOf(ctx context.Context, c chassis) link {
	found, searched := p.layout.controls[c.Controls]
	if searched {
		return found
	}
	uris := p.members(ctx, c.Controls)
	for _, uri := range uris[:min(len(uris), maxSearchedControls)] {
		if got := optional[control](ctx, p, uri); got.ControlType == "Power" && got.PhysicalContext == "Chassis" {
			found = uri
			break
		}
	}
	if p.err == nil {
		p.layout.controls[c.Controls] = found
	}
	return found
}

func (c control) asCap(uri link, envelope string) powerCap {
	limit := powerCap{
		uri: uri, lowest: protocol.Watts(c.AllowableMin.value), highest: protocol.Watts(c.AllowableMax.value),
	}
	if c.ControlMode != "Disabled" {
		limit.watts = driver.Plausible(c.SetPoint.value)
	}
	limit.patch = func(watts int) string {
		if watts == 0 {
			return fmt.Sprintf(envelope, `{"ControlMode":"Disabled"}`)
		}
		return fmt.Sprintf(envelope, fmt.Sprintf(`{"ControlMode":"Automatic","SetPoint":%d}`, watts))
	}
	return limit
}

func powerLimitCap(uri link, current number, exception string) powerCap {
	const envelope = `{"PowerControl":[{"PowerLimit":{%s}}]}`
	return powerCap{uri: uri, watts: driver.Plausible(current.value), patch: func(watts int) string {
		if watts == 0 {
			return fmt.Sprintf(envelope, `"LimitInWatts":null`)
		}
		properties := fmt.Sprintf(`"LimitInWatts":%d`, watts)
		if exception == "HardPowerOff" { // A cap that cannot be held must never cut a busy host's power.
			properties += `,"LimitException":"LogEventOnly"`
		}
		return fmt.Sprintf(envelope, properties)
	}}
}

// SetCap implements driver.Driver.
func (d *Driver) SetCap(ctx context.Context, name string, watts protocol.Watts) error {
	power, err := d.Power(ctx, name)
	if err != nil {
		return err
	}
	l, err := d.layout(ctx, name, power)
	if err != nil {
		return err
	}
	p := d.newPoll(l)
	limit, found := p.cap(ctx)
	switch {
	case p.err != nil:
		return p.err
	case !found:
		return fmt.Errorf("%w: the BMC offers no power cap for this system", driver.ErrUnsupported)
	case watts != 0 && watts < limit.lowest:
		return fmt.Errorf("the BMC takes no cap below %v", limit.lowest)
	}
	watts = min(watts, cmp.Or(limit.highest, watts))
	return d.patch(ctx, limit.uri, json.RawMessage(limit.patch(int(math.Ceil(float64(watts))))))
}

// patch sends the resource's ETag along, which some BMCs demand.
func (d *Driver) patch(ctx context.Context, uri link, body json.RawMessage) error {
	_, etag, err := getTagged[struct{}](ctx, d, uri)
	if err != nil {
		return err
	}
	headers := map[string]string{}
	if etag != "" {
		headers["If-Match"] = etag
	}
	err = d.write(ctx, func(api *gofish.APIClient) (*http.Response, error) {
		return api.PatchWithHeaders(string(uri), body, headers)
	})
	if answered(err, http.StatusMethodNotAllowed, http.StatusNotImplemented) || mentions(err, "NotWritable") {
		return fmt.Errorf("%w: %w", driver.ErrUnsupported, err)
	}
	return err
}
