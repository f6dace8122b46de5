package scheduler

import "github.com/heporcloud/hepor/controller/state"

// SetAside takes the place of JobChanged for a job that must not be looked at. Its attempts still occupy their hosts.
func (s *Scheduler) SetAside(job *state.Job) {
	if job.State.Ended() {
		delete(s.entries, job.ID)
	} else if s.entries[job.ID] == nil {
		s.entries[job.ID] = &entry{job: job}
	}
}

// attribute, when deferred, passes a panic on as one about this job.
func (e *entry) attribute() {
	if recovered := recover(); recovered != nil {
		panic(state.AsPanic(recovered, state.Subject{Job: e.job.ID}))
	}
}
