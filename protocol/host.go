package protocol

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/heporcloud/hepor/internal/lazy"
)

// HostFacts is what an agent detects about its host.
type HostFacts struct {
	Arch Arch `json:"arch"`
	// Model names the hardware. Hosts of one model are taken to run a job equally fast.
	Model     string      `json:"model"`
	MHz       MHz         `json:"mhz"`
	Capacity  Resources   `json:"capacity"`
	Platforms PlatformSet `json:"platforms"`
	// GPUModel names the host's GPUs. It is empty if they are not all alike.
	GPUModel string `json:"gpu_model,omitempty"`
	// Hypervisor is equal on hosts between which a VM can migrate live. It is empty on one that takes no part in that.
	Hypervisor string `json:"hypervisor,omitempty"`
	// Limits is how tasks are confined: "cgroup-v1", "cgroup-v2", or "none: " and the reason.
	Limits string `json:"limits"`
	// MAC and Subnet belong to the interface that reaches the controllers. Wake-on-LAN uses them.
	MAC    string       `json:"mac,omitempty"`
	Subnet netip.Prefix `json:"subnet,omitzero"`
	// Emulated is set for a host whose size and watts come from a fleet file.
	Emulated bool   `json:"emulated,omitempty"`
	Version  string `json:"version"`
}

// Driver is how a host's power is switched.
type Driver string

// The drivers of release 1. A host without one stays on. Later drivers are registered in package bmc alone.
const (
	NoDriver  Driver = ""
	Redfish   Driver = "redfish"
	IPMI      Driver = "ipmi"
	WakeOnLAN Driver = "wol"
	// CommandDriver runs commands that are set in each controller's own configuration, for PDUs and smart plugs.
	CommandDriver Driver = "command"
)

// Senses reports whether d can read a host's power state.
func (d Driver) Senses() bool { return d != NoDriver && d != WakeOnLAN }

// IsBMC reports whether d reaches a device by its URL. Package bmc knows which such drivers a build has.
func (d Driver) IsBMC() bool { return d.Senses() && d != CommandDriver }

// CheckRelease1 refuses a driver that release 1 did not have, in that release's words.
func (d Driver) CheckRelease1() error {
	if d.IsBMC() && d != Redfish && d != IPMI {
		return Invalid.Errorf("%q is not a driver; use redfish, ipmi, wol or command", d)
	}
	return nil
}

// PowerControl says how to reach a host's power switch. Its password is kept apart, sealed.
type PowerControl struct {
	Driver Driver `json:"driver,omitempty"`
	// URL is a BMC's address, or for CommandDriver the name of a set of commands.
	URL string `json:"url,omitempty"`
	// System pins one system of a chassis, or for CommandDriver one outlet.
	System      string `json:"system,omitempty"`
	Username    string `json:"username,omitempty"`
	Fingerprint string `json:"fingerprint,omitempty"`
	Cipher      int    `json:"cipher,omitempty"`
	// MAC overrides the address that the agent reports, for WakeOnLAN.
	MAC string `json:"mac,omitempty"`
	// Suspend has the agent suspend the host rather than shut it down, for WakeOnLAN.
	Suspend bool `json:"suspend,omitempty"`
	// Outlet is set if a BMC driver can only cut the power. It is stored, so that every controller decides alike
	// whichever drivers its build has.
	Outlet bool `json:"outlet,omitempty" since:"2,required"`
}

// IsOutlet reports whether the switch can only cut the power, and still reads as on after its host has halted.
func (c PowerControl) IsOutlet() bool { return c.Outlet || c.Driver == CommandDriver }

// SameDevice reports whether c and other name the same system of the same BMC, or the same outlet.
func (c PowerControl) SameDevice(other PowerControl) bool {
	return c.Driver == other.Driver && c.URL == other.URL && c.System == other.System
}

var macAddress = lazy.Regexp(`^[[:xdigit:]]{2}([:-][[:xdigit:]]{2}){5}$`)

