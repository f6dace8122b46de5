// Package feasibility decides which hosts can take a job's tasks and how many, and remembers which requirements the
// hosts cannot meet, so that one failed search answers for all similar jobs.
//
// It reads the fleet, and takes no room. It knows nothing of energy, of budgets or of the order of the queue.
package feasibility

import (
	"time"

	"github.com/heporcloud/hepor/controller/scheduler/estimate"
	"github.com/heporcloud/hepor/controller/scheduler/fleet"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// Requirements is all that decides whether a host can take a job's tasks.
type Requirements struct {
	// Each is what one task reserves, and Tasks how many of the waiting ones must start together.
	Each  protocol.Resources
	Tasks int
	// Span is how long the room must be free, at state.ReferenceMHz. Only Lasting sets it.
	Span time.Duration
	// UsesKeptCores lets the job take the cores that are kept for unused GPUs.
	UsesKeptCores bool

	// spec is read for the fields in criteria.
	spec    *protocol.JobSpec
	horizon horizon
	// shapeVersion is that of the fleet for which UsesKeptCores was decided.
	shapeVersion uint64
	// group is nil until Cache.Join.
	group *group
}

// horizon is how long a job must be able to run before a host's maintenance.
type horizon struct {
	length time.Duration
	// predicted marks a length at state.ReferenceMHz.
	predicted bool
}

// Unsized returns a job's requirements as they are before the first Update.
func Unsized(spec *protocol.JobSpec) Requirements { return Requirements{spec: spec} }

// Update derives the requirements from a job, the size of its next tasks and the longest that they are predicted to
// run. It must follow every change of those.
func (r *Requirements) Update(job *state.Job, each protocol.Resources, predicted time.Duration) {
	r.spec, r.Each, r.group = &job.Spec, each, nil
	r.Tasks = r.Together(job.Waiting)
	switch {
	case job.Service != nil:
		r.horizon = horizon{length: LeaveAhead(job)}
	case job.Spec.TimeLimit > 0:
		r.horizon = horizon{length: job.Spec.TimeLimit.Std()}
	default:
		r.horizon = horizon{length: predicted, predicted: true}
	}
}

// LeaveAhead returns how long before a host's maintenance a service's replicas begin to leave it: in time for another
// host to boot, for a replacement to start and for the old replica to drain.
func LeaveAhead(job *state.Job) time.Duration {
	return replacementBoot + (job.Spec.Service.Health.StartWithin + job.Spec.Service.Drain).Std()
}

// Lasting returns the requirements with a Span.
func (r *Requirements) Lasting(span time.Duration) Requirements {
	lasting := *r
	lasting.Span = span
	return lasting
}

// AtLeastAsHardAs reports whether r is sure to find no room wherever other finds none. It is conservative: the two must
// ask for the same of the same hosts, and r for at least as long.
func (r *Requirements) AtLeastAsHardAs(other *Requirements) bool {
	if r.Span < other.Span {
		return false
	}
	return r.group != nil && r.group == other.group || r.key(nil, true) == other.key(nil, true)
}

// Together returns how many of some tasks must start at the same time.
func (r *Requirements) Together(tasks int) int {
	if r.spec.Gang {
		return tasks
	}
	return 1
}

// Fits reports whether a host may be given the job's tasks in the round under way, as far as it has Slots.
func (r *Requirements) Fits(n *fleet.Node, now state.Time) bool {
	return r.Eligible(n) && r.AvoidsMaintenance(n, now) &&
		(len(r.spec.Ports) == 0 || !n.PortsGiven() && !r.PortTaken(n))
}

// Matches reports whether a host is of a kind that the job accepts, whatever its condition. Apply checks the same.
func (r *Requirements) Matches(n *fleet.Node) bool { return n.Host.Suits(r.spec) }

// Eligible reports whether a host Matches, and its offer lets it take the job.
func (r *Requirements) Eligible(n *fleet.Node) bool {
	spec := r.spec
	return n.Offer.Availability != fleet.Unavailable && (n.Offer.Ineligible == "" || spec.Maintenance) &&
		( /* rule:exclusive-alone */ n.Offer.Occupant.Kind == "" || !spec.Exclusive) && r.Matches(n)
}

// WhyIneligible says in words why a host that Matches is not Eligible, or returns "".
func (r *Requirements) WhyIneligible(n *fleet.Node) string {
	if n.Offer.Occupant.Kind != "" && r.spec.Exclusive && (n.Offer.Ineligible == "" || r.spec.Maintenance) {
		return "it runs " + n.Offer.Occupant.String() + ", and the job is exclusive"
	}
	return n.Offer.Ineligible
}

// PortTaken reports whether a task on the host has a port that the job needs.
func (r *Requirements) PortTaken(n *fleet.Node) bool { return n.Host.PortTaken(r.spec) }

// EndsBeforeMaintenance reports whether a task that starts at a time will be gone before the host's next maintenance.
func (r *Requirements) EndsBeforeMaintenance(n *fleet.Node, start state.Time) bool {
	if n.Offer.Closes == 0 || r.spec.Maintenance {
		return true
	}
	length := r.horizon.length
	if r.horizon.predicted {
		length = min(protocol.ScaleDuration(length, estimate.Slowdown(n.Host.Clock())), MaxHorizon)
	}
	return length <= n.Offer.Closes.Sub(start)
}

// AvoidsMaintenance is EndsBeforeMaintenance for a start now, or after a boot if the host is not ready.
func (r *Requirements) AvoidsMaintenance(n *fleet.Node, now state.Time) bool {
	if n.Offer.Closes != 0 && n.Offer.Availability != fleet.Ready {
		return r.EndsBeforeMaintenance(n, now.Add(n.BootTime()))
	}
	return r.EndsBeforeMaintenance(n, now)
}

// Slots returns how many tasks fit into some room on a host. Unless the job UsesKeptCores, they leave cores for each
// GPU that stays unused: otherwise work that could run anywhere would make the most expensive hardware useless.
func (r *Requirements) Slots(room protocol.Resources, n *fleet.Node) int {
	tasks := r.SlotsWithKeptCores(room, n)
	if tasks <= 0 || room.GPUs <= 0 || r.spec.Exclusive || r.UsesKeptCores {
		return tasks
	}
	excess := r.Each.CPU - n.KeptPerGPU*protocol.CPU(r.Each.GPUs)
	if excess <= 0 {
		return tasks
	}
	return min(tasks, int(max(room.CPU-n.KeptPerGPU*protocol.CPU(room.GPUs), 0)/excess))
}

// SlotsWithKeptCores is Slots as if no cores were kept for GPUs.
func (r *Requirements) SlotsWithKeptCores(room protocol.Resources, n *fleet.Node) int {
	if r.spec.Exclusive && room.Plus(n.Offer.Foreign) != n.Host.Facts.Capacity {
		return 0
	}
	return r.slotsIn(room)
}

// SlotsIfEmpty returns how many tasks a host would hold if nothing else ran there.
func (r *Requirements) SlotsIfEmpty(n *fleet.Node) int { return r.slotsIn(n.Host.Facts.Capacity) }

func (r *Requirements) slotsIn(room protocol.Resources) int {
	tasks := room.Holds(r.Each)
	if tasks > 1 && r.spec.OnePerHost() {
		return 1
	}
	return tasks
}

// CPU returns the cores of some tasks.
func (r *Requirements) CPU(tasks int) protocol.CPU { return r.Each.CPU * protocol.CPU(tasks) }

// Held returns what some tasks on a host keep from other jobs.
func (r *Requirements) Held(n *fleet.Node, tasks int) protocol.Resources {
	if r.spec.Exclusive {
		return n.Host.Facts.Capacity
	}
	return r.Each.Times(tasks)
}
