package orchestrator

import (
	"slices"

	"github.com/heporcloud/hepor/controller/orchestrator/power"
	"github.com/heporcloud/hepor/controller/orchestrator/workqueue"
	"github.com/heporcloud/hepor/controller/scheduler"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// schedulerDemand puts Hepor's own scheduler behind power.Demand and power.Budgets, and runs its rounds.
type schedulerDemand struct {
	scheduler *scheduler.Scheduler
	queue     *workqueue.Queue
	// nodes has the node of every host of the queue, at the host's Index. hosts is the inverse.
	nodes []*scheduler.Node
	hosts map[*scheduler.Node]*power.Host
	// planAt is when to run a round even if nothing has changed.
	planAt state.Time
	wakes  []power.Wake
}

func newSchedulerDemand(placer *scheduler.Scheduler, queue *workqueue.Queue) *schedulerDemand {
	return &schedulerDemand{scheduler: placer, queue: queue, hosts: map[*scheduler.Node]*power.Host{}, planAt: state.Never}
}

func (d *schedulerDemand) add(h *power.Host, node *scheduler.Node) {
	d.nodes, d.hosts[node] = append(d.nodes, node), h
}

func (d *schedulerDemand) remove(h *power.Host) {
	delete(d.hosts, d.node(h))
	d.nodes = slices.Delete(d.nodes, h.Index(), h.Index()+1)
}

func (d *schedulerDemand) node(h *power.Host) *scheduler.Node { return d.nodes[h.Index()] }

// plan runs a round of the scheduler if one is due, and proposes its placements. Wakes then returns that round's wakes.
func (d *schedulerDemand) plan() {
	d.wakes = d.wakes[:0]
	if !d.scheduler.Stale() && d.queue.Now() < d.planAt {
		return
	}
	plan := d.scheduler.Plan(d.queue.Now())
	d.planAt = plan.Again
	for _, place := range plan.Places {
		d.queue.Propose(place)
	}
	d.queue.Propose(plan.Bookings...)
	for _, node := range plan.Used {
		d.hosts[node].Await()
	}
	for _, node := range plan.Changed {
		d.hosts[node].Reconsider()
	}
	for _, wake := range plan.Wakes {
		d.wakes = append(d.wakes, power.Wake{Host: d.hosts[wake.Node], Job: wake.Job.String()})
	}
}

func (d *schedulerDemand) Busy(h *power.Host) bool             { return len(h.Attempts()) > 0 }
func (d *schedulerDemand) IdleSince(h *power.Host) state.Time  { return h.IdleSince }
func (d *schedulerDemand) NeededFrom(h *power.Host) state.Time { return d.node(h).NeededFrom() }
func (d *schedulerDemand) Eligible(h *power.Host) bool         { return d.node(h).Ineligible() == "" }
func (d *schedulerDemand) HasRoom(h *power.Host) bool          { return h.Free().CPU >= protocol.Core }
func (d *schedulerDemand) Wakes() []power.Wake                 { return d.wakes }
func (d *schedulerDemand) RetryWakes()                         { d.scheduler.Reconsider() }

// Drain has nothing to wait for, because the commit of a sleep is the drain: state.Apply refuses a sleep of a host
// with attempts, and a placement on a host with an intent.
func (d *schedulerDemand) Drain(*power.Host) power.DrainResult {
	return power.DrainResult{Status: power.Drained}
}

// Undrain has nothing to do: the host's next offer gives it back to the scheduler.
func (d *schedulerDemand) Undrain(*power.Host) {}

func (d *schedulerDemand) AdmitBoot(h *power.Host) bool { return d.scheduler.AdmitBoot(d.node(h)) }

func (d *schedulerDemand) Shares() func(*power.Host) protocol.Watts {
	shares := d.scheduler.Shares()
	return func(h *power.Host) protocol.Watts { return shares[d.node(h)] }
}