// Validate reports why c cannot work. Apply calls it, so it cannot depend on the drivers in this build: it accepts any
// later driver whose name begins its URL's scheme. The controller checks that it has the driver before it proposes.
func (c PowerControl) Validate() error {
	scheme, _, hasScheme := strings.Cut(strings.ToLower(c.URL), "://")
	if err := c.Driver.CheckRelease1(); err != nil && (!hasScheme || !strings.HasPrefix(scheme, string(c.Driver))) {
		return err
	}
	if c.Driver.Senses() && c.URL == "" {
		return Invalid.Errorf("the %s driver needs an address", c.Driver)
	}
	if c.Outlet && !c.Driver.IsBMC() {
		return Invalid.Errorf("only a BMC driver can be marked as an outlet")
	}
	if strings.Contains(c.URL, "@") {
		return Invalid.Errorf("a BMC's address cannot hold a user name or password; give them separately")
	}
	if c.Suspend && c.Driver != WakeOnLAN {
		return Invalid.Errorf("only a host woken by Wake-on-LAN can be suspended")
	}
	if c.MAC != "" && !macAddress().MatchString(c.MAC) {
		return Invalid.Errorf("%q is not a MAC address", c.MAC)
	}
	return nil
}

// Readiness is what must hold before a host takes work. It is checked at boot and periodically, with deadlines.
type Readiness struct {
	// Mounts are folders that must be mount points and must answer.
	Mounts []string `json:"mounts,omitempty"`
	// Script is the path of a program on the host that must exit 0.
	Script string `json:"script,omitempty"`
}

// Desktop marks a host that is somebody's workplace.
type Desktop struct {
	// Hours are when it may take work or be woken. None means always.
	Hours Hours `json:"hours,omitempty"`
	// IdleAfter is how long after the last input its owner counts as away.
	IdleAfter Duration `json:"idle_after_s"`
}

// HostConfig is what an administrator sets for a host. An agent can change none of it.
type HostConfig struct {
	Control PowerControl `json:"control,omitzero"`
	// Sleep allows Hepor to switch the host off, once a wake test has passed.
	Sleep bool `json:"sleep"`
	// Model holds power figures that were typed in. Its zero fields are learnt or estimated.
	Model PowerModel `json:"model,omitzero"`
	// Labels are for the Constraint of a job.
	Labels []string `json:"labels,omitempty"`
	// Groups name the watt budgets that the host counts against, and its partitions.
	Groups    []string  `json:"groups,omitempty"`
	Readiness Readiness `json:"readiness,omitzero"`
	Desktop   *Desktop  `json:"desktop,omitempty"`
	// KeepAwake are hours in which the host does not sleep.
	KeepAwake Hours `json:"keep_awake,omitempty"`
	// Login trusts the host's agent to say which Unix user is asking for a token.
	Login bool `json:"login,omitempty"`
	// Ignore selects the workloads of others that neither keep the host awake nor bar exclusive jobs from it.
	Ignore WorkloadPatterns `json:"ignore,omitempty" since:"2,required"`
}

// Validate reports the first reason why c cannot be used.
func (c *HostConfig) Validate() error {
	if err := c.Control.Validate(); err != nil {
		return err
	}
	if c.Model.Watts != nil {
		if err := c.Model.Watts.Validate(); err != nil {
			return Invalid.Errorf("watts: %v", err)
		}
	}
	for _, watts := range []Watts{c.Model.OffWatts, c.Model.Boot.Watts, c.Model.Shutdown.Watts} {
		if err := watts.Validate(); err != nil {
			return Invalid.Errorf("off, boot or shutdown watts: %v", err)
		}
	}
	if c.Model.Boot.Time < 0 || c.Model.Shutdown.Time < 0 || c.Desktop != nil && c.Desktop.IdleAfter < 0 {
		return Invalid.Errorf("boot, shutdown and idle times cannot be negative")
	}
	if len(c.Labels) > maxLabels || slices.ContainsFunc(c.Labels, notALabel) {
		return Invalid.Errorf("labels: give up to %d, of letters, digits and the signs _ . = : + -", maxLabels)
	}
	if err := c.Ignore.Validate(); err != nil {
		return Invalid.Errorf("ignore: %v", err)
	}
	for _, mount := range c.Readiness.Mounts {
		if !strings.HasPrefix(mount, "/") {
			return Invalid.Errorf("the mount %q must start with /", mount)
		}
	}
	if script := c.Readiness.Script; script != "" && !strings.HasPrefix(script, "/") {
		return Invalid.Errorf("the health script %q must start with /", script)
	}
	return nil
}

// Heat is a thermal score: 0 is cool, and 1 is a sensor at its critical temperature.
type Heat float64

// Temperature is one sensor's reading. Critical is zero where the sensor gives none.
type Temperature struct {
	Name     string  `json:"name"`
	Reading  Celsius `json:"celsius"`
	Critical Celsius `json:"critical_celsius,omitempty"`
}
