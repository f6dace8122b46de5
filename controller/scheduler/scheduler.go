// Package scheduler places waiting tasks on hosts, and draws up and carries out the contracts of flexible jobs.
//
// It is pure, and only proposes: it never changes the state, and Apply checks each placement again. It switches no
// host on or off, but tells the orchestrator which hosts it needs and from when. Scheduler.Plan describes a round.
//
// The sub-packages hold the parts that need no queue: fleet (each host's room, now and later), estimate (runtimes),
// feasibility (what fits), hostindex (finding hosts in a large fleet), scoring (energy and rank), budget (watt budgets)
// and contracts (the search for a flexible job's slot). The tuned constants of each are in its tuning.go.
package scheduler

import (
	"time"

	"github.com/heporcloud/hepor/controller/scheduler/budget"
	"github.com/heporcloud/hepor/controller/scheduler/estimate"
	"github.com/heporcloud/hepor/controller/scheduler/feasibility"
	"github.com/heporcloud/hepor/controller/scheduler/fleet"
	"github.com/heporcloud/hepor/controller/scheduler/hostindex"
	"github.com/heporcloud/hepor/controller/scheduler/scoring"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/predictors"
	"github.com/heporcloud/hepor/protocol"
)

// The orchestrator describes hosts in these terms.
type (
	Node         = fleet.Node
	Offer        = fleet.Offer
	Availability = fleet.Availability
)

// The values of Availability.
const (
	Unavailable = fleet.Unavailable
	Ready       = fleet.Ready
	Starting    = fleet.Starting
	Stopping    = fleet.Stopping
	Asleep      = fleet.Asleep
)

// ByEfficiency orders hosts by the energy of a unit of work at full load, least first, then as they were added.
func ByEfficiency(a, b *Node) int { return fleet.ByEfficiency(a, b) }

// LeaveAhead returns how long before a host's maintenance a service's replicas begin to leave it.
func LeaveAhead(job *state.Job) time.Duration { return feasibility.LeaveAhead(job) }

// Policy, if it has an Order, replaces placement by lowest ERP with first come, first served and EASY backfill. Fair
// share and contracts are then off.
type Policy struct {
	// Name is recorded as the rule behind each placement.
	Name string
	// Order puts the hosts that have room for some of a job's tasks in the order in which to fill them. It may leave
	// some out, and the job waits if the rest are too few. They come in the order in which they were added.
	Order func(job *state.Job, nodes []*Node) []*Node
}

// Scheduler passes the engine's changes on to the parts that they concern, and runs those parts in a round.
type Scheduler struct {
	state *state.State
	// fcfs is set if a Policy replaces placement by ERP.
	fcfs  bool
	round round
	jobs  map[protocol.JobID]*queuedJob

	fleet      *fleet.Fleet
	index      hostindex.Index
	estimator  *estimate.Estimator
	infeasible *feasibility.Cache
	scorer     scoring.Scorer
	ledger     *budget.Ledger

	queue    jobQueue
	quotas   quotas
	backlog  backlog
	bookings bookings

	planner   planner
	erp       erpPlacer
	easy      easyPlacer
	drafter   drafter
	booker    booker
	explainer explainer
}

// New returns a scheduler without hosts or jobs.
func New(st *state.State, trained *predictors.Models, policy Policy) *Scheduler {
	s := &Scheduler{state: st, fcfs: policy.Order != nil, jobs: map[protocol.JobID]*queuedJob{}}
	r := &s.round
	s.fleet = fleet.New(st, &r.Clock, fleet.Hooks{RunOf: s.runOf, Changed: s.index.Invalidate})
	s.estimator = estimate.New(st, trained, s.fcfs)
	s.infeasible = feasibility.NewCache(s.fleet, &r.Clock)
	s.ledger = budget.New(st, s.fleet)
	s.queue = jobQueue{state: st, round: r, fcfs: s.fcfs}
	s.bookings = bookings{round: r}
	spans := &backfill{bookings: &s.bookings}
	s.quotas = quotas{state: st, round: r, backfill: spans}
	classes := &interference{state: st, predictors: trained, round: r, scorer: &s.scorer}
	s.planner = planner{state: st, round: r, fleet: s.fleet, ledger: s.ledger, quotas: &s.quotas}

	search := &hostSearch{
		round: r, fleet: s.fleet, ledger: s.ledger, scorer: &s.scorer, estimator: s.estimator, backfill: spans,
		bookings: &s.bookings, interference: classes,
		shortlist: shortlist{
			round: r, fleet: s.fleet, index: &s.index, ledger: s.ledger, scorer: &s.scorer, estimator: s.estimator,
			backfill: spans,
		},
	}
	s.erp = erpPlacer{
		state: st, round: r, fleet: s.fleet, ledger: s.ledger, estimator: s.estimator, quotas: &s.quotas,
		backlog: &s.backlog, backfill: spans, planner: &s.planner, search: search, interference: classes, fcfs: s.fcfs,
		pruner:   pruner{round: r, fleet: s.fleet, infeasible: s.infeasible, backfill: spans},
		throttle: throttle{state: st, round: r, fleet: s.fleet},
		batch:    batch{state: st, round: r, quotas: &s.quotas, interference: classes},
	}
	s.easy = easyPlacer{
		policy: policy, round: r, ledger: s.ledger, scorer: &s.scorer, quotas: &s.quotas, planner: &s.planner,
		search: search, services: &s.erp,
	}
	s.drafter = drafter{
		state: st, predictors: trained, round: r, fleet: s.fleet, estimator: s.estimator, queue: &s.queue,
		backlog: &s.backlog, board: board{state: st, round: r, fleet: s.fleet, bookings: &s.bookings},
	}
	s.booker = booker{
		state: st, round: r, fleet: s.fleet, ledger: s.ledger, quotas: &s.quotas, planner: &s.planner,
		bookings: &s.bookings, drafter: &s.drafter, board: &s.drafter.board, interference: classes,
	}
	s.explainer = explainer{state: st, round: r, fleet: s.fleet, queue: &s.queue, quotas: &s.quotas}
	return s
}

