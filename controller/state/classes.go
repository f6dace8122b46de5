package state

import (
	"fmt"

	"github.com/heporcloud/hepor/predictors/class"
	"github.com/heporcloud/hepor/protocol"
)

func (j *Job) kind() class.Kind { return class.KindOf(string(j.Owner), j.Spec.Name) }

// ClassOf returns the class that a job would be given now, before any scheme has been applied to it.
func (s *State) ClassOf(job *Job) class.Class {
	if s.Classes.Empty() {
		return 0
	}
	return s.Classes.Of(job.kind())
}

// partNeighbours books the time that an attempt which ends has shared with each of the others on its host. Every pair
// is booked once, for both, when the first of the two ends.
func (s *State) partNeighbours(host *Host, leaving *Attempt) {
	scheme := s.Settings.Classes
	own := leaving.job.Class.Under(scheme)
	if own&^class.Normal == 0 {
		return
	}
	share := func(a *Attempt) int64 { return int64(a.Reserved.CPU * class.Whole / max(host.Facts.Capacity.CPU, 1)) }
	for _, other := range host.attempts {
		if theirs := other.job.Class.Under(scheme); other != leaving {
			together := s.Clock.Time.Sub(max(leaving.Placed.Time, other.Placed.Time)).Milliseconds()
			leaving.Crowded += together * share(other) * own.Likeness(theirs) / class.Whole
			other.Crowded += together * share(leaving) * theirs.Likeness(own) / class.Whole
		}
	}
}

// learnClass takes in what a task that succeeded has used.
func (s *State) learnClass(attempt *Attempt) {
	job, result := attempt.job, attempt.Result
	if !class.Measured(result) || job.Spec.Maintenance {
		return
	}
	run := class.Run{Kind: job.kind(), Cores: job.Spec.Cores, Result: result}
	if (!job.Spec.Gang || job.Spec.Tasks == 1) && attempt.Arrival == nil {
		run.Class, run.Work = job.Class.Under(s.Settings.Classes), attempt.atReference(result.Runtime.Std())
		run.Crowding = attempt.Crowded / max(s.Clock.Time.Sub(attempt.Placed.Time).Milliseconds(), 1)
	}
	s.Classes.Add(run)
}

// ShowClass returns the class that a job had when it was submitted or last placed, or nil if it had none.
func (j *Job) ShowClass() *protocol.JobClass {
	if j.Class == 0 {
		return nil
	}
	scheme := j.Scheme
	if j.Class.Under(scheme) == 0 {
		scheme = protocol.ClassAll
	}
	return &protocol.JobClass{Name: j.Class.Name(scheme), Scheme: j.Scheme, High: j.Class.High()}
}

// Classed is a job's class, and the scheme that was in force when it got it.
type Classed struct {
	Class  class.Class          `json:"class,omitempty"`
	Scheme protocol.ClassScheme `json:"class_scheme,omitempty"`
}

func (s *State) classify(job *Job) {
	if c := s.ClassOf(job); c != 0 {
		job.Classed = Classed{c, s.Settings.Classes}
	}
}

// Neighbours is what a job's class had to do with a placement.
type Neighbours struct {
	Class string `json:"class"`
	// Slowdown is the share by which like neighbours were expected to lengthen it.
	Slowdown float64 `json:"slowdown,omitempty"`
	// Batch is the job after whose task the knapsack picked it, or 0.
	Batch protocol.JobID `json:"batch,omitempty"`
}

// words goes on from a placement's energy. It is empty for nil.
func (n *Neighbours) words() (text string) {
	if n == nil {
		return ""
	}
	if text = ", as " + n.Class + " work"; n.Slowdown >= 0.0005 {
		text += fmt.Sprintf(" that like neighbours slow by %.1f%%", 100*n.Slowdown)
	}
	if n.Batch != 0 {
		text += fmt.Sprintf("; the knapsack picked it to go with job %d", n.Batch)
	}
	return text
}
