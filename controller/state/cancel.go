package state

import "github.com/heporcloud/hepor/protocol"

// Cancel ends a job, or if Tasks is set those of its tasks. Running tasks are asked to stop.
type Cancel struct {
	Job   protocol.JobID `json:"job"`
	Tasks []int          `json:"tasks,omitempty"`
}

func (c *Cancel) apply(s *State) *protocol.Error {
	job := s.Jobs[c.Job]
	if job == nil {
		return protocol.Conflict.Errorf("job %d is not waiting or running", c.Job)
	}
	if len(c.Tasks) > 0 && job.Service != nil {
		return protocol.Invalid.Errorf(`job %d is a service; "hepor service scale" changes its replicas`, job.ID)
	}
	if len(c.Tasks) > 0 && !job.Spec.Gang {
		return s.cancelTasks(job, c.Tasks)
	}
	s.audit(protocol.EventJobCancelled, "", job.ID, "cancelled job %d", job.ID)
	job.Cancelled = true
	s.cancelAllTasks(job)
	s.updateJobState(job)
	return nil
}

func (s *State) cancelTasks(job *Job, tasks []int) *protocol.Error {
	for _, task := range tasks {
		if task < 0 || task >= len(job.Tasks) {
			return protocol.NotFound.Errorf("job %d has no task %d", job.ID, task)
		}
	}
	s.audit(protocol.EventTasksCancelled, "", job.ID, "cancelled %d of the tasks of job %d", len(tasks), job.ID)
	for _, task := range tasks {
		s.cancelTask(job, task)
	}
	s.updateJobState(job)
	return nil
}

// cancelTask leaves the job's other tasks alone, but the job can then no longer succeed.
func (s *State) cancelTask(job *Job, index int) {
	switch task := &job.Tasks[index]; task.State {
	case protocol.Pending:
		task.State, job.Waiting = protocol.Cancelled, job.Waiting-1
		if task.Awaits > 0 {
			job.BlockedTasks--
		}
	case protocol.Running:
		s.stopTask(job, index, StopForGood)
	default:
		return
	}
	job.Cancelled = true
}
