// Package fleet reads and writes fleet files, which describe the hosts of a replay or of an emulated cluster.
// It runs nothing.
package fleet

import (
	"fmt"
	"slices"
	"strings"

	"github.com/heporcloud/hepor/protocol"
)

// MaxHosts bounds a fleet after scaling.
const MaxHosts = 1_000_000

// Fleet is a list of hardware models, each with a number of hosts.
type Fleet struct {
	// ReferenceMHz is the clock at which a trace's runtimes count as measured. It is zero if the file gives none.
	ReferenceMHz protocol.MHz
	Models       []Model
}

// Model is one entry of a fleet file, with the file's defaults filled in.
type Model struct {
	Name     string
	Count    int
	Arch     protocol.Arch
	MHz      protocol.MHz
	Capacity protocol.Resources
	Power    protocol.PowerModel
	StartOff bool
	// MigrationRate is the memory that a migration copies in a second. It is zero if the file gives none.
	MigrationRate protocol.Bytes
	Groups        []string
	Labels        []string
	BMC           BMC
	// GPUWatts is what each GPU adds to the curve while a task has it.
	GPUModel string
	GPUWatts protocol.Watts
}

// Host is one machine of a fleet. Hosts of one model share their curve and groups, which must not be changed.
type Host struct {
	Name          protocol.HostName
	Facts         protocol.HostFacts
	Power         protocol.PowerModel
	StartOff      bool
	MigrationRate protocol.Bytes
	Groups        []string
	Labels        []string
	BMC           BMC
	GPUWatts      protocol.Watts
}

// BMC is how an emulated host is switched.
type BMC string

// The kinds of BMC.
const (
	// Redfish gives each host a Redfish service of its own, as in a rack server.
	Redfish BMC = "redfish"
	// Chassis puts the hosts of a model behind one Redfish service, as systems of a microserver chassis.
	Chassis BMC = "chassis"
	IPMI    BMC = "ipmi"
	// WakeOnLAN is a host without a BMC that its agent shuts down and a magic packet wakes.
	WakeOnLAN BMC = "wol"
	// None is a host that cannot be woken, and so stays on.
	None BMC = "none"
)

// UnmarshalText reads a kind in any letter case.
func (b *BMC) UnmarshalText(text []byte) error {
	kind := BMC(strings.ToLower(strings.TrimSpace(string(text))))
	if !slices.Contains([]BMC{Redfish, Chassis, IPMI, WakeOnLAN, None}, kind) {
		return fmt.Errorf("%q is not a kind of BMC; write redfish, chassis, ipmi, wol or none", text)
	}
	*b = kind
	return nil
}

// Hosts lists the hosts in the fleet's order, with every count multiplied by scale. They are named NAME-1, NAME-2, ...
// It refuses a model that a fleet file could not hold.
func (f *Fleet) Hosts(scale int) ([]Host, error) {
	if scale < 1 || scale > MaxHosts {
		return nil, fmt.Errorf("the scale %d is not between 1 and %d", scale, MaxHosts)
	}
	total := 0
	for _, model := range f.Models {
		if model.Count < 0 || model.Count > (MaxHosts-total)/scale {
			return nil, fmt.Errorf("at scale %d the fleet has more than the limit of %d hosts", scale, MaxHosts)
		}
		if err := model.validate(); err != nil {
			return nil, fmt.Errorf("the fleet's model %q: %w", model.Name, err)
		}
		total += model.Count * scale
	}
	hosts := make([]Host, 0, total)
	for i := range f.Models {
		for number := range f.Models[i].Count * scale {
			hosts = append(hosts, f.Models[i].host(number+1))
		}
	}
	return hosts, nil
}

func (m *Model) host(number int) Host {
	return Host{
		Name: protocol.HostName(fmt.Sprintf("%s-%d", m.Name, number)),
		Facts: protocol.HostFacts{
			Arch: m.Arch, Model: m.Name, MHz: m.MHz, Capacity: m.Capacity, GPUModel: m.GPUModel, Emulated: true,
		},
		Labels:        m.Labels,
		GPUWatts:      m.GPUWatts,
		Power:         m.Power,
		StartOff:      m.StartOff,
		MigrationRate: m.MigrationRate,
		Groups:        m.Groups,
		BMC:           m.BMC,
	}
}
