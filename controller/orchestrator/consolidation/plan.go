package consolidation

import (
	"cmp"
	"slices"

	"github.com/heporcloud/hepor/protocol"
)

// Plan returns Hepor's moves for a round: first off drained hosts, then off overloaded ones, and last those that empty
// a host so that it can sleep. It books them, so a round can be planned only once.
func Plan(r *Round) []Move {
	r.Begin()
	p := planner{Round: r}
	for _, h := range r.Hosts {
		if h.Drained && !r.searchesExhausted() {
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

func (r *Round) searchesExhausted() bool { return r.MaxSearches > 0 && r.searches >= r.MaxSearches }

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
		if to.isSource || !r.fits(task, to, margin) {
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

// rank orders a task's targets by energy times runtime. It uses the slope of a host's whole power curve, since the
// slope at its present load says little about its load in an hour.
func (m *Move) rank() float64 {
	to := m.To
	work := float64(m.Task.demandOn(to).Mean / to.Capacity())
	watts := float64(to.Model.Watts.Peak()-to.Model.OffWatts) * max(work, 1e-4)
	if to.tasks == 0 {
		watts += float64(to.idleGain())
	} else if stay := m.timeOnTarget(); stay > to.busyUntil {
		watts += outlastWeight * float64(to.idleGain()) * float64(stay-to.busyUntil) / float64(stay)
	}
	if to.Asleep && to.tasks == 0 {
		watts *= asleepFactor
	}
	spare := 1 - float64(to.demand.Within(packMargin)/to.Capacity())
	return watts * m.Slowdown * m.Slowdown * (1 + spareWeight*spare)
}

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
	h.isSource = true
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
	if !p.Oversubscribed && h.Foreign == 0 || h.Drained || p.searchesExhausted() || !h.overloaded(&Task{}) {
		return
	}
	h.isSource = true
	benefit := func(t *Task) float64 {
		if h.overloaded(t) {
			return float64(t.Latest+t.Demand.Mean) - float64(4*h.Capacity())
		}
		gain := float64(h.demand.Within(packMargin) - h.demand.Minus(t.Demand).Within(packMargin))
		need := float64(h.demand.Within(relievedMargin) - h.Capacity())
		return min(gain, need) - excessWeight*max(gain-need, 0) - float64(secondWork)*t.Takes.Seconds()
	}
	tasks := slices.DeleteFunc(largestFirst(h), func(t *Task) bool { return t.Fixed || t.Remaining < 2*t.Takes })
	for len(tasks) > 0 && h.overloaded(&Task{}) && (h.tasks > 1 || h.Foreign > 0) && len(p.moves) < p.Budget {
		task := slices.MaxFunc(tasks, func(a, b *Task) int { return cmp.Compare(benefit(a), benefit(b)) })
		if move, found := p.Target(task, ToRelieve); found {
			p.book(move)
		}
		tasks = slices.DeleteFunc(tasks, func(t *Task) bool { return t == task })
	}
}

// emptyHosts empties whole hosts, those with the most to save for the work that they do first.
func (p *planner) emptyHosts() {
	sources := slices.DeleteFunc(slices.Clone(p.Hosts), func(h *Host) bool {
		return len(h.Tasks) == 0 || h.Needed || h.isSource ||
			slices.ContainsFunc(h.Tasks, func(t Task) bool { return t.Fixed || t.CoolingDown })
	})
	waste := func(h *Host) float64 {
		watts := h.Model.Watts.At(float64(h.demand.Mean/h.Capacity())) - h.Model.OffWatts
		return float64(watts) / float64(h.demand.Within(1)+moveWork*Work(len(h.Tasks)))
	}
	slices.SortStableFunc(sources, func(a, b *Host) int { return cmp.Compare(waste(b), waste(a)) })
	failures := 0
	for _, h := range sources {
		overBudget := len(p.moves) > 0 && len(p.moves)+len(h.Tasks) > p.Budget || p.Budget <= 0
		if h.isTarget || overBudget || p.searchesExhausted() {
			continue
		}
		failures++
		if emptied := p.empty(h); emptied {
			failures = 0
		}
		if failures == maxFailures {
			return
		}
	}
}

// empty books the moves of all of a host's tasks, the largest saving first, or of none.
func (p *planner) empty(h *Host) bool {
	before := len(p.moves)
	h.isSource = true
	var saving protocol.Joules
	for _, task := range largestFirst(h) {
		move, found := p.Target(task, ToSave)
		if !found {
			break
		}
		move.Evaluate()
		p.book(move)
		saving += move.Saving
	}
	moves := p.moves[before:]
	pays := len(moves) == len(h.Tasks) && saving > 0
	if pays {
		pays = shareGain(moves)
	}
	if pays {
		slices.SortStableFunc(moves, func(a, b Move) int { return cmp.Compare(b.Saving, a.Saving) })
		return true
	}
	for i := range slices.Backward(moves) {
		moves[i].Unbook()
	}
	p.moves, h.isSource = p.moves[:before], false
	return false
}

// shareGain divides the gain of emptying a host among its moves, and reports whether each then pays. The host sleeps
// only if all of them happen, so they also share the cost of waking a target or of keeping it on for longer.
func shareGain(moves []Move) bool {
	var gain, before, after float64
	for i := range moves {
		m := &moves[i]
		watts := float64(m.Task.wattsOnSource())
		gain += float64(m.Saving + m.Task.Cost)
		before, after = before+watts, after+(watts-float64(m.Gain))*m.Slowdown
	}
	var weight float64
	for i := range moves {
		weight += float64(moves[i].Task.Cost) * max(moves[i].Task.Remaining-moves[i].Task.Takes, 0).Seconds()
	}
	if after >= before || weight == 0 { // the paper's efficiency factor: energy times runtime must fall
		return false
	}
	for i := range moves {
		m := &moves[i]
		m.Gain = protocol.Watts(gain * float64(m.Task.Cost) / weight)
		m.Saving = m.Gain.Over(max(m.Task.Remaining-m.Task.Takes, 0)) - m.Task.Cost
		if float64(m.Saving) <= (minPayback-1)*float64(m.Task.Cost) {
			return false
		}
	}
	return true
}
