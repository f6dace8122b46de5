package state

import (
	"cmp"
	"slices"
	"time"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// Host is a machine as the cluster knows it.
type Host struct {
	Name   protocol.HostName   `json:"name"`
	Config protocol.HostConfig `json:"config"`
	// SealedPassword is the BMC's password, which only a controller's key opens.
	SealedPassword []byte `json:"sealed_password,omitempty"`
	// Identity is nil until an agent has joined under this name.
	Identity *Identity `json:"identity,omitempty"`
	// Facts are zero until the agent has reported.
	Facts protocol.HostFacts `json:"facts,omitzero"`
	// Learnt holds the power figures that have been observed. Its zero fields are unknown.
	Learnt protocol.PowerModel `json:"learnt,omitzero"`

	Power protocol.Power `json:"power"`
	// Inferred marks an off that no BMC has confirmed.
	Inferred bool `json:"inferred,omitempty"`
	// Since is when Power last changed.
	Since Moment          `json:"since"`
	Boot  protocol.BootID `json:"boot,omitempty"`
	// BootSerial is that of the first report of Boot. Older reports come from earlier boots.
	BootSerial wire.Serial `json:"boot_serial,omitzero"`
	// Wakes are the times of the wakes in the 24 hours up to the last one.
	Wakes []Time `json:"wakes,omitempty"`
	// IdleSince is when the host last booted, or an attempt on it last ended.
	IdleSince Time `json:"idle_since"`

	Intent *Intent `json:"intent,omitempty"`
	Hold   *Hold   `json:"hold,omitempty"`
	// PendingShutdown is when the last request to switch it off was decided, if that sleep ended without the host being
	// off. The BMC may still carry the request out.
	PendingShutdown Time `json:"unheeded,omitempty"`
	// Drain, if set, says why the host gets no new work.
	Drain string `json:"drain,omitempty"`
	// Fault, if set, says why Hepor no longer switches the host. From Format2 on it joins the causes of Faults, which
	// has at most one of each kind.
	Fault  string           `json:"fault,omitempty"`
	Faults []protocol.Fault `json:"faults,omitempty" since:"2"`
	Test   WakeTest         `json:"test,omitzero"`
	// BMCUnverified is set when the BMC is replaced or reports what cannot be true, until a wake test passes.
	BMCUnverified bool `json:"bmc_doubted,omitempty" since:"2"`
	// Capped and Orphaned are as in SetCapped and SetOrphaned.
	Capped   bool               `json:"capped,omitempty" since:"2"`
	Orphaned protocol.Resources `json:"orphaned,omitzero" since:"2"`
	// AdvisedOff is set while Hepor, in advise mode, would have the host asleep.
	AdvisedOff bool `json:"advised_off,omitempty"`

	Energy HostEnergy `json:"energy"`

	grants
	model   protocol.PowerModel
	booked  Calendar
	touched uint64
}

// Identity ties a host's name to one key on one machine.
type Identity struct {
	// Key is the SHA-256 of the agent's public key, in hex.
	Key     string             `json:"key"`
	Machine protocol.MachineID `json:"machine"`
}

// Clock returns the frequency at which h runs now. Runtimes, CPU demand and load scale by it. Facts.Model and Facts.MHz
// are the hardware's name and rated frequency, by which hosts are grouped and what was learnt of them is kept. Nothing
// changes a host's frequency yet, so the two are equal.
func (h *Host) Clock() protocol.MHz { return h.Facts.MHz }

// Free returns the capacity that no attempt holds.
func (h *Host) Free() protocol.Resources {
	return /* rule:capacity */ h.Facts.Capacity.Minus(h.reserved)
}

// Suits reports whether h is of a kind that the job may run on.
func (h *Host) Suits(spec *protocol.JobSpec) bool {
	return slices.Contains(spec.Arch, h.Facts.Arch) && slices.ContainsFunc(spec.Platforms, h.Facts.Platforms.Has) &&
		(len(spec.Hosts) == 0 || slices.Contains(spec.Hosts, h.Name)) && !slices.Contains(spec.Excluded(), h.Name) &&
		(spec.Constraint == "" && len(spec.Partition) == 0 && spec.GPUType == "" || h.meets(spec))
}

// PortTaken reports whether an attempt on h forwards a port of the host that the job needs.
func (h *Host) PortTaken(spec *protocol.JobSpec) bool {
	for _, port := range spec.Ports {
		same := func(other protocol.Port) bool { return other.Host == port.Host }
		if slices.ContainsFunc(h.attempts, func(a *Attempt) bool { return slices.ContainsFunc(a.job.Spec.Ports, same) }) {
			return true
		}
	}
	return false
}

// Room returns what a host may still promise. Its cores may be oversubscribed, and its memory never.
func (s *State) Room(h *Host) protocol.Resources {
	room := h.Free()
	room.CPU += h.Facts.Capacity.CPU * protocol.CPU(s.Settings.Oversubscribe-1)
	return room
}

// Model returns the best power figures there are for h: configured, else learnt, else guessed from its size.
func (h *Host) Model() *protocol.PowerModel { return &h.model }

// PlaceOf returns the key under which runtime.Speeds knows a host model and a platform.
func PlaceOf(model string, platform protocol.Platform) string { return model + "/" + string(platform) }

// deriveModel computes what Model returns. Call it after a change of Config, Facts or Learnt.
func (h *Host) deriveModel() {
	typed, learnt := &h.Config.Model, &h.Learnt
	if typed.Watts != nil && h.Facts.Emulated {
		h.model = *typed // a fleet file's zeros are meant
		return
	}
	guess := guessModel(&h.Facts)
	curve := guess.Watts
	for _, better := range []protocol.Curve{learnt.Watts, typed.Watts} {
		if better != nil {
			curve = better
		}
	}
	h.model = protocol.PowerModel{
		Watts:    curve,
		OffWatts: cmp.Or(typed.OffWatts, learnt.OffWatts, guess.OffWatts),
		Boot: protocol.Transition{
			Time:  cmp.Or(typed.Boot.Time, learnt.Boot.Time, guess.Boot.Time),
			Watts: cmp.Or(typed.Boot.Watts, learnt.Boot.Watts, curve[len(curve)/3]),
		},
		Shutdown: protocol.Transition{
			Time:  cmp.Or(typed.Shutdown.Time, learnt.Shutdown.Time, guess.Shutdown.Time),
			Watts: cmp.Or(typed.Shutdown.Watts, learnt.Shutdown.Watts, curve.Idle()),
		},
	}
}

// guessModel gives round figures for a typical machine of this size, until something better is known.
func guessModel(facts *protocol.HostFacts) protocol.PowerModel {
	cores := int64(facts.Capacity.CPU / protocol.Core)
	off, idle, dynamic, boot := int64(8), 40+2*cores, 20+6*cores, 150*time.Second
	if facts.Arch == protocol.ARM64 {
		off, idle, dynamic, boot = 1, 2+cores, 2*cores, time.Minute
	}
	return protocol.PowerModel{
		Watts:    protocol.Curve{protocol.Watts(idle), protocol.Watts(idle + dynamic)},
		OffWatts: protocol.Watts(off),
		Boot:     protocol.Transition{Time: protocol.Duration(boot)},
		Shutdown: protocol.Transition{Time: protocol.Duration(20 * time.Second)},
	}
}
