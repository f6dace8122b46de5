package consolidation

import (
	"cmp"
	"slices"

	"github.com/heporcloud/hepor/protocol"
)

// maxFailures is how many hosts in a row may turn out not to be worth emptying before a round gives up.
const maxFailures = 16

// Plan returns Hepor's moves for a round, which it uses up.
func Plan(r *Round) []Move {
	r.Begin()
	p := planner{Round: r}
	for _, h := range r.Hosts {
		if h.Drained && !r.spent() {
			p.drain(h)
		}
	}
	if r.DrainOnly {
		return p.moves
	}
	for _, h := range r.Hosts {
		p.relieve(h)
	}
	p.emptyHosts()
	return p.moves
}

func (r *Round) spent() bool { return r.MaxSearches > 0 && r.searches >= r.MaxSearches }

type planner struct {
	*Round
	moves []Move
}

func (p *planner) book(move Move) {
	move.Book()
	p.moves = append(p.moves, move)
}

// fits reports whether a host keeps its margin with one more task.
func (r *Round) fits(task *Task, to *Host, margin float64) bool {
	if to.Foreign == 0 && (!r.Oversubscribed || to.tasks == 0) {
		return true
	}
	return to.latest+task.Latest <= to.Capacity() && to.demand.Plus(task.demandOn(to)).Within(margin) <= to.Capacity()
}

// Target returns the best move of a task, if it has any: to the host where it adds the fewest watts, and of hosts that
// are alike in that, the fullest.
func (r *Round) Target(task *Task, purpose Purpose) (best Move, found bool) {
	var least float64
	r.searches++
	margin := packMargin
	if purpose == ToSave {
		margin += marginPerTask * float64(len(task.host.Tasks))
	}
	for _, to := range r.Hosts {
		if to.giving || !r.fits(task, to, margin) {
			continue
		}
		move, ok := r.Propose(task, to, purpose)
		if !ok {
			continue
		}
		if cost := move.rank(); !found || cost < least {
			best, least, found = move, cost, true
		}
	}
	return best, found
}

// rank orders a task's targets by energy times runtime. It goes by the slope of a host's whole curve, since the next
// stretch of it says little about where the host will be in an hour.
func (m *Move) rank() float64 {
	to := m.To
	work := float64(m.Task.demandOn(to).Mean / to.Capacity())
	watts := float64(to.Model.Watts.Peak()-to.Model.OffWatts) * max(work, 1e-4)
	if to.tasks == 0 {
		watts += float64(to.idleGain())
	} else if stay := m.stay(); stay > to.busyUntil {
		watts += outlastWeight * float64(to.idleGain()) * float64(stay-to.busyUntil) / float64(stay)
	}
	if to.Asleep && to.tasks == 0 {
		watts *= asleepFactor
	}
	spare := 1 - float64(to.demand.Within(packMargin)/to.Capacity())
	return watts * m.Slowdown * m.Slowdown * (1 + spareWeight*spare)
}

// The weights in rank: of the idle watts while a task outlasts its target's others, of the target's spare capacity, and
// of a target that must be woken first.
const (
	outlastWeight = 0.3
	spareWeight   = 0.1
	asleepFactor  = 1.5
)

// largestFirst lists the tasks of a host, since the large ones are the hard ones to place.
func largestFirst(h *Host) []*Task {
	tasks := make([]*Task, len(h.Tasks))
	for i := range h.Tasks {
		tasks[i] = &h.Tasks[i]
	}
	slices.SortStableFunc(tasks, func(a, b *Task) int { return cmp.Compare(b.Demand.Within(1), a.Demand.Within(1)) })
	return tasks
}

func (p *planner) drain(h *Host) {
	h.giving = true
	for _, task := range slices.DeleteFunc(largestFirst(h), func(t *Task) bool { return t.Fixed }) {
		if move, found := p.Target(task, ToDrain); found && len(p.moves) < p.Budget {
			p.book(move)
		}
	}
}

// overloaded reports whether a host would be over its capacity now, or likely to be, even without a task.
func (h *Host) overloaded(without *Task) bool {
	return h.latest-without.Latest > h.Capacity() || h.demand.Minus(without.Demand).Within(reliefMargin) > h.Capacity()
}

