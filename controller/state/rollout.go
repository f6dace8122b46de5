package state

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/heporcloud/hepor/protocol"
)

// Rollout tracks which revisions a service's replicas run. A replica that starts runs the job's own Submission.
type Rollout struct {
	// Revision numbers the job's Submission, and Latest is the highest number so far.
	Revision int `json:"revision"`
	Latest   int `json:"latest"`
	// Previous is the revision to go back to, or zero.
	Previous int `json:"previous,omitempty"`
	// Others are Previous and the other revisions that still run.
	Others []Revision `json:"others,omitempty"`
	// Updating is set while replicas of other revisions are being replaced.
	Updating bool `json:"updating,omitempty"`
	// Halted says why the last update stopped. Revision is then the one from before it.
	Halted string `json:"halted,omitempty"`
}

// Revision is a version of a service's Submission.
type Revision struct {
	Number int `json:"number"`
	Submission
}

// UpdateService replaces a service's Submission. If its Hash is new, the replicas are replaced a few at a time.
type UpdateService struct {
	Job protocol.JobID `json:"job"`
	Submission
}

// RollBack replaces the replicas of an update, whether that is complete, under way or halted, by what ran before it.
type RollBack struct {
	Job protocol.JobID `json:"job"`
}

// FinishUpdate notes that all replicas serve a revision.
type FinishUpdate struct {
	Job      protocol.JobID `json:"job"`
	Revision int            `json:"revision"`
}

// Submission returns what a live attempt runs.
func (a *Attempt) Submission() *Submission {
	if service := a.job.Service; service != nil {
		if other := service.other(a.Replica().Revision); other != nil {
			return &other.Submission
		}
	}
	return &a.job.Submission
}

// Outdated reports whether a replica runs another revision than the service's.
func (j *Job) Outdated(task int) bool {
	return j.Tasks[task].State == protocol.Running && j.Service.Replicas[task].Revision != j.Service.Revision
}

func (r *Rollout) other(number int) *Revision {
	if at := slices.IndexFunc(r.Others, func(other Revision) bool { return other.Number == number }); at >= 0 {
		return &r.Others[at]
	}
	return nil
}

// prune drops the revisions that no replica runs, except the one to go back to.
func (s *Service) prune() {
	s.Others = slices.DeleteFunc(s.Others, func(other Revision) bool {
		runs := slices.ContainsFunc(s.Replicas, func(r Replica) bool { return r.Revision == other.Number })
		return other.Number == s.Revision || other.Number != s.Previous && !runs
	})
}

// dropRevisions keeps the environments of an ended service out of history.
func (s *Service) dropRevisions() {
	if s != nil {
		s.Others = nil
	}
}

// switchRevision makes a revision the service's current one. Replacements that are not serving yet are retired, since
// they may never be.
func (s *State) switchRevision(job *Job, next Revision, cause string) {
	service := job.Service
	service.Others = append(service.Others, Revision{Number: service.Revision, Submission: job.Submission})
	if job.Demand != nil && next.Spec.Cores != job.Spec.Cores { // what was learnt is of replicas of another size
		job.Demand.Capacity = nil
	}
	job.Submission, service.Revision = next.Submission, next.Number
	for _, i := range job.Replicas() {
		if service.Replicas[i].Replaces != nil && !job.Serving(i) {
			s.retire(job, i, cause)
		}
	}
	service.prune()
	s.authorize(job)
	s.updateJobState(job)
}

// previous returns the revision to go back to, scaled as the service is now.
func (j *Job) previous() Revision {
	revision, scaled := *j.Service.other(j.Service.Previous), *j.Spec.Service
	old := *revision.Spec.Service
	old.Min, old.Max, old.Target = scaled.Min, scaled.Max, scaled.Target
	revision.Spec.Service, revision.Spec.Priority = &old, j.Spec.Priority
	return revision
}

