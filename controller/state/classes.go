package state

import (
	"fmt"

	"github.com/heporcloud/hepor/predictors/class"
	"github.com/heporcloud/hepor/protocol"
)

// recordCrowding adds to Attempt.Crowded the time that an ending attempt has shared with each other one on its host.
// Each pair is counted once, for both, when the first of the two ends.
func (s *State) recordCrowding(host *Host, leaving *Attempt) {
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

// ClassAssignment is a job's class, and the scheme that was in force when it got it.
type ClassAssignment struct {
	Class  class.Class          `json:"class,omitempty"`
	Scheme protocol.ClassScheme `json:"class_scheme,omitempty"`
}

// classify gives a job the class that its command carries, unless that is unknown. Commands of Format1 carry none.
func (s *State) classify(job *Job, given class.Class) {
	if s.format < Format2 {
		models := s.Format1Models()
		given = models.ClassOf(job.Owner, job.Spec.Name)
	}
	if given != 0 {
		job.ClassAssignment = ClassAssignment{given, s.Settings.Classes}
	}
}

// Neighbours records how a job's class affected a placement.
type Neighbours struct {
	Class string `json:"class"`
	// Slowdown is the share by which tasks of a similar class on the host were expected to lengthen it.
	Slowdown float64 `json:"slowdown,omitempty"`
	// Batch is the job together with which the knapsack packed it, or 0.
	Batch protocol.JobID `json:"batch,omitempty"`
}

// words continues the sentence of Reason.Words. It is empty for nil.
func (n *Neighbours) words() (text string) {
	if n == nil {
		return ""
	}
	text = ", as " + n.Class + " work"
	if n.Slowdown >= 0.0005 {
		text += fmt.Sprintf(" that like neighbours slow by %.1f%%", 100*n.Slowdown)
	}
	if n.Batch != 0 {
		text += fmt.Sprintf("; the knapsack picked it to go with job %d", n.Batch)
	}
	return text
}
