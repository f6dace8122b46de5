package bmc

import (
	"slices"
	"strings"

	"github.com/heporcloud/hepor/bmc/internal/driver"
	"github.com/heporcloud/hepor/bmc/internal/ipmi"
	"github.com/heporcloud/hepor/bmc/internal/redfish"
	"github.com/heporcloud/hepor/protocol"
)

// kinds registers the drivers that a URL selects. The first is the default.
var kinds = []*driver.Kind{
	&redfish.Kind,
	&ipmi.Kind,
}

// DriverInfo describes a driver that a URL selects.
type DriverInfo struct {
	Name protocol.Driver
	// Title is the protocol's name in messages.
	Title string
	// Scheme completes an address that has none.
	Scheme string
	// Outlet is the value that protocol.PowerControl.Outlet must have.
	Outlet bool
	// ManySystems is set if one BMC may control several hosts.
	ManySystems bool
}

func describe(kind *driver.Kind) DriverInfo {
	return DriverInfo{
		Name: kind.Name, Title: kind.Title, Scheme: kind.Schemes[0].Name, Outlet: kind.Outlet,
		ManySystems: kind.ManySystems,
	}
}

// DriverNamed returns the driver of this build that has the given name.
func DriverNamed(name protocol.Driver) (DriverInfo, bool) {
	i := slices.IndexFunc(kinds, func(kind *driver.Kind) bool { return kind.Name == name })
	if i < 0 {
		return DriverInfo{}, false
	}
	return describe(kinds[i]), true
}

// DriverFor returns the driver that a URL's scheme selects. For an unknown scheme it returns the default driver, and
// Target.Validate reports the error.
func DriverFor(url string) DriverInfo {
	if kind, _ := findScheme(schemeOf(url)); kind != nil {
		return describe(kind)
	}
	return describe(kinds[0])
}

// UsesTLS reports whether a Target with this URL takes a CA or a fingerprint.
func UsesTLS(url string) bool {
	_, scheme := findScheme(schemeOf(url))
	return scheme.TLS
}

// DriverNames returns the drivers' names for a message: "redfish, ipmi".
func DriverNames() string {
	return listKinds(", ", func(d DriverInfo) string { return string(d.Name) })
}

// URLForms returns each driver's form of URL for a message, such as "ipmi://HOST for IPMI", joined by separator.
func URLForms(separator string) string {
	return listKinds(separator, func(d DriverInfo) string { return d.Scheme + "://HOST for " + d.Title })
}

func listKinds(separator string, text func(DriverInfo) string) string {
	var texts []string
	for _, kind := range kinds {
		texts = append(texts, text(describe(kind)))
	}
	return strings.Join(texts, separator)
}

func schemeOf(url string) string {
	scheme, _, _ := strings.Cut(strings.ToLower(url), ":")
	return scheme
}

// findScheme returns nil and the zero Scheme if no driver has the scheme.
func findScheme(name string) (*driver.Kind, driver.Scheme) {
	for _, kind := range kinds {
		for _, scheme := range kind.Schemes {
			if name != "" && (name == scheme.Name || name == scheme.Alias) {
				return kind, scheme
			}
		}
	}
	return nil, driver.Scheme{}
}
