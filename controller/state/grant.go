package state

import (
	"cmp"
	"slices"

	"github.com/heporcloud/hepor/protocol"
)

// grants is what the live attempts on one host hold of it. It is derived from the attempts, and not stored.
//
// Cores, memory and devices are granted in one step, and taken back in one. Of devices an attempt gets particular ones,
// which choose picks. Of cores and memory it gets an amount; particular cores would be one more set in protocol.Grant.
type grants struct {
	// attempts are sorted by ID.
	attempts []*Attempt
	reserved protocol.Resources
	// unsized counts the attempts of placeholders whose needs are unknown.
	unsized int
}

// grant puts a new attempt on h: it gets what it has Reserved, and runs at h's present clock. Placements and migrations
// both come through here. The caller has checked that there is room.
func (h *Host) grant(attempt *Attempt) {
	attempt.Host, attempt.MHz, attempt.Devices = h.Name, h.Clock(), h.choose(attempt.Reserved)
	h.hold(attempt)
}

// Attempts returns the live attempts on the host, by rising ID.
func (g *grants) Attempts() []*Attempt { return g.attempts }

// Attempt returns the live attempt on the host with this ID, or nil.
func (g *grants) Attempt(id protocol.AttemptID) *Attempt {
	at, found := slices.BinarySearchFunc(g.attempts, id, func(a *Attempt, id protocol.AttemptID) int {
		return cmp.Compare(a.ID, id)
	})
	if !found {
		return nil
	}
	return g.attempts[at]
}

// Reserved returns the sum of what the live attempts on the host hold.
func (g *grants) Reserved() protocol.Resources { return g.reserved }

// Exclusive reports whether a job has the host to itself.
func (g *grants) Exclusive() bool {
	return g.unsized > 0 || len(g.attempts) > 0 && g.attempts[0].job.Spec.Exclusive
}

// choose picks the particular units for a reservation: the lowest that no attempt has.
func (g *grants) choose(reserved protocol.Resources) protocol.Grant {
	if reserved.GPUs+reserved.FPGAs == 0 {
		return protocol.Grant{}
	}
	var taken protocol.Grant
	/* rule:devices-taken */
	for _, attempt := range g.attempts {
		taken.GPUs, taken.FPGAs = taken.GPUs|attempt.Devices.GPUs, taken.FPGAs|attempt.Devices.FPGAs
	}
	return protocol.Grant{GPUs: lowest(^taken.GPUs, reserved.GPUs), FPGAs: lowest(^taken.FPGAs, reserved.FPGAs)}
}

// lowest returns the count lowest members of a set.
func lowest(free protocol.DeviceSet, count protocol.Devices) (chosen protocol.DeviceSet) {
	for range count {
		chosen, free = chosen|free&-free, free&(free-1)
	}
	return chosen
}

// hold counts an attempt that has its grant already. Unless its ID is the highest, call sortAttempts afterwards.
func (g *grants) hold(attempt *Attempt) {
	g.attempts = append(g.attempts, attempt)
	g.reserved = g.reserved.Plus(attempt.Reserved)
	if attempt.job.unsized() {
		g.unsized++
	}
}

func (g *grants) sortAttempts() {
	slices.SortFunc(g.attempts, func(a, b *Attempt) int { return cmp.Compare(a.ID, b.ID) })
}

// grow adds cores and memory to a live attempt's reservation.
func (g *grants) grow(attempt *Attempt, by protocol.Resources) {
	attempt.Reserved, g.reserved = attempt.Reserved.Plus(by), g.reserved.Plus(by)
}

// release takes back all that an attempt holds.
func (g *grants) release(attempt *Attempt) {
	at := slices.Index(g.attempts, attempt)
	g.attempts = slices.Delete(g.attempts, at, at+1)
	g.reserved = g.reserved.Minus(attempt.Reserved)
	if attempt.job.unsized() {
		g.unsized--
	}
}

// KeptPerGPU returns the cores that are kept free on h for each GPU that no task has.
func (s *State) KeptPerGPU(h *Host) protocol.CPU {
	capacity := h.Facts.Capacity
	if capacity.GPUs == 0 {
		return 0
	}
	return min(s.Settings.CoresPerGPU, capacity.CPU/2/protocol.CPU(capacity.GPUs))
}
