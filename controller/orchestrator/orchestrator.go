// Package orchestrator changes what already exists: it wakes hosts, puts them to sleep, notices when they are lost and
// tells the scheduler which of them can be had. The power safety rules live here and in the state's own checks.
//
// It is pure, and looks at a host only when something about it has changed or its timer is due. Watch follows what
// happens to hosts, and Decide starts things; neither proposes a second command for a host before the first is applied.
package orchestrator

import (
	"net/netip"
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/orchestrator/consolidation"
	"github.com/heporcloud/hepor/controller/scheduler"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// Policy replaces Hepor's own choice of when hosts sleep and wake. Whatever it says, the safety rules hold, apart from
// the waits and limits that only spare the hardware.
type Policy struct {
	// SleepAfter returns how long a host may idle, or a negative time for ever.
	SleepAfter func(host *state.Host, wall time.Time) time.Duration
	// WakeAhead reports whether to wake a sleeping host that no job needs. It is asked every five minutes.
	WakeAhead func(host *state.Host, wall time.Time) bool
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

// Orchestrator is part of an engine.
type Orchestrator struct {
	state     *state.State
	scheduler *scheduler.Scheduler
	policy    Policy

	now     state.Time
	wall    time.Time
	hosts   []*Host
	byName  map[protocol.HostName]*Host
	byNode  map[*scheduler.Node]*Host
	changed []*Host
	awaited []*Host
	// undecided are the hosts that Decide must look at.
	undecided []*Host
	timers    timers
	orders    Orders

	began      state.Time
	lastIntent protocol.IntentID
	booting    int
	planAt     state.Time
	trust      trust
	outage     outage
	spares     spares
	caps       caps
	subnets    map[netip.Prefix]*subnet
	moves      moves
	services   services
	scaling    scaling
	usages     map[taskKey]*usage
	// suspects are the hosts that are shunned as perhaps broken.
	suspects []*Host
	// tested is the last host whose wake test began to shut it down through its BMC, or nil.
	tested *Host
}

// New returns an orchestrator without hosts.
func New(s *state.State, placer *scheduler.Scheduler, policy Policy, now state.Time) *Orchestrator {
	o := &Orchestrator{
		state: s, scheduler: placer, policy: policy, now: now, began: now, planAt: state.Never,
		byNode: map[*scheduler.Node]*Host{}, byName: map[protocol.HostName]*Host{}, usages: map[taskKey]*usage{},
		subnets: map[netip.Prefix]*subnet{},
	}
	o.trust.since = now
	o.services.due, o.services.loads = map[protocol.JobID]state.Time{}, map[protocol.AttemptID]ReplicaLoad{}
	return o
}

// Add takes on a host.
func (o *Orchestrator) Add(host *state.Host) *Host {
	h := &Host{
		Host: host, node: o.scheduler.Add(host), agent: Unheard, agentSince: o.now, reportedAt: o.now,
		sensed: protocol.PowerUnknown, known: host.Power, power: host.Power, boot: host.Boot, challenge: 1, slot: -1,
		control: host.Config.Control, challengedAt: o.now,
		capInDoubt: o.state.MayBeCapped(host), silence: silence{unseen: host.Orphaned},
	}
	o.caps.active = o.caps.active || h.capInDoubt
	if len(o.hosts) > 0 {
		h.order = o.hosts[len(o.hosts)-1].order + 1
	}
	h.unheeded = host.PendingShutdown != 0 && o.state.Clock.Time < host.PendingShutdown.Add(inheritedQuiet)
	freeze := o.state.Freeze
	if host.Power == protocol.PowerUnknown && freeze != nil && host.Since.Time >= freeze.Since.Time {
		h.known = protocol.PowerOn // it is among those whose silence began the freeze
	}
	if intent := host.Intent; intent != nil && intent.Phase != state.Waking {
		h.inherited = intent.ID
		if intent.Phase != state.Asking && !intent.Withdrawn {
			h.confirmed = intent.ID
		}
	}
	o.hosts, o.byNode[h.node], o.byName[h.Name] = append(o.hosts, h), h, h
	return h
}

// Remove forgets a host.
func (o *Orchestrator) Remove(h *Host) {
	for _, list := range []*[]*Host{&o.hosts, &o.changed, &o.awaited, &o.undecided, &o.orders.Resync, &o.suspects} {
		*list = slices.DeleteFunc(*list, func(other *Host) bool { return other == h })
	}
	o.outage.recent = slices.DeleteFunc(o.outage.recent, func(s surprise) bool { return s.host == h })
	if o.tested == h {
		o.tested = nil
	}
	o.leaveSubnet(h)
	o.count(h, false, false)
	o.timers.set(h, state.Never)
	o.scheduler.Remove(h.node)
	delete(o.byNode, h.node)
	delete(o.byName, h.Name)
	o.moves.mobile -= h.mobile
	recount(&o.moves.draining, &h.draining, false)
	o.trust.recount = true
}

// Begin starts a step.
func (o *Orchestrator) Begin(now state.Time, wall time.Time) { o.now, o.wall = now, wall }

// Changed says that a command has touched a host.
func (o *Orchestrator) Changed(h *Host) {
	if h.power != h.Power || h.boot != h.Boot {
		// Only an answer to what is sent from now on shows that the agent is there in this state.
		h.power, h.boot = h.Power, h.Boot
		o.challenge(h)
		o.trust.recount = o.trust.recount || o.state.Freeze != nil
		if h.Power == protocol.PowerOff { // load that is remembered would keep work, and so a wake, away for ever
			h.conditions, h.agentHeat, h.silence.unseen = protocol.Conditions{}, 0, protocol.Resources{}
		}
	}
	if len(h.Attempts()) > 0 {
		h.known = protocol.PowerOn
	} else if h.Power != protocol.PowerUnknown {
		h.known = h.Power
	}
	if h.control != h.Config.Control {
		o.rewire(h)
	}
	o.joinSubnet(h)
	o.scheduler.HostChanged(h.node)
	o.watchReplicas(h)
	o.caps.stale = true
	o.touch(h)
}

// rewire forgets what was learnt from a host's former power switch.
func (o *Orchestrator) rewire(h *Host) {
	h.control = h.Config.Control
	h.agentHalts, h.agentCaps, h.capInDoubt, h.contradicted = false, false, h.limit != 0, false
	h.sensed, h.senseFailure, h.bmcHeat, h.silence.unread = protocol.PowerUnknown, "", 0, false
	if h.control.Driver.Senses() {
		o.send(Switch{Host: h.Name, Action: Read})
	}
}

// Await says that a command about a host has been proposed. Nothing more is decided about it until Committed.
func (o *Orchestrator) Await(h *Host) {
	if !h.awaited {
		h.awaited, o.awaited = true, append(o.awaited, h)
	}
}

// Committed says that all that was proposed has been applied or refused.
func (o *Orchestrator) Committed(global bool) {
	for _, h := range o.awaited {
		h.awaited, h.leaving = false, false
		o.touch(h)
	}
	o.awaited = o.awaited[:0]
	o.scheduler.ForgetExpected()
	if global {
		o.scheduler.Reconsider()
		o.trust.recount, o.spares.at = true, o.now
	}
}

// Watch follows the hosts that have changed or whose timers are due.
func (o *Orchestrator) Watch() {
	for h := o.timers.due(o.now); h != nil; h = o.timers.due(o.now) {
		o.touch(h)
	}
	o.weighSilence()
	o.followChanged()
	if o.refresh() {
		o.weighSilence()
		o.followChanged()
	}
}

func (o *Orchestrator) followChanged() {
	for i := 0; i < len(o.changed); i++ { //nolint:intrange // following one host can touch another
		h := o.changed[i]
		h.changed = false
		o.timers.set(h, state.Never)
		if h.Ignored {
			o.scheduler.Offer(h.node, scheduler.Offer{Ineligible: "it is set aside after a fault in Hepor"})
		} else {
			o.update(h)
		}
	}
	o.changed = o.changed[:0]
}

// update follows a host that has changed, and brings the counts and its offer to the scheduler up to date.
func (o *Orchestrator) update(h *Host) {
	defer state.Subject{Host: h.Name}.Attribute()
	if !h.awaited {
		o.follow(h)
	}
	o.count(h, h.Power == protocol.PowerBooting, h.known == protocol.PowerOn && !h.answered)
	o.countRelay(h)
	o.scheduler.Offer(h.node, o.offer(h))
	o.countMobile(h)
	o.reconsider(h)
}

func (o *Orchestrator) follow(h *Host) {
	o.sendCommittedCap(h)
	switch {
	case o.recordOrphaned(h) || o.expireHold(h) || o.watchMoves(h) || o.watchTails(h):
	case h.Intent == nil:
		_ = o.observe(h) || o.giveUpAttempts(h) || o.yield(h) || o.clearForMaintenance(h) || o.tellUnready(h)
	case h.Intent.Phase == state.Waking:
		o.pursueWake(h)
	default:
		o.pursueSleep(h)
	}
}

// Decide places waiting tasks, wakes hosts for them, and puts idle hosts to sleep.
func (o *Orchestrator) Decide() {
	if o.scheduler.Stale() || o.now >= o.planAt {
		plan := o.scheduler.Plan(o.now)
		o.planAt = plan.Again
		for _, place := range plan.Places {
			o.orders.Commands = append(o.orders.Commands, place)
		}
		o.orders.Commands = append(o.orders.Commands, plan.Bookings...)
		for _, node := range plan.Used {
			o.Await(o.byNode[node])
		}
		for _, node := range plan.Changed {
			o.reconsider(o.byNode[node])
		}
		o.wakeForWork(plan.Wakes)
	}
	o.tendServices()
	o.scaleServices()
	o.consolidate()
	o.keepSpares()
	for i := 0; i < len(o.undecided); i++ { //nolint:intrange // the list may grow
		h := o.undecided[i]
		h.undecided = false
		if !h.awaited && !h.Ignored {
			o.decide(h)
		}
	}
	o.undecided = o.undecided[:0]
	o.shareBudgets()
}

func (o *Orchestrator) decide(h *Host) {
	defer state.Subject{Host: h.Name}.Attribute()
	switch {
	case h.Intent != nil:
		o.proceed(h)
	case h.Power == protocol.PowerOn:
		o.considerSleep(h)
	default:
		o.considerWake(h)
	}
}

// Take returns the orders that have built up. They are valid until the next call of any method.
func (o *Orchestrator) Take() Orders {
	taken := o.orders
	o.orders = Orders{Commands: taken.Commands[:0], Switches: taken.Switches[:0], Resync: taken.Resync[:0]}
	return taken
}

// Next returns when there will be something to do, if nothing happens before.
func (o *Orchestrator) Next() state.Time {
	return min(o.timers.next(), o.planAt, o.spares.at, o.caps.next(), o.moves.next(), o.trust.next(o), o.services.next(),
		o.nextScaling())
}

func (o *Orchestrator) touch(h *Host) {
	if !h.changed {
		h.changed, o.changed = true, append(o.changed, h)
	}
}

func (o *Orchestrator) reconsider(h *Host) {
	if !h.undecided {
		h.undecided, o.undecided = true, append(o.undecided, h)
	}
}

func (o *Orchestrator) propose(h *Host, command state.Command) {
	o.orders.Commands = append(o.orders.Commands, command)
	o.Await(h)
}

func (o *Orchestrator) send(order Switch) { o.orders.Switches = append(o.orders.Switches, order) }

// reached reports whether a time has come. If not, it has the host looked at again then.
func (o *Orchestrator) reached(h *Host, at state.Time) bool {
	if o.now >= at {
		return true
	}
	o.timers.lower(h, at)
	return false
}

// within reports whether hours contain the present, and has the host looked at again when that could change.
func (o *Orchestrator) within(h *Host, hours protocol.Hours) bool {
	if len(hours) == 0 {
		return false
	}
	o.timers.lower(h, o.now.Add(o.wall.Truncate(time.Minute).Add(time.Minute).Sub(o.wall)))
	return hours.Contains(o.wall)
}

// count keeps the numbers of booting hosts and of awake hosts that have not answered this leader.
func (o *Orchestrator) count(h *Host, booting, unsure bool) {
	if h.booting && !booting {
		o.scheduler.Reconsider() // a wake may have been waiting its turn
	}
	recount(&o.booting, &h.booting, booting)
	recount(&o.trust.unsure, &h.unsure, unsure)
}

// recount keeps a total of hosts in step with whether one of them is to be counted.
func recount(total *int, counted *bool, is bool) {
	if is && !*counted {
		*total++
	} else if !is && *counted {
		*total--
	}
	*counted = is
}
