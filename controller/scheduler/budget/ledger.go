// Package budget admits work and boots within the watt budgets. It assumes that every task uses all the cores that it
// reserves.
//
// It reads the settings and the fleet, and changes neither. It chooses no hosts and sets no power caps.
package budget

import (
	"slices"

	"github.com/heporcloud/hepor/controller/scheduler/feasibility"
	"github.com/heporcloud/hepor/controller/scheduler/fleet"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// Ledger keeps count of the watts that are left in each budget.
//
// Reset loads the state. A search then builds each option between BeginTrial and a series of Afford, which leave the
// real count alone, and calls Spend for the option that it takes.
type Ledger struct {
	state *state.State
	fleet *fleet.Fleet

	budgets []protocol.Budget
	hosts   fleet.PerNode[account]
	// left is the room in each budget, and trial the same after the option that is being built.
	left, trial []protocol.Watts
	// refusing marks the budgets that have cut an option short, and closed those that admit no more until Reset.
	refusing, closed []bool
	// expected are migrations that have been proposed, and are not in the state yet.
	expected []load
}

type load struct {
	on  *fleet.Node
	cpu protocol.CPU
}

// account is what a host is counted for.
type account struct {
	// budgets are the indexes of those that cover the host.
	budgets []int
	cpu     protocol.CPU
	watts   protocol.Watts
	// booting is set from CountBoot until ForgetBoot.
	booting bool
}

// New returns a ledger that admits everything until its first Reset.
func New(s *state.State, f *fleet.Fleet) *Ledger { return &Ledger{state: s, fleet: f} }

// Active reports whether there were budgets at the last Reset.
func (l *Ledger) Active() bool { return len(l.budgets) > 0 }

// Covers reports whether a budget applied to a host at the last Reset that found any.
func (l *Ledger) Covers(n *fleet.Node) bool { return len(l.hosts.Of(n).budgets) > 0 }

// peak returns the most that a host should draw with this much work on it or on its way to it.
func (l *Ledger) peak(n *fleet.Node, cpu protocol.CPU) protocol.Watts {
	host, model := n.Host, n.Host.Model()
	if host.Facts.Capacity.CPU == 0 {
		return 0
	}
	loaded := model.Watts.At(float64(cpu) / float64(host.Facts.Capacity.CPU))
	// A host whose power is unknown may still be booting. So may one that a late Wake-on-LAN packet reaches just after
	// its shutdown.
	mayBoot := host.Config.Sleep && host.Config.Control.Driver == protocol.WakeOnLAN
	switch {
	case host.Power == protocol.PowerOff && cpu == 0 && !l.hosts.Of(n).booting:
		return model.OffWatts
	case !mayBoot && (host.Power == protocol.PowerOn || host.Power == protocol.PowerStopping && cpu == 0):
		return max(loaded, model.Shutdown.Watts)
	default:
		return max(loaded, model.Boot.Watts, model.Shutdown.Watts)
	}
}

// Reset counts what the state holds and the expected migrations, and forgets all else that was spent.
func (l *Ledger) Reset() {
	l.budgets, l.left = l.state.Settings.Budgets, l.left[:0]
	if !l.Active() {
		return
	}
	l.refusing, l.closed = l.refusing[:0], l.closed[:0]
	for _, budget := range l.budgets {
		l.left, l.refusing, l.closed = append(l.left, budget.Watts), append(l.refusing, false), append(l.closed, false)
	}
	for _, n := range l.fleet.Nodes {
		a := l.hosts.Of(n)
		a.cpu = n.Host.Reserved().CPU
		if n.Host.Power == protocol.PowerOn || n.Host.Power == protocol.PowerUnknown {
			a.cpu += n.Offer.Foreign.CPU
		}
		a.budgets, a.watts = a.budgets[:0], l.peak(n, a.cpu)
		for i, budget := range l.budgets {
			if budget.Group == "" || slices.Contains(n.Host.Config.Groups, budget.Group) {
				a.budgets, l.left[i] = append(a.budgets, i), l.left[i]-a.watts
			}
		}
	}
	for _, expected := range l.expected {
		l.Spend(expected.on, expected.cpu)
	}
}

// BeginTrial starts a new option.
func (l *Ledger) BeginTrial() { l.trial = append(l.trial[:0], l.left...) }

// Afford returns how many of some tasks the budgets allow on a host, and counts them in the trial.
func (l *Ledger) Afford(n *fleet.Node, each protocol.CPU, tasks int) int {
	if !l.Active() {
		return tasks
	}
	a := l.hosts.Of(n)
	if at := slices.IndexFunc(a.budgets, func(i int) bool { return l.closed[i] }); at >= 0 && tasks > 0 {
		l.refusing[a.budgets[at]] = true
		return 0
	}
	for ; tasks > 0; tasks-- {
		watts := l.peak(n, a.cpu+each*protocol.CPU(tasks)) - a.watts
		if /* rule:budget */ a.charge(l.trial, watts) {
			break
		}
		for _, i := range a.budgets {
			l.refusing[i] = l.refusing[i] || watts > l.trial[i]
		}
	}
	return tasks
}

// charge takes watts out of each of a host's budgets if all have the room, and reports whether it did.
func (a *account) charge(left []protocol.Watts, watts protocol.Watts) bool {
	if slices.ContainsFunc(a.budgets, func(i int) bool { return watts > left[i] && watts > 0 }) {
		return false
	}
	for _, i := range a.budgets {
		left[i] -= watts
	}
	return true
}

// Spend counts more work on a host, whether or not it fits.
func (l *Ledger) Spend(n *fleet.Node, cpu protocol.CPU) {
	if !l.Active() {
		return
	}
	a := l.hosts.Of(n)
	a.cpu += cpu
	watts := l.peak(n, a.cpu)
	for _, i := range a.budgets {
		l.left[i] -= watts - a.watts
	}
	a.watts = watts
}

// Admit counts more work on a host if the budgets allow it, and reports whether they do.
func (l *Ledger) Admit(n *fleet.Node, cpu protocol.CPU) bool {
	l.BeginTrial()
	if l.Afford(n, cpu, 1) == 0 {
		return false
	}
	l.Spend(n, cpu)
	return true
}

// ForgetRefusals starts the search for another job.
func (l *Ledger) ForgetRefusals() { clear(l.refusing) }

// Refused reports whether a budget has cut an option short since ForgetRefusals.
func (l *Ledger) Refused() bool { return slices.Contains(l.refusing, true) }

// CloseRefusing makes the budgets that have refused a job refuse all later ones, and reports whether any was open.
func (l *Ledger) CloseRefusing() (changed bool) {
	for i, refusing := range l.refusing {
		if refusing && !l.closed[i] {
			l.closed[i], changed = true, true
		}
	}
	return changed
}

// CouldEverAfford reports whether a job would fit the budgets on these hosts once all batch jobs had ended and their
// hosts slept.
func (l *Ledger) CouldEverAfford(r *feasibility.Requirements, nodes []*fleet.Node) bool {
	l.BeginTrial()
	for _, n := range nodes {
		a := l.hosts.Of(n)
		a.charge(l.trial, min(l.floor(n)-a.watts, 0))
	}
	need := r.Tasks
	for _, n := range slices.SortedFunc(slices.Values(nodes), fleet.ByEfficiency) {
		replicas := heldByReplicas(n)
		tasks := min(r.Slots(n.Host.Facts.Capacity.Minus(n.Offer.Foreign).Minus(replicas), n), need)
		if tasks > 0 && l.hosts.Of(n).charge(l.trial, l.peak(n, replicas.CPU+r.CPU(tasks))-l.floor(n)) {
			need -= tasks
		}
	}
	return need == 0
}

// floor returns what a host would draw without batch jobs.
func (l *Ledger) floor(n *fleet.Node) protocol.Watts {
	switch cpu := heldByReplicas(n).CPU; {
	case cpu > 0:
		return l.peak(n, cpu)
	case n.Offer.StaysOn:
		return n.Host.Model().Watts.Idle()
	default:
		return n.Host.Model().OffWatts
	}
}

func heldByReplicas(n *fleet.Node) (held protocol.Resources) {
	for _, attempt := range n.Host.Attempts() {
		if attempt.Replica() != nil && attempt.Stop == "" {
			held = held.Plus(attempt.Reserved)
		}
	}
	return held
}

// AdmitBoot is CountBoot if the budgets allow the boot, and reports whether they do. An exceeded budget allows none,
// even if the boot is counted already, as it is while a host's power is unknown.
func (l *Ledger) AdmitBoot(n *fleet.Node) bool {
	a := l.hosts.Of(n)
	if slices.ContainsFunc(a.budgets, func(i int) bool { return l.left[i] < 0 }) {
		return false
	}
	a.booting = true // for peak
	a.booting = a.charge(l.left, l.peak(n, 0)-a.watts)
	return a.booting
}

// CountBoot counts a host as booting, although the state says that it is off, until ForgetBoot.
func (l *Ledger) CountBoot(n *fleet.Node) { l.hosts.Of(n).booting = true }

// ForgetBoot goes by the state again.
func (l *Ledger) ForgetBoot(n *fleet.Node) { l.hosts.Of(n).booting = false }

// Expect has each Reset count more work on a host, until ForgetExpected.
func (l *Ledger) Expect(n *fleet.Node, cpu protocol.CPU) {
	l.expected = append(l.expected, load{n, cpu})
}

// ForgetExpected undoes every Expect.
func (l *Ledger) ForgetExpected() { l.expected = l.expected[:0] }

// Shares divides the budgets among the hosts that are on and covered. Each gets the watts that it is counted for and
// an equal part of what is left over, which is negative while a budget is exceeded.
func (l *Ledger) Shares() map[*fleet.Node]protocol.Watts {
	if !l.Active() {
		return nil
	}
	awake := make([]protocol.Watts, len(l.budgets))
	for _, n := range l.fleet.Nodes {
		for _, i := range l.hosts.Of(n).budgets {
			if n.Host.Power == protocol.PowerOn {
				awake[i]++
			}
		}
	}
	shares := map[*fleet.Node]protocol.Watts{}
	for _, n := range l.fleet.Nodes {
		a := l.hosts.Of(n)
		if n.Host.Power != protocol.PowerOn || len(a.budgets) == 0 {
			continue
		}
		share := n.Host.Model().Watts.Peak()
		for _, i := range a.budgets {
			share = min(share, a.watts+l.left[i]/awake[i])
		}
		shares[n] = max(share, n.Host.Model().Watts.Idle()+1)
	}
	return shares
}
