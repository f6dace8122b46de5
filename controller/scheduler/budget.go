package scheduler

import (
	"slices"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// ledger admits work and boots within the watt budgets. It reckons that every task uses all the cores that it reserves.
type ledger struct {
	budgets []protocol.Budget
	// left is the room in each budget, and trial the same after the option that is being put together.
	left, trial []protocol.Watts
	// refusing marks the budgets that have cut an option short, and closed those that admit no more in this round.
	refusing, closed []bool
	// moves have been proposed, and are not in the state yet.
	moves []move
}

type move struct {
	to  *Node
	cpu protocol.CPU
}

// draw is a host's line in the ledger.
type draw struct {
	budgets []int
	cpu     protocol.CPU
	watts   protocol.Watts
}

// planned returns the most that a host should draw with this much work on it or on its way to it.
func planned(n *Node, cpu protocol.CPU) protocol.Watts {
	host, model := n.Host, n.Host.Model()
	if host.Facts.Capacity.CPU == 0 {
		return 0
	}
	loaded := model.Watts.At(float64(cpu) / float64(host.Facts.Capacity.CPU))
	// One whose power is unknown may still be booting. So may one that a late packet finds just after its shutdown.
	mayBoot := host.Config.Sleep && host.Config.Control.Driver == protocol.WakeOnLAN
	switch {
	case host.Power == protocol.PowerOff && cpu == 0 && !n.admitted:
		return model.OffWatts
	case !mayBoot && (host.Power == protocol.PowerOn || host.Power == protocol.PowerStopping && cpu == 0):
		return max(loaded, model.Shutdown.Watts)
	default:
		return max(loaded, model.Boot.Watts, model.Shutdown.Watts)
	}
}

func (l *ledger) reset(s *Scheduler) {
	l.budgets, l.left = s.state.Settings.Budgets, l.left[:0]
	if len(l.budgets) == 0 {
		return
	}
	l.refusing, l.closed = l.refusing[:0], l.closed[:0]
	for _, budget := range l.budgets {
		l.left, l.refusing, l.closed = append(l.left, budget.Watts), append(l.refusing, false), append(l.closed, false)
	}
	for _, n := range s.nodes {
		cpu := n.Host.Reserved().CPU
		if n.Host.Power == protocol.PowerOn || n.Host.Power == protocol.PowerUnknown {
			cpu += n.offer.Foreign.CPU
		}
		n.draw = draw{budgets: n.draw.budgets[:0], cpu: cpu, watts: planned(n, cpu)}
		for i, budget := range l.budgets {
			if budget.Group == "" || slices.Contains(n.Host.Config.Groups, budget.Group) {
				n.draw.budgets, l.left[i] = append(n.draw.budgets, i), l.left[i]-n.draw.watts
			}
		}
	}
	for _, m := range l.moves {
		l.spend(m.to, m.cpu)
	}
}

func (l *ledger) beginTrial() { l.trial = append(l.trial[:0], l.left...) }

// afford returns how many of some tasks the budgets allow on a host, and counts them in the trial.
func (l *ledger) afford(n *Node, each protocol.CPU, tasks int) int {
	if len(l.budgets) == 0 {
		return tasks
	}
	if at := slices.IndexFunc(n.draw.budgets, func(i int) bool { return l.closed[i] }); at >= 0 && tasks > 0 {
		l.refusing[n.draw.budgets[at]] = true
		return 0
	}
	for ; tasks > 0; tasks-- {
		watts := planned(n, n.draw.cpu+each*protocol.CPU(tasks)) - n.draw.watts
		if /* rule:budget */ charge(l.trial, n, watts) {
			break
		}
		for _, i := range n.draw.budgets {
			l.refusing[i] = l.refusing[i] || watts > l.trial[i]
		}
	}
	return tasks
}

func (l *ledger) forgetRefusals() { clear(l.refusing) }

// refused reports whether a budget has cut an option short since forgetRefusals.
func (l *ledger) refused() bool { return slices.Contains(l.refusing, true) }

// closeRefusing keeps the budgets that have refused a job from all later jobs, and reports whether any was open.
func (l *ledger) closeRefusing() (changed bool) {
	for i, refusing := range l.refusing {
		if refusing && !l.closed[i] {
			l.closed[i], changed = true, true
		}
	}
	return changed
}

// charge takes watts out of each of a host's budgets, if all have the room.
func charge(left []protocol.Watts, n *Node, watts protocol.Watts) bool {
	if slices.ContainsFunc(n.draw.budgets, func(i int) bool { return watts > left[i] && watts > 0 }) {
		return false
	}
	for _, i := range n.draw.budgets {
		left[i] -= watts
	}
	return true
}

func (l *ledger) spend(n *Node, cpu protocol.CPU) {
	if len(l.budgets) == 0 {
		return
	}
	n.draw.cpu += cpu
	watts := planned(n, n.draw.cpu)
	for _, i := range n.draw.budgets {
		l.left[i] -= watts - n.draw.watts
	}
	n.draw.watts = watts
}

// couldEverAfford reports whether a job would fit the budgets once all other jobs had ended and their hosts
// slept. Replicas do not end.
func (l *ledger) couldEverAfford(e *entry, nodes []*Node) bool {
	l.beginTrial()
	rest := func(n *Node) protocol.Watts {
		if cpu := n.lasting().CPU; cpu > 0 {
			return planned(n, cpu)
		} else if n.offer.StaysOn {
			return n.Host.Model().Watts.Idle()
		}
		return n.Host.Model().OffWatts
	}
	for _, n := range nodes {
		charge(l.trial, n, min(rest(n)-n.draw.watts, 0))
	}
	need := e.need(e.job.Waiting)
	for _, n := range slices.SortedFunc(slices.Values(nodes), Frugal) {
		lasting := n.lasting()
		tasks := min(e.slots(n.Host.Facts.Capacity.Minus(n.offer.Foreign).Minus(lasting), n), need)
		if tasks > 0 && charge(l.trial, n, planned(n, lasting.CPU+e.each.CPU*protocol.CPU(tasks))-rest(n)) {
			need -= tasks
		}
	}
	return need == 0
}

// lasting returns what the replicas on a host hold.
func (n *Node) lasting() (held protocol.Resources) {
	for _, attempt := range n.Host.Attempts() {
		if attempt.Replica() != nil && attempt.Stop == "" {
			held = held.Plus(attempt.Reserved)
		}
	}
	return held
}

// AdmitBoot reports whether the budgets allow a host to boot now, and if so counts on it. A boot that the latest round
// asked for was admitted together with the work that it is for.
func (s *Scheduler) AdmitBoot(n *Node) bool {
	if len(s.state.Settings.Budgets) == 0 || n.woken == s.round && n.listed {
		n.admitted = true
		return true
	}
	s.ledger.reset(s)
	if s.placing() {
		return false
	}
	if slices.ContainsFunc(n.draw.budgets, func(i int) bool { return s.ledger.left[i] < 0 }) {
		return false // even if its boot is counted already, as it is while its power is unknown
	}
	n.admitted = true
	n.admitted = charge(s.ledger.left, n, planned(n, 0)-n.draw.watts)
	return n.admitted
}

// placing reports whether the latest round's placements, and so their watts, are not in the state yet.
func (s *Scheduler) placing() bool {
	return slices.ContainsFunc(s.plan.Places, func(place *state.Place) bool {
		return s.state.Jobs[place.Job] != nil && place.First > s.state.LastAttempt
	})
}

// Expect counts the target of a migration against the budgets until ForgetExpected.
func (s *Scheduler) Expect(n *Node, cpu protocol.CPU) {
	s.ledger.moves = append(s.ledger.moves, move{n, cpu})
}

// ForgetExpected says that the migrations that were proposed have been applied or refused.
func (s *Scheduler) ForgetExpected() { s.ledger.moves = s.ledger.moves[:0] }

// AdmitLoad reports whether the budgets allow more work on a host, on top of what the state holds and of all that it
// has admitted since the last call with fresh set.
func (s *Scheduler) AdmitLoad(n *Node, cpu protocol.CPU, fresh bool) bool {
	if fresh {
		s.ledger.reset(s)
	}
	s.ledger.beginTrial()
	if len(s.ledger.budgets) > 0 && s.placing() || s.ledger.afford(n, cpu, 1) == 0 {
		return false
	}
	s.ledger.spend(n, cpu)
	return true
}

// Shares divides the budgets among the hosts that are on and have one: each gets its planned watts and an equal part
// of what is left over, which is negative while a budget is exceeded.
func (s *Scheduler) Shares() map[*Node]protocol.Watts {
	l := &s.ledger
	if l.reset(s); len(l.budgets) == 0 {
		return nil
	}
	awake := make([]protocol.Watts, len(l.budgets))
	for _, n := range s.nodes {
		for _, i := range n.draw.budgets {
			if n.Host.Power == protocol.PowerOn {
				awake[i]++
			}
		}
	}
	shares := map[*Node]protocol.Watts{}
	for _, n := range s.nodes {
		if n.Host.Power != protocol.PowerOn || len(n.draw.budgets) == 0 {
			continue
		}
		share := n.Host.Model().Watts.Peak()
		for _, i := range n.draw.budgets {
			share = min(share, n.draw.watts+l.left[i]/awake[i])
		}
		shares[n] = max(share, n.Host.Model().Watts.Idle()+1)
	}
	return shares
}