// Add adds a host, as Unavailable.
func (s *Scheduler) Add(host *state.Host) *Node { return s.fleet.Add(host) }

// Remove takes a host out.
func (s *Scheduler) Remove(n *Node) {
	s.fleet.Remove(n)
	s.round.stale = true
}

// HostChanged says that a command has touched a host.
func (s *Scheduler) HostChanged(n *Node) {
	s.bookings.noteHost(n)
	if s.fleet.HostChanged(n, s.estimator.Model(&n.Host.Facts, n.Model)) {
		s.round.stale = true
	}
}

// Offer replaces what the orchestrator says of a host.
func (s *Scheduler) Offer(n *Node, offer Offer) {
	s.ledger.ForgetBoot(n)
	if offer == n.Offer {
		return
	}
	if n.Claimed() && offer.Availability == Ready && n.Offer.Availability != Ready {
		s.erp.throttle.lift() // or the host might sleep again before it is used
	}
	s.fleet.SetOffer(n, offer)
	s.round.stale = true
}

// JobChanged says that a command has touched a job. It puts the job where it now belongs: in the queue, with the
// bookings, among those whose begin time is to come, or nowhere while something else holds it back.
func (s *Scheduler) JobChanged(job *state.Job) {
	j := s.jobs[job.ID]
	if j == nil {
		if job.State.Ended() {
			return
		}
		j = newQueuedJob(job, s.estimator)
		s.jobs[job.ID] = j
	}
	if job.Size != nil { // what a right-sized job's waiting tasks take changes as they start or must run again
		j.each = job.Each()
		j.minCPU = j.each.CPU * protocol.CPU(j.needs.Together(job.Spec.Tasks))
	}
	if j.priority != job.Spec.Priority || j.timeLimit != job.Spec.TimeLimit {
		s.queue.set(j, false)
		j.priority, j.timeLimit = job.Spec.Priority, job.Spec.TimeLimit
		s.estimator.Predict(&j.Estimate)
	}
	if job.Service != nil { // an update may have changed anything
		j.each, j.minCPU = job.Spec.Footprint(), job.Spec.Cores
		s.estimator.Predict(&j.Estimate)
		s.round.stale = s.round.stale || j.queued || job.Waiting > 0
	}
	free := job.Placeable() && !s.queue.holdUntilBegin(j)
	byContract := false
	if job.Spec.Flexibility != nil && !s.fcfs {
		if job.Booked() && job.Contract.Promise.Kind == protocol.ContractResized && j.slot == nil {
			j.each, j.minCPU = job.Spec.Footprint(), job.Spec.Width()
			s.estimator.Predict(&j.Estimate)
		}
		byContract = s.bookings.update(j, free)
	}
	j.updateRequirements()
	s.queue.set(j, free && !byContract)
	if job.State.Ended() {
		delete(s.jobs, job.ID)
	}
}

// SetAside takes the place of JobChanged for a job that must not be looked at. Its attempts still occupy their hosts.
func (s *Scheduler) SetAside(job *state.Job) {
	if job.State.Ended() {
		delete(s.jobs, job.ID)
	} else if s.jobs[job.ID] == nil {
		s.jobs[job.ID] = blankJob(job, s.estimator)
	}
}

// Committed says that all that was proposed has been applied or refused.
func (s *Scheduler) Committed() { s.fleet.DropTentative() }

// runOf accepts an attempt that is being stopped even if its job has ended.
func (s *Scheduler) runOf(attempt *state.Attempt) *estimate.Run {
	var of *estimate.Estimate
	if j := s.jobs[attempt.Job().ID]; j != nil {
		of = &j.Estimate
	}
	return of.RunOf(attempt)
}