// relieve takes tasks off an overloaded host. Of those that would end the overload alone it takes the one that leaves
// the host safest for the time that its move takes. If none would, it takes the busiest and looks again.
func (p *planner) relieve(h *Host) {
	if !p.Oversubscribed && h.Foreign == 0 || h.Drained || p.spent() || !h.overloaded(&Task{}) {
		return
	}
	h.giving = true
	worth := func(t *Task) float64 {
		if h.overloaded(t) {
			return float64(t.Latest+t.Demand.Mean) - float64(4*h.Capacity())
		}
		gain := float64(h.demand.Within(packMargin) - h.demand.Minus(t.Demand).Within(packMargin))
		need := float64(h.demand.Within(relievedMargin) - h.Capacity())
		return min(gain, need) - excessWeight*max(gain-need, 0) - float64(secondWork)*t.Takes.Seconds()
	}
	tasks := slices.DeleteFunc(largestFirst(h), func(t *Task) bool { return t.Fixed || t.Remaining < 2*t.Takes })
	for len(tasks) > 0 && h.overloaded(&Task{}) && (h.tasks > 1 || h.Foreign > 0) && len(p.moves) < p.Budget {
		task := slices.MaxFunc(tasks, func(a, b *Task) int { return cmp.Compare(worth(a), worth(b)) })
		if move, found := p.Target(task, ToRelieve); found {
			p.book(move)
		}
		tasks = slices.DeleteFunc(tasks, func(t *Task) bool { return t == task })
	}
}

// Exchange rates for choosing what to move. Taking more off a host than it needs counts a little against a task, and so
// does each second of its move. Each move that emptying a host takes counts like moveWork more work on that host.
const (
	excessWeight      = 0.1
	secondWork   Work = 15
	moveWork     Work = 600
)

// emptyHosts empties whole hosts, those with the most to save for the work that they do first.
func (p *planner) emptyHosts() {
	sources := slices.DeleteFunc(slices.Clone(p.Hosts), func(h *Host) bool {
		return len(h.Tasks) == 0 || h.Needed || h.giving ||
			slices.ContainsFunc(h.Tasks, func(t Task) bool { return t.Fixed || t.Resting })
	})
	waste := func(h *Host) float64 {
		watts := h.Model.Watts.At(float64(h.demand.Mean/h.Capacity())) - h.Model.OffWatts
		return float64(watts) / float64(h.demand.Within(1)+moveWork*Work(len(h.Tasks)))
	}
	slices.SortStableFunc(sources, func(a, b *Host) int { return cmp.Compare(waste(b), waste(a)) })
	failures := 0
	for _, h := range sources {
		switch {
		case h.received || len(p.moves) > 0 && len(p.moves)+len(h.Tasks) > p.Budget || p.Budget <= 0 || p.spent():
		case p.empty(h):
			failures = 0
		default:
			if failures++; failures == maxFailures {
				return
			}
		}
	}
}

// empty books the moves of all of a host's tasks, the largest saving first, or of none.
func (p *planner) empty(h *Host) bool {
	before := len(p.moves)
	h.giving = true
	var saving protocol.Joules
	for _, task := range largestFirst(h) {
		move, found := p.Target(task, ToSave)
		if !found {
			break
		}
		move.Judge()
		p.book(move)
		saving += move.Saving
	}
	moves := p.moves[before:]
	if len(moves) == len(h.Tasks) && saving > 0 && share(moves) {
		slices.SortStableFunc(moves, func(a, b Move) int { return cmp.Compare(b.Saving, a.Saving) })
		return true
	}
	for i := range slices.Backward(moves) {
		moves[i].Unbook()
	}
	p.moves, h.giving = p.moves[:before], false
	return false
}

// share divides the gain of emptying a host among its moves, and reports whether each then pays. The host sleeps only
// if all go, so the gain is their common one: the move that opens or prolongs a target does not bear that alone.
func share(moves []Move) bool {
	var gain, here, slowed float64
	for i := range moves {
		m := &moves[i]
		watts := float64(m.Task.here())
		gain += float64(m.Saving + m.Task.Cost)
		here, slowed = here+watts, slowed+(watts-float64(m.Gain))*m.Slowdown
	}
	var weight float64
	for i := range moves {
		weight += float64(moves[i].Task.Cost) * max(moves[i].Task.Remaining-moves[i].Task.Takes, 0).Seconds()
	}
	if slowed >= here || weight == 0 { // the paper's efficiency factor: energy times runtime must fall
		return false
	}
	for i := range moves {
		m := &moves[i]
		m.Gain = protocol.Watts(gain * float64(m.Task.Cost) / weight)
		m.Saving = m.Gain.Over(max(m.Task.Remaining-m.Task.Takes, 0)) - m.Task.Cost
		if float64(m.Saving) <= (caution-1)*float64(m.Task.Cost) {
			return false
		}
	}
	return true
}
