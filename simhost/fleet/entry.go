package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/heporcloud/hepor/protocol"
)

const (
	maxMHz protocol.MHz = 100_000
	// maxNameBytes leaves room in a host's name for the largest number.
	maxNameBytes = 55
)

// file is a fleet file as it is written.
type file struct {
	ReferenceMHz protocol.MHz `yaml:"reference_mhz,omitempty"`
	Defaults     entry        `yaml:"defaults,omitempty"`
	Hosts        []entry      `yaml:"hosts"`
}

// entry is a model as it is written. Fields for which zero is a value are pointers, so that it overrides a default.
type entry struct {
	Name          string            `yaml:"name,omitempty"`
	Count         *int              `yaml:"count,omitempty"`
	Arch          protocol.Arch     `yaml:"arch,omitempty"`
	Cores         *protocol.CPU     `yaml:"cores,omitempty"`
	MHz           *protocol.MHz     `yaml:"mhz,omitempty"`
	Memory        *protocol.Bytes   `yaml:"memory,omitempty"`
	GPUs          *protocol.Devices `yaml:"gpus,omitempty"`
	GPUModel      string            `yaml:"gpu_model,omitempty"`
	GPUWatts      *protocol.Watts   `yaml:"gpu_watts,omitempty"`
	FPGAs         *protocol.Devices `yaml:"fpgas,omitempty"`
	Watts         protocol.Curve    `yaml:"watts,omitempty,flow"`
	OffWatts      *protocol.Watts   `yaml:"off_watts,omitempty"`
	Boot          transition        `yaml:"boot,omitempty,flow"`
	Shutdown      transition        `yaml:"shutdown,omitempty,flow"`
	Start         start             `yaml:"start,omitempty"`
	MigrationRate *protocol.Bytes   `yaml:"migration_rate,omitempty"`
	Groups        []string          `yaml:"groups,omitempty,flow"`
	Labels        []string          `yaml:"labels,omitempty,flow"`
	BMC           BMC               `yaml:"bmc,omitempty"`
}

type transition struct {
	Time  *protocol.Duration `yaml:"time,omitempty"`
	Watts *protocol.Watts    `yaml:"watts,omitempty"`
}

// start is the power state in which a host begins.
type start protocol.Power

// UnmarshalText also takes true and false, into which tools that follow YAML 1.1 turn a bare on and off.
func (s *start) UnmarshalText(text []byte) error {
	switch strings.ToLower(strings.TrimSpace(string(text))) {
	case "on", "true":
		*s = start(protocol.PowerOn)
	case "off", "false":
		*s = start(protocol.PowerOff)
	default:
		return fmt.Errorf("%q is not a state to start in; write on or off", text)
	}
	return nil
}

// first returns the first of values that is set, or zero.
func first[T any](values ...*T) T { return *cmp.Or(cmp.Or(values...), new(T)) }

func (t transition) resolve(defaults transition) protocol.Transition {
	return protocol.Transition{Time: first(t.Time, defaults.Time), Watts: first(t.Watts, defaults.Watts)}
}

// resolve returns e with each field that it leaves out taken from defaults.
func (e entry) resolve(defaults *entry) Model {
	if e.Watts == nil {
		e.Watts = defaults.Watts
	}
	if e.Groups == nil {
		e.Groups = defaults.Groups
	}
	if e.Labels == nil {
		e.Labels = defaults.Labels
	}
	return Model{
		Name:  strings.ToLower(strings.TrimSpace(e.Name)),
		Count: first(e.Count, defaults.Count, new(1)),
		Arch:  cmp.Or(e.Arch, defaults.Arch, protocol.AMD64),
		MHz:   first(e.MHz, defaults.MHz),
		Capacity: protocol.Resources{
			CPU: first(e.Cores, defaults.Cores), Memory: first(e.Memory, defaults.Memory),
			GPUs: first(e.GPUs, defaults.GPUs), FPGAs: first(e.FPGAs, defaults.FPGAs),
		},
		GPUModel: cmp.Or(e.GPUModel, defaults.GPUModel),
		GPUWatts: first(e.GPUWatts, defaults.GPUWatts),
		Labels:   e.Labels,
		Power: protocol.PowerModel{
			Watts:    e.Watts,
			OffWatts: first(e.OffWatts, defaults.OffWatts),
			Boot:     e.Boot.resolve(defaults.Boot),
			Shutdown: e.Shutdown.resolve(defaults.Shutdown),
		},
		StartOff:      cmp.Or(e.Start, defaults.Start) == start(protocol.PowerOff),
		MigrationRate: first(e.MigrationRate, defaults.MigrationRate),
		Groups:        e.Groups,
		BMC:           cmp.Or(e.BMC, defaults.BMC, Redfish),
	}
}

// entry is the inverse of resolve.
func (m *Model) entry() entry {
	e := entry{
		Name: m.Name, Count: &m.Count, Arch: m.Arch, Cores: &m.Capacity.CPU, MHz: &m.MHz, Memory: &m.Capacity.Memory,
		Watts: m.Power.Watts, OffWatts: &m.Power.OffWatts, Groups: m.Groups, BMC: m.BMC,
		Boot:     transition{&m.Power.Boot.Time, &m.Power.Boot.Watts},
		Shutdown: transition{&m.Power.Shutdown.Time, &m.Power.Shutdown.Watts},
	}
	e.Labels = m.Labels
	if m.Capacity.GPUs > 0 {
		e.GPUs, e.GPUModel, e.GPUWatts = &m.Capacity.GPUs, m.GPUModel, &m.GPUWatts
	}
	if m.Capacity.FPGAs > 0 {
		e.FPGAs = &m.Capacity.FPGAs
	}
	if m.StartOff {
		e.Start = start(protocol.PowerOff)
	}
	if m.MigrationRate != 0 {
		e.MigrationRate = &m.MigrationRate
	}
	return e
}

func (m *Model) validate() error {
	switch {
	case m.Name == "":
		return errors.New("name: is missing")
	case len(m.Name) > maxNameBytes || protocol.HostName(m.Name).Validate() != nil:
		return fmt.Errorf("name: %q cannot start a host's name; use up to %d letters, digits, - and _",
			m.Name, maxNameBytes)
	case m.Count < 0 || m.Count > MaxHosts:
		return fmt.Errorf("count: %d is not between 0 and the limit of %d", m.Count, MaxHosts)
	case m.Capacity.CPU <= 0:
		return fmt.Errorf("cores: %s needs a number of cores, such as 16", m.Name)
	case m.MHz < 1 || m.MHz > maxMHz:
		return fmt.Errorf("mhz: %s needs a clock between 1 and %d, such as 2400", m.Name, maxMHz)
	case m.Capacity.Memory <= 0:
		return fmt.Errorf("memory: %s needs a size, such as 64GiB", m.Name)
	case min(m.Capacity.GPUs, m.Capacity.FPGAs) < 0 || max(m.Capacity.GPUs, m.Capacity.FPGAs) > protocol.MaxDevices:
		return fmt.Errorf("gpus and fpgas: %s can have from 0 to %d of each", m.Name, protocol.MaxDevices)
	case m.GPUWatts.Validate() != nil:
		return fmt.Errorf("gpu_watts: %w", m.GPUWatts.Validate())
	}
	if err := m.Power.Watts.Validate(); err != nil {
		return fmt.Errorf("watts: %w", err)
	}
	config := protocol.HostConfig{Model: m.Power, Groups: m.Groups, Labels: m.Labels}
	return config.Validate()
}
