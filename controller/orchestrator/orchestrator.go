// Package orchestrator changes what already exists, and runs the scheduler's rounds between those changes. It owns the
// order of the decisions in a step, and the offers that tell the scheduler what each host can take. The policies are in
// packages of their own: power (sleep, wake and lost hosts), migration and services. Only the small ones that concern
// a single host are here: right-sizing, evictions, and hosts that fail task after task.
//
// It is pure, and never changes the replicated state: it proposes commands. It looks at a host only when something
// about it has changed or its timer is due, and proposes no second command for a host before the first is applied.
package orchestrator

import (
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/orchestrator/consolidation"
	"github.com/heporcloud/hepor/controller/orchestrator/migration"
	"github.com/heporcloud/hepor/controller/orchestrator/power"
	"github.com/heporcloud/hepor/controller/orchestrator/services"
	"github.com/heporcloud/hepor/controller/orchestrator/workqueue"
	"github.com/heporcloud/hepor/controller/scheduler"
	"github.com/heporcloud/hepor/controller/state"
)

// Policy replaces some of Hepor's own choices. A nil field leaves Hepor's.
type Policy struct {
	// SleepAfter and WakeAhead are as in power.Policy.
	SleepAfter func(host *state.Host, wall time.Time) time.Duration
	WakeAhead  func(host *state.Host, wall time.Time) bool
	// Migrate replaces consolidation.Plan. Its moves must come from Round.Propose, and have been booked.
	Migrate func(round *consolidation.Round) []consolidation.Move
	// Size replaces the forecasts of services.
	Size Sizer
}

// Orders are what the orchestrator wants done.
type Orders struct {
	Commands []state.Command
	Switches []Switch
	// Resync are hosts whose agents must hear of a change that no command carries.
	Resync []*Host
	Fits   []ForecastFit
}

// Orchestrator is part of an engine. In each step the engine calls Begin, passes on the events, and calls Watch, then
// perhaps Decide, and Take after each of the two.
type Orchestrator struct {
	state     *state.State
	scheduler *scheduler.Scheduler
	queue     *workqueue.Queue
	// hosts are in the order of the queue, so that workqueue.Item.Index finds one.
	hosts []*Host

	demand    *schedulerDemand
	power     *power.Manager
	migration *migration.Manager
	services  *services.Manager
	offers    offers
	evictor   evictor
	resizer   resizer
	failures  failureDetector

	resync []*Host
}

// New returns an orchestrator without hosts.
func New(s *state.State, placer *scheduler.Scheduler, policy Policy, now state.Time) *Orchestrator {
	queue := &workqueue.Queue{}
	queue.Begin(now, time.Time{})
	demand := newSchedulerDemand(placer, queue)
	manager := power.New(s, queue, demand, power.Policy{SleepAfter: policy.SleepAfter, WakeAhead: policy.WakeAhead})
	return &Orchestrator{
		state: s, scheduler: placer, queue: queue, demand: demand, power: manager,
		migration: migration.New(s, queue, placer, manager, policy.Migrate),
		services:  services.New(s, queue, placer, manager, policy.Size),
		offers:    offers{state: s, queue: queue},
		evictor:   evictor{state: s, queue: queue},
		resizer:   resizer{state: s, queue: queue},
	}
}

// Add takes on a host. Call Changed next.
func (o *Orchestrator) Add(host *state.Host) *Host {
	h := &Host{Item: o.queue.Add(host), node: o.scheduler.Add(host)}
	h.power = o.power.Add(h.Item, o.demand)
	h.migration = o.migration.Add(h.power, h.node, &h.streak)
	o.demand.add(h.power, h.node)
	o.services.Add(h.Item, h.node, h.power)
	o.hosts = append(o.hosts, h)
	return h
}

