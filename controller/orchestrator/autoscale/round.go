// Package autoscale decides how many replicas a service has, and on which hosts: the workload management of Schlitt
// et al. 2018, section 4.
//
// It works on plain values and knows no cluster. A Gauge turns a service's load into a CapacityNeed, and Plan answers a
// Round with the replicas to add and to remove. Plan remembers nothing, so a new leader needs no handover.
package autoscale

import (
	"slices"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// Load is in a service's own unit: cores, or that of its metric.
type Load float64

// Host is a host that has replicas of the service, or could be given some.
type Host struct {
	Name protocol.HostName
	// Kind is the same for hosts of the same hardware.
	Kind  string
	Model *protocol.PowerModel
	// Capacity is the load that one replica carries here when it is fully busy, and Share the part of the host that it
	// then uses. Other is the part that other work uses.
	Capacity     Load
	Share, Other float64
	// Asleep hosts must boot first. Needed ones draw their idle watts with or without the service.
	Asleep, Needed bool
	Heat           protocol.Heat
	// Slots is how many more replicas it could take, and Delay how long one would take to serve.
	Slots int
	Delay time.Duration
}

// Replica is a replica that runs, or that has been decided on.
type Replica struct {
	Task int
	Host *Host
	// Delay is how long it is expected to take to serve. It is zero for one that does.
	Delay time.Duration
}

// Round is one service at one moment.
type Round struct {
	CapacityNeed
	Min, Max int
	// Target is the share of its capacity that the service should use.
	Target  float64
	MaxHeat protocol.Heat

	Replicas []Replica
	// Hosts are those with Slots, in the order that breaks ties.
	Hosts []*Host
	// Swap allows changing hosts to save energy.
	Swap bool
	// Busy says that replicas are being replaced or are not yet measured, so that none may be removed.
	// Stalled says that the replicas that do not serve are overdue.
	Busy, Stalled bool
}

// Decision is what to do now. What can wait is left to a later round.
type Decision struct {
	Add    []Addition
	Remove []Removal
	// Unmet says why a surge cannot be given the capacity that it needs, or is empty.
	Unmet string
}

// Addition is a new replica, on a host that may have to be woken.
type Addition struct {
	Host *Host
	// Replaces is set in a service at its maximum: the replica that is to go once the new one serves.
	Replaces *Replica
	Reason   string
}

// Removal is a replica that the others can do without.
type Removal struct {
	Replica
	Reason string
}

// WantsHosts reports whether Plan would look at Hosts, which are expensive to list in a large fleet.
func (r *Round) WantsHosts() bool {
	return r.Swap || !covers(capacity(r.serving()), r.Need[len(r.Need)-1])
}

func (r *Round) serving() []Replica {
	return slices.DeleteFunc(slices.Clone(r.Replicas), func(replica Replica) bool { return replica.Delay > 0 })
}

// Plan adds capacity if any is missing. Only a service that has all it needs loses replicas or changes hosts.
func Plan(r *Round) Decision {
	var d Decision
	p := plan{Round: r, set: r.Replicas[:len(r.Replicas):len(r.Replicas)]}
	p.grow(&d)
	if len(d.Add) > 0 || r.Surge || r.Busy {
		return d
	}
	p.set, p.taken = r.Replicas, nil
	if p.anyStarting() {
		p.dropStalled(&d)
		return d
	}
	p.shrink(&d)
	if r.Swap && len(d.Remove) == 0 {
		p.swap(&d)
	}
	return d
}

// plan is a round with the changes that have been decided so far.
type plan struct {
	*Round
	// set is the replicas after those changes.
	set []Replica
	// taken counts the slots that have been filled.
	taken map[*Host]int
	// hosting caches hasReplica.
	hosting map[*Host]bool
}

// take counts on a new replica on a host.
func (p *plan) take(h *Host) {
	if p.taken == nil {
		p.taken = map[*Host]int{}
	}
	p.taken[h]++
	p.set = append(p.set, Replica{Host: h, Delay: max(h.Delay, 1)})
}

func (p *plan) anyStarting() bool {
	return slices.ContainsFunc(p.set, func(r Replica) bool { return r.Delay > 0 })
}

func capacity(set []Replica) (total Load) {
	for _, replica := range set {
		total += replica.Host.Capacity
	}
	return total
}

// covers allows for the rounding of a sum of capacities.
func covers(have, need Load) bool { return have >= need*(1-1e-9) }
