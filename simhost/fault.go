package simhost

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/internal/bmcsim"
	"github.com/heporcloud/hepor/simhost/internal/machine"
)

// bmcPrefix starts the name of each fault of a BMC.
const bmcPrefix = "bmc-"

// Fault is something that can be made to go wrong.
type Fault struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// Once marks an event, which leaves nothing to clear.
	Once bool `json:"once"`
}

// Faults lists the faults of hosts, and then those of BMCs.
func Faults() []Fault {
	var all []Fault
	for _, fault := range machine.Faults() {
		all = append(all, Fault{string(fault), "the host " + fault.Description(), fault.Once()})
	}
	for _, fault := range bmcsim.Faults() {
		all = append(all, Fault{bmcPrefix + string(fault), "the BMC " + fault.Description(), false})
	}
	return all
}

// Change injects or clears a fault.
type Change struct {
	// Fault is a name from Faults. With Clear it may be empty, for all.
	Fault string `json:"fault,omitempty"`
	// Amount is a time for slow-boot, or a number of cores for foreign-load.
	Amount string `json:"amount,omitempty"`
	Clear  bool   `json:"clear,omitempty"`
	// Hosts is empty for all hosts that can have the fault.
	Hosts []protocol.HostName `json:"hosts,omitempty"`
}

// HostStatus is the truth about an emulated host, whatever its BMC reports.
type HostStatus struct {
	Name  protocol.HostName `json:"name"`
	Power protocol.Power    `json:"power"`
	Watts protocol.Watts    `json:"watts"`
	// BMC is a URL, or empty.
	BMC    string   `json:"bmc,omitempty"`
	Faults []string `json:"faults"`
}

// apply makes all of a change, or if any part of it is wrong, none.
func (s *Site) apply(change Change) error {
	name := strings.ReplaceAll(strings.ToLower(change.Fault), "_", "-")
	known := slices.ContainsFunc(Faults(), func(f Fault) bool { return f.Name == name })
	if !known && (name != "" || !change.Clear) {
		return fmt.Errorf(`%q is not a fault; "hepor simhost fault kinds" lists them`, change.Fault)
	}
	amount, err := machine.Fault(name).ParseAmount(change.Amount)
	if err != nil {
		return err
	}
	hosts, err := s.choose(change.Hosts, strings.HasPrefix(name, bmcPrefix))
	if err != nil {
		return err
	}
	s.faultsMu.Lock()
	defer s.faultsMu.Unlock()
	// Mains power fails at the BMCs first, so that a controller does not see the hosts go off one by one.
	if name == string(machine.PowerLoss) && !change.Clear {
		if err := s.updateMains(hosts); err != nil {
			return err
		}
	}
	for _, h := range hosts {
		names := []string{name}
		if name == "" {
			names = h.faults()
		}
		for _, name := range names {
			if err := h.setFault(name, amount, !change.Clear); err != nil {
				return err
			}
		}
	}
	return s.updateMains(nil)
}

func (s *Site) choose(names []protocol.HostName, needBMC bool) ([]*host, error) {
	if len(names) == 0 {
		return slices.DeleteFunc(slices.Clone(s.hosts), func(h *host) bool { return needBMC && h.bmc == nil }), nil
	}
	var hosts []*host
	for _, name := range names {
		switch h := s.host(name); {
		case h == nil:
			return nil, fmt.Errorf(`%s holds no host %q; "hepor simhost fault list" names them`, s.config.Dir, name)
		case needBMC && h.bmc == nil:
			return nil, fmt.Errorf("%s has no BMC", name)
		default:
			hosts = append(hosts, h)
		}
	}
	return hosts, nil
}

func (h *host) setFault(name string, amount machine.Amount, active bool) error {
	name, ofBMC := strings.CutPrefix(name, bmcPrefix)
	switch {
	case ofBMC:
		return h.setBMCFault(bmcsim.Fault(name), active)
	case active:
		h.machine.Inject(machine.Fault(name), amount)
	default:
		h.machine.Clear(machine.Fault(name))
	}
	return nil
}

func (h *host) setBMCFault(fault bmcsim.Fault, active bool) error {
	for _, other := range h.bmc.hosts {
		switch {
		case other != h && !fault.WholeBMC():
		case active:
			h.bmc.faults[other.Name][fault] = true
		default:
			delete(h.bmc.faults[other.Name], fault)
		}
	}
	return h.bmc.setFault(string(h.Name), fault, active)
}

// updateMains makes each BMC hang whose hosts have all lost mains power, or are in losing, and lets the others answer.
func (s *Site) updateMains(losing []*host) error {
	hasMains := func(h *host) bool {
		return !slices.Contains(losing, h) && !slices.Contains(h.machine.Active(), machine.PowerLoss)
	}
	for _, h := range s.hosts {
		if h.bmc == nil {
			continue
		}
		silent := h.bmc.faults[h.Name][bmcsim.Hang] || !slices.ContainsFunc(h.bmc.hosts, hasMains)
		if err := h.bmc.setFault(string(h.Name), bmcsim.Hang, silent); err != nil {
			return err
		}
	}
	return nil
}

func (h *host) faults() []string {
	names := []string{}
	for _, fault := range h.machine.Active() {
		names = append(names, string(fault))
	}
	if h.bmc != nil {
		for _, fault := range slices.Sorted(maps.Keys(h.bmc.faults[h.Name])) {
			names = append(names, bmcPrefix+string(fault))
		}
	}
	return names
}

func (s *Site) status() []HostStatus {
	s.faultsMu.Lock()
	defer s.faultsMu.Unlock()
	all := make([]HostStatus, len(s.hosts))
	for i, h := range s.hosts {
		sensed := h.machine.Status()
		all[i] = HostStatus{Name: h.Name, Power: sensed.Power, Watts: sensed.Watts, BMC: h.control.URL, Faults: h.faults()}
	}
	return all
}
