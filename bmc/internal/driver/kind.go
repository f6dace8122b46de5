package driver

import (
	"context"
	"net/url"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// Kind describes a driver. Its package exports one, and the table in bmc/drivers.go lists it. Name, Title, Schemes
// and New are required.
type Kind struct {
	// Name is stored with each host, so it never changes. Each of the driver's URL schemes must begin with it (see
	// protocol.PowerControl.Validate); only Redfish is exempt.
	Name protocol.Driver
	// Title is the protocol's name in messages.
	Title string
	// Schemes are the URL schemes that select the driver. The first completes an address that has none.
	Schemes []Scheme
	// Outlet is set for a device that can only cut the power, and that reads as on after its host has halted. Hepor then
	// has the agent shut the host down before it sends ForceOff.
	Outlet bool
	// Ciphers is set if the protocol takes a cipher suite.
	Ciphers bool
	// ManySystems is set if one device may control several hosts, which Config.System tells apart.
	ManySystems bool

	// ParseSystem checks a URL's path, which has no trailing slash, and the system's name, and returns Config.System.
	// If it is nil, a path is refused, and so is a name unless ManySystems is set.
	ParseSystem func(path, name string) (string, error)
	// CheckLogin, if set, reports why the protocol cannot log in with these values.
	CheckLogin func(username, password string, cipher int) error
	// New returns a driver, and sends nothing.
	New func(Config) Driver
	// Probe fills in what a device can do, and changes nothing on it. If it is nil, a probe reads one system through New.
	Probe func(context.Context, Config, *Report) error
}

// Scheme is one URL scheme of a driver.
type Scheme struct {
	Name string
	// Port is the default port.
	Port string
	// TLS is set if Config.Trust applies.
	TLS bool
	// Alias, if set, is another spelling of Name.
	Alias string
}

// Config says how to reach a BMC. It has passed the checks of its Kind.
type Config struct {
	// URL has a scheme and a host, and nothing else.
	URL *url.URL
	// Address is the host in lower case and the port, even if the URL has none.
	Address string
	// System is the system that the target names, or "". A Driver serves all systems of its BMC, and is told one in
	// each call.
	System             string
	Username, Password string
	// Cipher is 0 to leave the choice to the driver.
	Cipher int
	Trust  Trust
	// Timeout bounds each request, with its resends.
	Timeout time.Duration
}