func (c *UpdateService) apply(s *State) *protocol.Error {
	job, err := s.changeService(c.Job)
	if err != nil {
		return err
	}
	if err := c.Spec.Validate(); err != nil {
		return invalid(err)
	}
	switch {
	case c.Spec.Service == nil:
		return protocol.Invalid.Errorf("kind: a service can only be updated to a service")
	case c.Spec.Exclusive != job.Spec.Exclusive || c.Submitter() != job.Submitter():
		return protocol.Invalid.Errorf("an update cannot change exclusive or the owner; submit a new service")
	}
	next := c.Submission
	next.Spec = s.Partitioned(next.Spec)
	next.Spec.Priority = job.Spec.Priority // which Update changes
	if err := cmp.Or(s.withinLimits(c.Owner, &next.Spec), s.couldFit(&next.Spec)); err != nil {
		return err
	}
	service := job.Service
	if c.Hash == job.Hash {
		job.Submission = next
		service.Updating, service.Halted = service.Updating || service.Halted != "", ""
		s.audit(protocol.EventServiceUpdated, "", job.ID, "updated service %d, whose replicas need no change", job.ID)
		return nil
	}
	if !service.Updating || service.Previous == 0 { // an update that was cut short is nothing to go back to
		service.Previous = service.Revision
	}
	service.Latest++
	service.Updating, service.Halted = true, ""
	s.audit(protocol.EventServiceUpdated, "", job.ID, "updated service %d to revision %d", job.ID, service.Latest)
	s.switchRevision(job, Revision{Number: service.Latest, Submission: next}, "there is a newer revision")
	for i := range service.Replicas {
		service.Replicas[i].Failures = 0 // a fix need not wait for the back-off
	}
	return nil
}

// haltUpdate stops an update that has failed, and goes back to the previous revision if there is one.
func (s *State) haltUpdate(job *Job, cause string) {
	service := job.Service
	service.Updating, service.Halted = false, fmt.Sprintf("revision %d failed: %s", service.Revision, cause)
	s.emit(protocol.EventServiceUpdateHalted, protocol.Event{
		Kind: protocol.EventAlert, Job: job.ID,
		Message: fmt.Sprintf("the update of service %d has stopped, because %s", job.ID, service.Halted),
	})
	if service.Previous != 0 {
		before := job.previous()
		service.Previous = 0
		s.switchRevision(job, before, "the update has stopped")
	}
}

func (c *RollBack) apply(s *State) *protocol.Error {
	job, err := s.changeService(c.Job)
	if err != nil {
		return err
	}
	switch service := job.Service; {
	case service.Halted != "":
	case service.Previous == 0:
		return protocol.Conflict.Errorf("service %d has no earlier revision to go back to", job.ID)
	default:
		before := job.previous()
		service.Previous = 0 // so that a repeated request does not undo itself
		s.switchRevision(job, before, "the update is rolled back")
	}
	job.Service.Updating, job.Service.Halted = true, ""
	s.audit(protocol.EventServiceRolledBack, "", job.ID,
		"rolled service %d back to revision %d", job.ID, job.Service.Revision)
	return nil
}

func (c *FinishUpdate) apply(s *State) *protocol.Error {
	job, err := s.changeService(c.Job)
	if err == nil && job.Service.Updating && job.Service.Revision == c.Revision {
		job.Service.Updating = false
		s.emitServiceEvent(protocol.EventServiceUpdateDone, job, "", "all replicas serve revision %d", c.Revision)
	}
	return nil
}

// asked returns what a job's running tasks have asked for. In a service that differs by revision.
func (j *Job) asked() protocol.Resources {
	sum := j.Spec.Each().Times(j.Live)
	if j.Service == nil || len(j.Service.Others) == 0 {
		return sum
	}
	for i := range j.Tasks {
		if j.Outdated(i) {
			sum = sum.Plus(j.Tasks[i].Attempt.Submission().Spec.Each()).Minus(j.Spec.Each())
		}
	}
	return sum
}
