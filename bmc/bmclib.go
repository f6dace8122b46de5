package bmc

import (
	"context"
	"fmt"
	"net/http"

	bmclib "github.com/bmc-toolbox/bmclib/v2"
	"github.com/jacobweinstock/registrar"

	"github.com/heporcloud/hepor/bmc/internal/driver"
	"github.com/heporcloud/hepor/protocol"
)

const providerName = "hepor"

// provider presents one system of a driver to bmclib. bmclib's own providers are never registered: they reset every
// system of a chassis, skip TLS verification and treat a missing answer as success.
type provider struct {
	driver driver.Driver
	system string
	// err is the driver's own error, which bmclib would wrap in a multi-line list.
	err error
}

// Name implements bmclib's Provider.
func (*provider) Name() string { return providerName }

// PowerStateGet implements bmclib's PowerStateGetter.
func (p *provider) PowerStateGet(ctx context.Context) (string, error) {
	var power protocol.Power
	power, p.err = p.driver.Power(ctx, p.system)
	return string(power), p.err
}

// PowerSet implements bmclib's PowerSetter.
func (p *provider) PowerSet(ctx context.Context, state string) (bool, error) {
	p.err = p.driver.Switch(ctx, p.system, driver.Action(state))
	return p.err == nil, p.err
}

func (p *provider) client() *bmclib.Client {
	registry := registrar.NewRegistry()
	registry.Register(providerName, providerName, nil, nil, p)
	// The address, credentials and HTTP client are for the stock providers alone.
	return bmclib.NewClient("", "", "", "", bmclib.WithRegistry(registry), bmclib.WithHTTPClient(&http.Client{}))
}

// failure explains an error from bmclib, which skips its providers once the context has ended.
func (p *provider) failure(ctx context.Context) error {
	if p.err != nil {
		return p.err
	}
	return fmt.Errorf("%w: nothing was sent: %w", ErrUnreachable, ctx.Err())
}

func getPower(ctx context.Context, d driver.Driver, system string) (protocol.Power, error) {
	p := &provider{driver: d, system: system}
	state, err := p.client().GetPowerState(ctx)
	if err != nil {
		return protocol.PowerUnknown, p.failure(ctx)
	}
	return protocol.Power(state), nil
}

func setPower(ctx context.Context, d driver.Driver, system string, action driver.Action) error {
	p := &provider{driver: d, system: system}
	if _, err := p.client().SetPowerState(ctx, string(action)); err != nil {
		return p.failure(ctx)
	}
	return nil
}