// Remove forgets a host.
func (o *Orchestrator) Remove(h *Host) {
	o.power.Remove(h.power)
	o.migration.Remove(h.migration)
	o.services.Remove(h.Name)
	o.failures.remove(h)
	o.demand.remove(h.power)
	o.scheduler.Remove(h.node)
	o.hosts = slices.Delete(o.hosts, h.Index(), h.Index()+1)
	o.queue.Remove(h.Item)
}

// Begin starts a step.
func (o *Orchestrator) Begin(now state.Time, wall time.Time) { o.queue.Begin(now, wall) }

// Watch reconciles the hosts that have changed or whose timers are due. It records facts and carries on what is under
// way, and starts nothing new.
func (o *Orchestrator) Watch() {
	o.queue.TouchDue()
	o.updateTouched()
	if becameFresh := o.power.RefreshView(); becameFresh {
		o.updateTouched()
	}
}

func (o *Orchestrator) updateTouched() {
	o.power.CheckSilence()
	for item := range o.queue.Touched() {
		if h := o.hosts[item.Index()]; h.Ignored {
			o.scheduler.Offer(h.node, scheduler.Offer{Ineligible: "it is set aside after a fault in Hepor"})
		} else {
			o.update(h)
		}
	}
}

// update reconciles a touched host, brings its offer to the scheduler up to date, and has Decide look at it.
func (o *Orchestrator) update(h *Host) {
	defer state.Subject{Host: h.Name}.Attribute()
	for _, reconcile := range reconcilers {
		if h.Awaited() {
			break
		}
		reconcile(o, h)
	}
	offer := o.offers.build(h, o.power.Update(h.power))
	if offer.Availability != scheduler.Unavailable {
		offer.Slack = o.migration.AssessLoad(h.migration)
	}
	o.scheduler.Offer(h.node, offer)
	o.migration.Update(h.migration)
	h.Reconsider()
}

// reconcilers run on a touched host in this order, until one of them has proposed a command about it.
var reconcilers = [...]func(*Orchestrator, *Host){
	func(o *Orchestrator, h *Host) { o.power.Maintain(h.power) },
	func(o *Orchestrator, h *Host) { o.migration.AbortOverdue(h.migration) },
	func(o *Orchestrator, h *Host) { o.resizer.markLongTails(h.Item) },
	func(o *Orchestrator, h *Host) { o.power.Reconcile(h.power) },
	func(o *Orchestrator, h *Host) { o.evictor.evictForOwner(h.Item, h.power.Conditions()) },
	func(o *Orchestrator, h *Host) { o.evictor.evictForMaintenance(h.Item) },
	func(o *Orchestrator, h *Host) { o.offers.alertUnready(h) },
}

// Decide starts things. The order is one of priority: waiting jobs take hosts first, then services, then migrations
// and spares. Only a host that none of them wants may begin to sleep.
func (o *Orchestrator) Decide() {
	o.demand.plan()
	o.power.WakeForDemand()
	o.services.Reconcile()
	o.services.Scale()
	o.migration.Consolidate()
	o.power.KeepSpares()
	for item := range o.queue.Undecided() {
		if !item.Awaited() && !item.Ignored {
			o.decide(o.hosts[item.Index()])
		}
	}
	o.power.ShareBudgets()
}

func (o *Orchestrator) decide(h *Host) {
	defer state.Subject{Host: h.Name}.Attribute()
	o.power.Decide(h.power)
}

// Take returns the orders that have built up. They are valid until the next call of any method.
func (o *Orchestrator) Take() Orders {
	switches, resyncs := o.power.Take()
	o.resync = o.resync[:0]
	for _, h := range resyncs {
		o.resync = append(o.resync, o.hosts[h.Index()])
	}
	return Orders{Commands: o.queue.Take(), Switches: switches, Resync: o.resync, Fits: o.services.TakeFits()}
}

// Next returns when there will be something to do, if nothing happens before.
func (o *Orchestrator) Next() state.Time {
	return min(o.queue.NextTimer(), o.demand.planAt, o.power.Next(), o.migration.Next(), o.services.Next())
}
