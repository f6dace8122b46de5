package bmcsim

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/heporcloud/hepor/protocol"
)

// Fault is a way in which real BMCs misbehave.
type Fault string

// The faults. Description says what each does.
const (
	Hang           Fault = "hang"
	Unauthorized   Fault = "unauthorized"
	Unavailable    Fault = "unavailable"
	RefusePassword Fault = "refuse-password"
	Reorder        Fault = "reorder"
	Conflict       Fault = "conflict"
	IgnoreOn       Fault = "ignore-on"
	IgnoreShutdown Fault = "ignore-shutdown"
	NoGraceful     Fault = "no-graceful"
	NullWatts      Fault = "null-watts"
	Lie            Fault = "lie"
)

var faults = map[Fault]struct {
	// wholeBMC is set for a fault that affects all of a BMC's systems at once.
	wholeBMC    bool
	description string
}{
	Hang:           {true, "answers nothing, so that requests time out"},
	Unauthorized:   {true, "forgets each session at its next use: Redfish answers 401, IPMI nothing"},
	Unavailable:    {true, "is overloaded: Redfish answers 503, IPMI \"node busy\""},
	RefusePassword: {true, "ends its sessions and refuses the right password"},
	Reorder:        {true, "lists a GPU board first, and its systems in a new order each time (Redfish only)"},
	Conflict:       {false, "rejects a request for the state that the host is in: Redfish answers 409"},
	IgnoreOn:       {false, "accepts \"on\" and does nothing"},
	IgnoreShutdown: {false, "accepts a graceful shutdown and does nothing, as with a hung host"},
	NoGraceful:     {false, "offers no graceful shutdown"},
	NullWatts:      {false, "has no reading of watts"},
	Lie:            {false, "reports off for a host that has power, and on for one that is off"},
}

// Faults returns all faults, sorted.
func Faults() []Fault { return slices.Sorted(maps.Keys(faults)) }

// Description completes the sentence "The BMC ...".
func (f Fault) Description() string { return faults[f].description }

// WholeBMC reports whether f affects all of a BMC's systems at once.
func (f Fault) WholeBMC() bool { return faults[f].wholeBMC }

// Validate reports whether f is one of Faults.
func (f Fault) Validate() error {
	if _, known := faults[f]; known {
		return nil
	}
	var names []string
	for _, fault := range Faults() {
		names = append(names, string(fault))
	}
	return fmt.Errorf("%q is not a fault; choose one of %s", f, strings.Join(names, ", "))
}

// faultSet holds the faults that are active.
type faultSet struct {
	mu     sync.Mutex
	active map[Fault]bool
}

func (s *faultSet) set(fault Fault, active bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.active == nil {
		s.active = map[Fault]bool{}
	}
	s.active[fault] = active
}

func (s *faultSet) has(fault Fault) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.active[fault]
}

// bmcState is what the BMCs of both protocols have in common: their systems, as their faults make them appear.
type bmcState struct {
	account Account
	systems []*system
	faults  faultSet
}

func newBMCState(account Account, systems []System) *bmcState {
	b := &bmcState{account: account}
	for _, s := range systems {
		b.systems = append(b.systems, &system{System: s})
	}
	return b
}

// SetFault sets or clears a fault of the system with the given ID, or of all systems if that is empty. Some faults
// affect the whole BMC whichever system is named.
func (b *bmcState) SetFault(id string, fault Fault, active bool) error {
	if err := fault.Validate(); err != nil {
		return err
	}
	if id != "" && b.system(id) == nil {
		return fmt.Errorf("the BMC has no system %q", id)
	}
	if faults[fault].wholeBMC {
		b.faults.set(fault, active)
		return nil
	}
	for _, s := range b.systems {
		if id == "" || id == s.ID {
			s.faults.set(fault, active)
		}
	}
	return nil
}

func (b *bmcState) system(id string) *system {
	for _, s := range b.systems {
		if s.ID == id {
			return s
		}
	}
	return nil
}

type system struct {
	System
	faults faultSet
}

// power returns the state that the BMC reports.
func (s *system) power() protocol.Power {
	switch power := s.Machine.Status().Power; {
	case !s.faults.has(Lie):
		return power
	case power == protocol.PowerOff:
		return protocol.PowerOn
	default:
		return protocol.PowerOff
	}
}

// reset is a Redfish ResetType. IPMI's chassis controls map to the same three.
type reset string

const (
	resetOn       reset = "On"
	resetGraceful reset = "GracefulShutdown"
	resetForceOff reset = "ForceOff"
)

func (s *system) resets() []reset {
	if s.faults.has(NoGraceful) {
		return []reset{resetOn, resetForceOff}
	}
	return []reset{resetOn, resetGraceful, resetForceOff}
}

// outcome is a BMC's answer to a reset.
type outcome int

const (
	accepted outcome = iota
	notOffered
	alreadyThere
)

func (s *system) apply(r reset) outcome {
	isOff := s.Machine.Status().Power == protocol.PowerOff
	switch {
	case !slices.Contains(s.resets(), r):
		return notOffered
	case s.faults.has(Conflict) && isOff == (r != resetOn):
		return alreadyThere
	case r == resetOn && !s.faults.has(IgnoreOn):
		s.Machine.On()
	case r == resetGraceful && !s.faults.has(IgnoreShutdown):
		s.Machine.Shutdown()
	case r == resetForceOff:
		s.Machine.ForceOff()
	}
	return accepted
}
