package scheduler

import (
	"github.com/heporcloud/hepor/controller/scheduler/feasibility"
	"github.com/heporcloud/hepor/controller/scheduler/fleet"
	"github.com/heporcloud/hepor/controller/scheduler/scoring"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// Plan is the outcome of a round. It is valid until the next.
type Plan struct {
	Places []*state.Place
	// Bookings are to be proposed after Places, whose room they may count on.
	Bookings []state.Command
	// Used are the hosts of Places, and Changed those whose NeededFrom is new.
	Used, Changed []*Node
	Wakes         []Wake
	// Again is when to plan again even if nothing changes.
	Again state.Time
}

// Wake asks for a sleeping host.
type Wake struct {
	Node *Node
	Job  protocol.JobID
}

// round is what the parts of the scheduler share about the round under way, or between rounds about the latest.
type round struct {
	fleet.Clock
	plan Plan
	// stale is set when another round could decide something new.
	stale bool
	// openCPU is the CPU that no task holds or has been given. It rules out most of a long queue at a glance.
	openCPU protocol.CPU
	// awaited is the last host that is not ready on which the round has reserved room.
	awaited *Node
}

// againAt asks for another round by a time.
func (r *round) againAt(at state.Time) { r.plan.Again = min(r.plan.Again, at) }

// Reconsider asks for a round.
func (s *Scheduler) Reconsider() { s.round.stale = true }

// Stale reports whether a round could decide anything new.
func (s *Scheduler) Stale() bool {
	return s.round.stale && (len(s.queue.sorted)+len(s.queue.notBegun)+s.bookings.jobs() > 0 || s.fleet.AnyClaims())
}

// Plan runs a scheduling round.
//
// The caller runs one whenever Stale is true or the last plan's Again has come, and time never goes back. Before it,
// the last plan's commands must have been applied or refused, and every change passed on through JobChanged,
// HostChanged, Offer and Committed. After it, the caller proposes Places and then Bookings, asks for the Wakes, and
// keeps each host on or has it up by its NeededFrom.
//
// A round drops all claims and plans afresh, in this order, so that each step outranks those after it:
//
//  1. Booked jobs whose slots have come start, or are booked again. Hosts are kept or woken for later bookings.
//  2. The queue is placed, by priority, fair share and age. A job starts now, or claims room on hosts that are booting
//     or will soon be cheaper. The first job that must wait for others to end is the head of the queue, and claims the
//     room that it is predicted to get. The jobs behind it start only where they are expected to delay no claim.
//  3. Flexible jobs that want a contract are booked into the room that is left.
//
// Only what starts now or is booked becomes a command. Claims are not replicated, so a new leader loses nothing. No
// placement exceeds a host's room, its owner's quota or a watt budget, as far as the scheduler has been told.
//
// A round's work is bounded in counts and never in time, so the same calls give the same plan on any machine. A round
// that reaches a bound asks for another, through Stale or Again. While rounds are throttled, the plan is empty, the
// claims stay, and Again is the end of the pause. A panic is passed on as a *state.Panic that names the job or host at
// fault where that is known, and the scheduler must not be used after it.
func (s *Scheduler) Plan(now state.Time) *Plan {
	r, p := &s.round, &s.round.plan
	*p = Plan{Places: p.Places[:0], Used: p.Used[:0], Changed: p.Changed[:0], Wakes: p.Wakes[:0], Again: state.Never}
	if until := s.erp.throttle.until; now < until {
		p.Again = until
		return p
	}
	s.beginRound(now)
	if len(s.queue.sorted)+s.bookings.jobs() > 0 {
		order := s.beginPlacing()
		s.booker.startDue()
		s.booker.advanceLate()
		s.booker.keepHosts()
		s.booker.review()
		if s.fcfs {
			s.easy.placeAll(order)
		} else {
			s.erp.placeAll(order)
		}
		s.booker.bookRequested()
	}
	r.plan.Changed = s.fleet.PublishClaims(r.plan.Changed)
	return p
}

func (s *Scheduler) beginRound(now state.Time) {
	r := &s.round
	r.Now, r.awaited = now, nil
	for j := s.queue.popBegun(); j != nil; j = s.queue.popBegun() {
		s.JobChanged(j.job)
	}
	r.Round++
	s.erp.pruner.sweep.begin(r.Round, r.stale)
	r.stale = false
	rules := feasibility.Rules{Oversubscribe: s.state.Settings.Oversubscribe, Maintenance: len(s.state.Windows) > 0}
	s.infeasible.BeginRound(rules, len(s.queue.sorted))
	s.backlog.advance(now)
	s.fleet.ClearClaims()
}

// beginPlacing resets what a round spends, and returns the queue in the order in which to place it.
func (s *Scheduler) beginPlacing() (roundQueue []*queuedJob) {
	s.round.openCPU = s.fleet.OpenCPU
	s.quotas.reset()
	s.ledger.Reset()
	roundQueue = s.queue.roundQueue()
	demand := s.fleet.Capacity - s.fleet.OpenCPU
	for _, j := range roundQueue[:min(len(roundQueue), scarcityJobs)] {
		demand += j.minCPU
	}
	s.scorer = scoring.NewScorer(s.round.Now, s.state.Settings.SpeedWeight, demand, s.fleet.Capacity)
	return roundQueue
}
