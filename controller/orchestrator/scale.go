package orchestrator

import (
	"fmt"
	"math"
	"time"

	"github.com/heporcloud/hepor/controller/orchestrator/autoscale"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// ForecastFit is slow work on a service's forecast, to be run outside the step. Its finding is passed to Studied.
type ForecastFit struct {
	Job protocol.JobID
	*autoscale.ForecastFit
}

// Sizer replaces the forecast of what a service needs. It is given the latest readings of its load, newest last.
type Sizer func(job *state.Job, readings []autoscale.Load) autoscale.Outlook

// scaling follows the load of all services. Their ticks fall together.
type scaling struct {
	byJob map[protocol.JobID]*scaler
	// heard are those whose load may have changed in this step.
	heard []*scaler
	at    state.Time
}

// scaler is what the leader has seen of one service.
type scaler struct {
	job   *state.Job
	unit  string
	gauge *autoscale.Gauge
	// yields are by model of host, for replicas of this size.
	yields map[string]*autoscale.Yield
	size   protocol.CPU
	// perCore is the capacity that is assumed on other models, if estimated is set.
	perCore   autoscale.Load
	estimated bool
	// heard is set when the load may have changed since the gauge was told.
	heard bool
	// swapAt is when to look for better hosts, wholeAt when all replicas last served, and alertAt the earliest alert.
	swapAt, wholeAt, alertAt state.Time
}

func (o *Orchestrator) nextScaling() state.Time {
	if len(o.services.list) == 0 {
		return state.Never
	}
	return o.scaling.at
}

// scalerOf begins to follow a service, or begins again if its load is now measured in another way.
func (o *Orchestrator) scalerOf(job *state.Job) *scaler {
	s, window := o.scaling.byJob[job.ID], o.state.Settings.ScaleWindow.Std()
	if s != nil && s.gauge.Window() == window && s.unit == job.LoadUnit() {
		if s.size != job.Spec.Cores {
			clear(s.yields)
			s.size, s.estimated = job.Spec.Cores, false
		}
		return s
	}
	s = &scaler{
		job: job, unit: job.LoadUnit(), yields: map[string]*autoscale.Yield{}, size: job.Spec.Cores, wholeAt: o.now,
	}
	var past []float64
	if d := job.Demand; d != nil && d.Source == s.unit {
		for model, capacity := range d.Capacity {
			s.yields[model] = autoscale.InheritYield(loadOf(capacity))
		}
		if d.Step == autoscale.Step(window) {
			past = pastOf(d, o.now)
		}
	}
	if s.gauge = autoscale.NewGauge(window, time.Duration(o.now), past); o.policy.Size != nil {
		s.gauge.Skip()
	}
	// Services take turns, since a search for better hosts goes through the fleet.
	s.swapAt = o.now.Add(time.Duration(job.ID%protocol.JobID(autoscale.Step(window)/autoscale.Tick(window))) *
		autoscale.Tick(window))
	if o.scaling.byJob == nil {
		o.scaling.byJob = map[protocol.JobID]*scaler{}
	}
	o.scaling.byJob[job.ID], o.scaling.at = s, min(o.scaling.at, state.Time(s.gauge.Next()))
	return s
}

// pastOf returns the recorded steps, and then those that have passed unseen.
func pastOf(d *state.Demand, now state.Time) []float64 {
	unseen := int64(time.Duration(now)/d.Step) - d.End
	if unseen < 0 || unseen > 4*int64(len(d.Peaks)) {
		return nil
	}
	past := make([]float64, len(d.Peaks)+int(unseen))
	for i := range past {
		if past[i] = math.NaN(); i < len(d.Peaks) && d.Peaks[i] != state.NoLoad {
			past[i] = float64(loadOf(d.Peaks[i]))
		}
	}
	return past
}

// maxLoad keeps a wild metric within the integers of the state.
const maxLoad = 1e15

func loadOf(milli state.MilliLoad) autoscale.Load { return autoscale.Load(milli) / 1000 }

func milliLoad(load autoscale.Load) state.MilliLoad {
	return state.MilliLoad(math.Round(1000 * float64(min(max(load, 0), maxLoad))))
}

// ForecastFitted takes in the finding of a Study.
func (o *Orchestrator) ForecastFitted(job protocol.JobID, finding *autoscale.Finding) {
	if s := o.scaling.byJob[job]; s != nil {
		s.gauge.Adopt(finding)
	}
}

// scaleServices follows each service's load, and at each tick its plan.
func (o *Orchestrator) scaleServices() {
	if len(o.services.list)+len(o.scaling.byJob) == 0 {
		return
	}
	if len(o.scaling.byJob) != len(o.services.list) {
		for id, s := range o.scaling.byJob {
			if s.job.Cancelled {
				delete(o.scaling.byJob, id)
			}
		}
	}
	for _, s := range o.scaling.heard {
		if !s.job.Cancelled {
			o.measure(s)
		}
	}
	o.scaling.heard = o.scaling.heard[:0]
	tick := autoscale.Tick(o.state.Settings.ScaleWindow.Std())
	next := state.Time(time.Duration(o.now).Truncate(tick) + tick)
	if o.scaling.at = min(o.scaling.at, next); o.now < o.scaling.at {
		return
	}
	o.scaling.at = next
	changing := map[protocol.JobID]bool{}
	for _, command := range o.orders.Commands {
		changing[jobChangedBy(command)] = true
	}
	for _, job := range o.services.list {
		s := o.scalerOf(job)
		if o.measure(s); !changing[job.ID] && o.trust.fresh {
			o.allocate(s)
		}
		if study := s.gauge.DueFit(); study != nil {
			o.orders.Fits = append(o.orders.Fits, ForecastFit{Job: job.ID, ForecastFit: study})
		}
	}
}

// jobChangedBy returns the service whose number of replicas a command changes, or 0.
func jobChangedBy(command state.Command) protocol.JobID {
	switch command := command.(type) {
	case *state.AddReplica:
		return command.Job
	case *state.RetireReplica:
		return command.Job
	}
	return 0
}

// measure brings a service's gauge up to now, and records the steps that have ended.
func (o *Orchestrator) measure(s *scaler) {
	defer state.Subject{Job: s.job.ID}.Attribute()
	for _, peak := range s.gauge.Advance(time.Duration(o.now)) {
		o.orders.Commands = append(o.orders.Commands, &state.RecordDemand{
			Job: s.job.ID, Step: autoscale.Step(s.gauge.Window()), Index: peak.Index, Peak: milliLoad(peak.Load),
			Capacity: s.learnt(),
		})
	}
	total, known := autoscale.Load(0), false
	for i := range s.job.Tasks {
		if load, heard := o.servedBy(s.job, i); heard {
			total, known = total+load, true
		}
	}
	if s.heard = false; !known {
		total = autoscale.Load(math.NaN())
	}
	s.gauge.Set(total)
}

func pace(h *Host) float64 { return float64(h.Facts.MHz) / float64(state.ReferenceMHz) }

// allocate plans a service's replicas, and proposes what cannot wait.
func (o *Orchestrator) allocate(s *scaler) {
	defer state.Subject{Job: s.job.ID}.Attribute()
	if len(s.gauge.Readings()) == 0 {
		return
	}
	job, window := s.job, s.gauge.Window()
	round := o.surveyService(s)
	decision := o.planWithinQuota(job, round)
	if round.Swap {
		s.swapAt, s.estimated = o.now.Add(autoscale.Step(window)), false
	}
	for _, addition := range decision.Add {
		add := &state.AddReplica{Job: job.ID, Host: addition.Host.Name, Cause: addition.Reason}
		if addition.Replaces != nil {
			add.Replaces = new(addition.Replaces.Task)
		}
		o.orders.Commands = append(o.orders.Commands, add)
	}
	for _, removal := range decision.Remove {
		retire := &state.RetireReplica{Job: job.ID, Task: removal.Task, Cause: removal.Reason}
		o.orders.Commands = append(o.orders.Commands, retire)
		if h := o.byName[removal.Host.Name]; h != nil {
			h.releasedUntil = o.now.Add(job.Spec.Service.Drain.Std() + time.Minute)
		}
	}
	if decision.Unmet != "" && o.now >= s.alertAt {
		s.alertAt = o.now.Add(window)
		o.orders.Commands = append(o.orders.Commands, &state.ReportShortage{Job: job.ID, Cause: decision.Unmet})
	}
}

// planWithinQuota adds no replica that the owner's quota would keep waiting. The plan would count on it, and so raise
// no alert, and a swap that never ends would keep the service from shrinking.
func (o *Orchestrator) planWithinQuota(job *state.Job, round *autoscale.Round) autoscale.Decision {
	room := max(o.state.Allowance(job, state.Holding{})-job.Waiting, 0)
	bound := room <= round.Max-job.TargetReplicas()
	if bound {
		round.Max = job.TargetReplicas() + room
	}
	if room == 0 {
		round.Hosts = nil
	}
	decision := autoscale.Plan(round)
	if decision.Add = decision.Add[:min(len(decision.Add), room)]; bound && decision.Unmet != "" {
		decision.Unmet += fmt.Sprintf("; the quota of %s sets its maximum", job.Owner)
	}
	return decision
}
