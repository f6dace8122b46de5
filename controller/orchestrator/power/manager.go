// Package power switches hosts off and on, and decides when a host is lost. It owns what the leader has seen of each
// host's agent and BMC, the sleep and wake protocols, spares, power caps and Wake-on-LAN relays.
//
// It knows no scheduler, and must not import one. It asks a Demand which hosts are busy or needed and to drain them,
// and returns each host's Availability. It never changes the replicated state: it proposes commands through a
// workqueue.Queue, and state.Apply checks the safety rules again. It is pure.
//
// The caller runs one step of the engine in this order:
//
//  1. The events: Committed, Changed, Reported, Silent, BMCReading and so on.
//  2. CheckSilence. Then for each touched host Maintain and Reconcile, each unless the host is Awaited, and Update.
//  3. RefreshView. If the view has just become fresh, part 2 again.
//  4. WakeForDemand, KeepSpares, Decide for each undecided host that is not Awaited, and ShareBudgets.
//  5. Take.
package power

import (
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/orchestrator/workqueue"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// Policy replaces Hepor's own choice of when hosts sleep and wake. The safety rules hold whatever it says, apart from
// the waits and limits that only spare the hardware.
type Policy struct {
	// SleepAfter returns how long a host may idle, or a negative time for ever.
	SleepAfter func(host *state.Host, wall time.Time) time.Duration
	// WakeAhead reports whether to wake a sleeping host that no job needs. It is asked every five minutes.
	WakeAhead func(host *state.Host, wall time.Time) bool
}

// Manager is one leader's power management. It passes events and decisions to its parts in a fixed order.
type Manager struct {
	*env
	hosts []*Host

	observer observer
	silences silenceDetector
	sleeper  sleeper
	waker    waker
	idle     idlePolicy
	spares   spares
	caps     caps
	subnets  subnets
}

// New returns a manager without hosts. Its leader's term begins at the queue's present time.
func New(s *state.State, queue *workqueue.Queue, budgets Budgets, policy Policy) *Manager {
	e := &env{state: s, queue: queue, policy: policy, began: queue.Now(), view: viewFreshness{since: queue.Now()}}
	m := &Manager{
		env: e, observer: observer{env: e, outages: outageDetector{env: e}}, silences: silenceDetector{env: e},
		sleeper: sleeper{env: e}, waker: waker{env: e, budgets: budgets}, caps: caps{env: e, budgets: budgets},
		subnets: subnets{},
	}
	m.spares = spares{env: e, waker: &m.waker}
	m.idle = idlePolicy{env: e, sleeper: &m.sleeper, spares: &m.spares}
	return m
}

// Add takes on a host that belongs to a scheduler. Call Changed next.
func (m *Manager) Add(item *workqueue.Item, demand Demand) *Host {
	h := &Host{
		Item: item, demand: demand, agent: newAgentView(m.now()), bmc: bmcView{power: protocol.PowerUnknown},
		known: item.Power, orphaned: item.Orphaned, seen: lastSeen{item.Power, item.Boot, item.Config.Control},
	}
	freeze := m.state.Freeze
	if h.Power == protocol.PowerUnknown && freeze != nil && h.Since.Time >= freeze.Since.Time {
		h.known = protocol.PowerOn // it is among those whose silence began the freeze
	}
	m.caps.add(h)
	m.sleeper.inherit(h)
	m.waker.addDemand(demand)
	m.hosts = append(m.hosts, h)
	return h
}

// Remove forgets a host. Remove it from the queue afterwards.
func (m *Manager) Remove(h *Host) {
	m.hosts, m.resyncs = without(m.hosts, h), without(m.resyncs, h)
	m.observer.outages.remove(h)
	m.sleeper.remove(h)
	m.subnets.leave(h)
	m.waker.countBoot(h, false)
	m.view.count(h, false)
	m.silences.stale = true
}

// Committed says that all that was proposed has been applied or refused. global is as in state.Result.
func (m *Manager) Committed(global bool) {
	m.sleeper.committed()
	if global {
		m.silences.stale, m.spares.at = true, m.now()
	}
}

// CheckSilence freezes power while many hosts are silent together, and thaws it when they no longer are.
func (m *Manager) CheckSilence() { m.silences.check(m.hosts) }

// Maintain does what is due on a touched host whatever its power: it sends a committed cap, records orphaned
// resources, and ends a hold that has run out.
func (m *Manager) Maintain(h *Host) {
	m.caps.sendCommitted(h)
	m.silences.recordOrphaned(h)
	if h.Awaited() || h.Hold == nil || h.Hold.Until.IsZero() {
		return
	}
	h.RequeueAt(h.Hold.Until.Time)
	if m.now() >= h.Hold.Until.Time {
		h.Propose(&state.EndHold{Host: h.Name})
	}
}

// Reconcile takes a touched host's wake or sleep a step further. Without one, it records what the agent and the BMC
// show of the host's power, or else gives up the attempts that its silence allows to.
func (m *Manager) Reconcile(h *Host) {
	switch {
	case h.Intent == nil:
		m.observer.observe(h, m.hosts)
		if !h.Awaited() {
			m.silences.loseAttempts(h)
		}
	case h.Intent.Phase == state.Waking:
		m.waker.reconcile(h)
	default:
		m.sleeper.reconcile(h)
	}
}

// Update brings the totals over all hosts up to date with a touched host, and returns its availability.
func (m *Manager) Update(h *Host) Availability {
	m.waker.countBoot(h, h.Power == protocol.PowerBooting)
	m.view.count(h, h.known == protocol.PowerOn && !h.agent.answered)
	h.countRelay()
	m.sleeper.undrain(h)
	availability := m.availabilityOf(h)
	h.stage = availability.Stage
	return availability
}

// RefreshView reports whether the leader's view has just become fresh, in which case it has touched every host.
func (m *Manager) RefreshView() bool {
	if !m.view.becomesFresh(m.now(), &m.state.Settings) {
		return false
	}
	m.view.fresh, m.silences.stale = true, true
	for _, h := range m.hosts {
		h.Touch()
	}
	return true
}

// ViewFresh reports whether every awake host has answered this leader, or has had the time to. Until then nothing may
// be switched off or given up.
func (m *Manager) ViewFresh() bool { return m.view.fresh }

// ViewSince returns when the leader's term began or it last lost the bus. Deadlines run from then at the earliest.
func (m *Manager) ViewSince() state.Time { return m.view.since }

// WakeForDemand wakes the hosts that the schedulers ask for.
func (m *Manager) WakeForDemand() { m.waker.wakeForDemand() }

// Wake proposes to switch a sleeping host on, and reports whether it did. It does not while the host's minimum time
// off, the limit on boots at once or a watt budget forbids it.
func (m *Manager) Wake(h *Host, cause string) bool { return m.waker.wake(h, cause) }

// KeepSpares wakes a host if fewer empty ones are awake than are wanted.
func (m *Manager) KeepSpares() { m.spares.keep(m.hosts) }

// Decide begins a host's sleep or wake if one is called for, or takes a confirmed sleep to the BMC.
func (m *Manager) Decide(h *Host) {
	switch {
	case h.Intent != nil:
		m.sleeper.proceed(h)
	case h.Power == protocol.PowerOn:
		m.idle.decide(h, m.hosts)
	default:
		m.waker.decide(h)
	}
}

// ShareBudgets caps each awake host at its share of the watt budgets.
func (m *Manager) ShareBudgets() { m.caps.share(m.hosts) }

// Take returns the requests for power drivers, and the hosts whose agents must hear of a change that no command
// carries. Both are valid until the next call of any method.
func (m *Manager) Take() (switches []Switch, resyncs []*Host) {
	switches, resyncs = m.switches, m.resyncs
	m.switches, m.resyncs = switches[:0], resyncs[:0]
	return switches, resyncs
}

// Next returns when there will be something to do besides the hosts' timers, if nothing happens before.
func (m *Manager) Next() state.Time {
	return min(m.spares.at, m.caps.next(), m.view.deadline(&m.state.Settings))
}

func without(hosts []*Host, h *Host) []*Host {
	return slices.DeleteFunc(hosts, func(other *Host) bool { return other == h })
}
