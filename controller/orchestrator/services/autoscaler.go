package services

import (
	"fmt"
	"math"
	"time"

	"github.com/heporcloud/hepor/controller/orchestrator/autoscale"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// ReplicaLoad is what one replica of a service has done lately.
type ReplicaLoad struct {
	Attempt protocol.AttemptID
	// Load is in the unit of the service's protocol.LoadSource.
	Load float64
	CPU  protocol.CPU
}

// valid reports whether the load is a number that the state can hold.
func (l ReplicaLoad) valid() bool { return l.Load >= 0 && l.Load <= maxLoad }

// ForecastFit is slow work on a service's forecast, to be run outside the step. Its result goes to ForecastFitted.
type ForecastFit struct {
	Job protocol.JobID
	*autoscale.ForecastFit
}

// autoscaler follows the load of all services, and scales each of them at every tick. Their ticks fall together.
type autoscaler struct {
	*cluster
	sizer Sizer

	byJob map[protocol.JobID]*scaler
	// loads has the latest report of each live replica.
	loads map[protocol.AttemptID]ReplicaLoad
	// reported are the services whose load may have changed since it was last measured.
	reported []*scaler
	tickAt   state.Time
	fits     []ForecastFit
}

// scaler is what the leader has seen of one service.
type scaler struct {
	job      *state.Job
	gauge    *autoscale.Gauge
	capacity capacityModel
	// reported is set when the load may have changed since it was last measured.
	reported bool
	// swapAt is when to look for more efficient hosts, and alertAt the earliest time of another alert.
	swapAt, alertAt state.Time
	// allServedAt is when no replica was last waiting to serve.
	allServedAt state.Time
}

// record takes in the load of a host's replicas, and learns their capacity from it.
func (a *autoscaler) record(h *state.Host, loads []ReplicaLoad) {
	for _, load := range loads {
		attempt := h.Attempt(load.Attempt)
		if attempt == nil || attempt.Replica() == nil {
			continue
		}
		a.loads[load.Attempt] = load
		if attempt.Job().Cancelled {
			continue
		}
		s := a.scalerOf(attempt.Job())
		if !s.reported {
			s.reported, a.reported = true, append(a.reported, s)
		}
		s.capacity.learn(h, attempt, load)
	}
}

// forgetEnded drops the loads of a service's replicas that have ended.
func (a *autoscaler) forgetEnded(job *state.Job) {
	for _, attempt := range job.Attempts() {
		if attempt.Result != nil {
			delete(a.loads, attempt.ID)
		}
	}
}

// loadOfReplica returns the load of a replica that serves, if that is known. It is not for one of another revision
// whose metric counts something else.
func (a *autoscaler) loadOfReplica(job *state.Job, task int) (autoscale.Load, bool) {
	attempt := job.Tasks[task].Attempt
	if !job.Serving(task) || attempt.Submission().Spec.Service.Load.Metric != job.Spec.Service.Load.Metric {
		return 0, false
	}
	h := a.byName[attempt.Host]
	load, reported := a.loads[attempt.ID]
	if !reported || h.power.Agent() == protocol.AgentSilent || !load.valid() {
		return 0, false
	}
	if job.LoadUnit() == state.ReferenceCores {
		return autoscale.Load(load.Load * relativeSpeed(h.Host)), true
	}
	return autoscale.Load(load.Load), true
}

// scalerOf begins to follow a service, or begins again if its load is now measured in another way.
func (a *autoscaler) scalerOf(job *state.Job) *scaler {
	s, window, now := a.byJob[job.ID], a.state.Settings.ScaleWindow.Std(), a.queue.Now()
	if s != nil && s.gauge.Window() == window && s.capacity.unit == job.LoadUnit() {
		s.capacity.followSize()
		return s
	}
	s = &scaler{job: job, capacity: newCapacityModel(job), allServedAt: now}
	var past []float64
	if d := job.Demand; d != nil && d.Source == job.LoadUnit() && d.Step == autoscale.Step(window) {
		past = pastOf(d, now)
	}
	s.gauge = autoscale.NewGauge(window, time.Duration(now), past)
	if a.sizer != nil {
		s.gauge.Skip()
	}
	// A search for more efficient hosts goes through the whole fleet, so services have theirs at different ticks.
	ticksPerStep := autoscale.Step(window) / autoscale.Tick(window)
	s.swapAt = now.Add(time.Duration(job.ID%protocol.JobID(ticksPerStep)) * autoscale.Tick(window))
	a.byJob[job.ID], a.tickAt = s, min(a.tickAt, state.Time(s.gauge.Next()))
	return s
}

// pastOf returns the peaks of the recorded steps, and NaN for each step that has no record or has passed since.
func pastOf(d *state.Demand, now state.Time) []float64 {
	gap := int64(time.Duration(now)/d.Step) - d.End
	if gap < 0 || gap > maxGapRatio*int64(len(d.Peaks)) {
		return nil
	}
	past := make([]float64, len(d.Peaks)+int(gap))
	for i := range past {
		past[i] = math.NaN()
		if i < len(d.Peaks) && d.Peaks[i] != state.NoLoad {
			past[i] = float64(fromMilli(d.Peaks[i]))
		}
	}
	return past
}

func fromMilli(milli state.MilliLoad) autoscale.Load { return autoscale.Load(milli) / 1000 }

func toMilli(load autoscale.Load) state.MilliLoad {
	return state.MilliLoad(math.Round(1000 * float64(min(max(load, 0), maxLoad))))
}

// scale is Manager.Scale for the live services.
func (a *autoscaler) scale(jobs []*state.Job) {
	if len(jobs)+len(a.byJob) == 0 {
		return
	}
	if len(a.byJob) != len(jobs) {
		for id, s := range a.byJob {
			if s.job.Cancelled {
				delete(a.byJob, id)
			}
		}
	}
	for _, s := range a.reported {
		if !s.job.Cancelled {
			a.measure(s)
		}
	}
	a.reported = a.reported[:0]
	now, tick := a.queue.Now(), autoscale.Tick(a.state.Settings.ScaleWindow.Std())
	next := state.Time(time.Duration(now).Truncate(tick) + tick)
	a.tickAt = min(a.tickAt, next)
	if now >= a.tickAt {
		a.tickAt = next
		a.tick(jobs)
	}
}

// tick scales each service whose replicas no other command of this step changes.
func (a *autoscaler) tick(jobs []*state.Job) {
	changing := map[protocol.JobID]bool{}
	for _, command := range a.queue.Proposed() {
		switch command := command.(type) {
		case *state.AddReplica:
			changing[command.Job] = true
		case *state.RetireReplica:
			changing[command.Job] = true
		}
	}
	for _, job := range jobs {
		s := a.scalerOf(job)
		a.measure(s)
		if !changing[job.ID] && a.view.ViewFresh() {
			a.allocate(s)
		}
		if fit := s.gauge.DueFit(); fit != nil {
			a.fits = append(a.fits, ForecastFit{Job: job.ID, ForecastFit: fit})
		}
	}
}

// measure brings a service's gauge up to now, and records the steps that have ended.
func (a *autoscaler) measure(s *scaler) {
	defer state.Subject{Job: s.job.ID}.Attribute()
	for _, peak := range s.gauge.Advance(time.Duration(a.queue.Now())) {
		a.queue.Propose(&state.RecordDemand{
			Job: s.job.ID, Step: autoscale.Step(s.gauge.Window()), Index: peak.Index, Peak: toMilli(peak.Load),
			Capacity: s.capacity.learnt(),
		})
	}
	total, known := autoscale.Load(0), false
	for i := range s.job.Tasks {
		if load, ok := a.loadOfReplica(s.job, i); ok {
			total, known = total+load, true
		}
	}
	if !known {
		total = autoscale.Load(math.NaN())
	}
	s.reported = false
	s.gauge.Set(total)
}

// allocate plans a service's replicas, and proposes the changes that cannot wait for a later tick.
func (a *autoscaler) allocate(s *scaler) {
	defer state.Subject{Job: s.job.ID}.Attribute()
	if len(s.gauge.Readings()) == 0 {
		return
	}
	job, window, now := s.job, s.gauge.Window(), a.queue.Now()
	round := a.buildRound(s)
	decision := planWithinQuota(a.state, job, round)
	if round.Swap {
		s.swapAt, s.capacity.estimated = now.Add(autoscale.Step(window)), false
	}
	for _, addition := range decision.Add {
		add := &state.AddReplica{Job: job.ID, Host: addition.Host.Name, Cause: addition.Reason}
		if addition.Replaces != nil {
			add.Replaces = new(addition.Replaces.Task)
		}
		a.queue.Propose(add)
	}
	for _, removal := range decision.Remove {
		a.queue.Propose(&state.RetireReplica{Job: job.ID, Task: removal.Task, Cause: removal.Reason})
		if h := a.byName[removal.Host.Name]; h != nil {
			h.power.Release(now.Add(job.Spec.Service.Drain.Std() + releaseMargin))
		}
	}
	if decision.Unmet != "" && now >= s.alertAt {
		s.alertAt = now.Add(window)
		a.queue.Propose(&state.ReportShortage{Job: job.ID, Cause: decision.Unmet})
	}
}

// planWithinQuota adds no replica that the owner's quota would keep waiting. The plan would count on it, and so raise
// no alert, and a swap that never ends would keep the service from shrinking.
func planWithinQuota(s *state.State, job *state.Job, round *autoscale.Round) autoscale.Decision {
	room := max(s.Allowance(job, state.Holding{})-job.Waiting, 0)
	limited := room <= round.Max-job.TargetReplicas()
	if limited {
		round.Max = job.TargetReplicas() + room
	}
	if room == 0 {
		round.Hosts = nil
	}
	decision := autoscale.Plan(round)
	decision.Add = decision.Add[:min(len(decision.Add), room)]
	if limited && decision.Unmet != "" {
		decision.Unmet += fmt.Sprintf("; the quota of %s sets its maximum", job.Owner)
	}
	return decision
}
