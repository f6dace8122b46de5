package state

import (
	"slices"
	"strings"

	"github.com/heporcloud/hepor/protocol"
)

// BMCMismatch is the cause that goes with protocol.FaultBMC. Format1 stores no kinds, and knows that fault by
// these words.
const BMCMismatch = `its BMC reads off while its agent runs; check its address and system with "hepor bmc probe"`

// MarkFaulty stops Hepor from switching a host, until the fault clears or the host is resumed.
type MarkFaulty struct {
	Host  protocol.HostName  `json:"host"`
	Kind  protocol.FaultKind `json:"kind,omitempty" since:"2"`
	Cause string             `json:"cause"`
}

func (c *MarkFaulty) apply(s *State) *protocol.Error {
	host, err := s.changeHost(c.Host)
	if err != nil {
		return err
	}
	fault := protocol.Fault{Kind: c.Kind, Cause: c.Cause}
	if fault.Kind == "" {
		fault = format1Fault(c.Cause)
	}
	s.markFaulty(host, fault)
	return nil
}

// ActiveFaults returns the host's present faults, the oldest first, in any format.
func (h *Host) ActiveFaults() []protocol.Fault {
	if len(h.Faults) == 0 && h.Fault != "" {
		return []protocol.Fault{format1Fault(h.Fault)}
	}
	return h.Faults
}

// HasFault reports whether the host has a fault of this kind.
func (h *Host) HasFault(kind protocol.FaultKind) bool {
	return slices.ContainsFunc(h.ActiveFaults(), func(fault protocol.Fault) bool { return fault.Kind == kind })
}

// BMCVerified reports whether the host's BMC or outlet is known to be its own: a wake test has passed through it, or
// the host is emulated, and no reading has contradicted that since.
func (h *Host) BMCVerified() bool {
	return h.Config.Control.Driver.Senses() && /* rule:verified-bmc */ (h.Test.Passed || h.Facts.Emulated) &&
		/* rule:verified-bmc */ !h.BMCUnverified && !h.HasFault(protocol.FaultBMC)
}

// markFaulty adds a fault, in place of any earlier one of its kind.
func (s *State) markFaulty(host *Host, fault protocol.Fault) {
	if s.Format() == Format1 {
		host.Fault = fault.Cause
	} else {
		host.addFault(fault)
	}
	s.emitAlert(protocol.EventHostFaulty, host.Name, "%s is faulty: %s", host.Name, fault.Cause)
	s.failTest(host, fault.Cause)
}

func (h *Host) addFault(fault protocol.Fault) {
	h.setFaults(append(h.faultsExcept(fault.Kind), fault))
	if fault.Kind == protocol.FaultBMC {
		h.BMCUnverified, h.Test.Passed = true, false
	}
}

// clearSwitchingFaults clears the faults of waking and shutting down, for a boot or another try. A FaultBMC stays,
// since neither shows that the BMC is this host's.
func (s *State) clearSwitchingFaults(host *Host) {
	if s.Format() == Format1 {
		host.Fault = ""
		return
	}
	host.setFaults(host.faultsExcept(protocol.FaultWake, protocol.FaultShutdown, protocol.FaultOther))
}

// faultsExcept returns a new slice, since views of the host may share the stored one.
func (h *Host) faultsExcept(kinds ...protocol.FaultKind) (kept []protocol.Fault) {
	for _, fault := range h.Faults {
		if !slices.Contains(kinds, fault.Kind) {
			kept = append(kept, fault)
		}
	}
	return kept
}

func (h *Host) setFaults(faults []protocol.Fault) {
	causes := make([]string, len(faults))
	for i, fault := range faults {
		causes[i] = fault.Cause
	}
	h.Faults, h.Fault = faults, strings.Join(causes, "; and ")
}

// resetPowerControl discards what depended on the host's former BMC or outlet: learnt watts, verification and fault.
func (h *Host) resetPowerControl() {
	if h.Config.Control.Driver.Senses() {
		h.Learnt = protocol.PowerModel{}
	}
	h.BMCUnverified = true
	h.setFaults(h.faultsExcept(protocol.FaultBMC))
}

// format1Fault gives a fault of Format1 its kind. That format stores only the sentences of release 1, which are fixed,
// so this is the one place where a cause is compared.
func format1Fault(cause string) protocol.Fault {
	begins := func(starts ...string) bool {
		return slices.ContainsFunc(starts, func(start string) bool { return strings.HasPrefix(cause, start) })
	}
	kind := protocol.FaultOther
	switch {
	case cause == BMCMismatch:
		kind = protocol.FaultBMC
	case begins("it could not be forced off", "it was not shut down", "it did not shut down"):
		kind = protocol.FaultShutdown
	case begins("its agent did not come up"), strings.Contains(cause, " requests to switch it on had no effect"):
		kind = protocol.FaultWake
	}
	return protocol.Fault{Kind: kind, Cause: cause}
}

func (s *State) migrateFaults() {
	for _, host := range s.Hosts {
		if host.Fault != "" && len(host.Faults) == 0 {
			host.addFault(format1Fault(host.Fault))
		}
	}
}
