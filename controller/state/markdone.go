package state

import "github.com/heporcloud/hepor/protocol"

// MarkDone ends the waiting tasks of a job that a restore holds as succeeded, because they ran after the backup. If
// Tasks is set it ends only those of them. They are left without an attempt, so nothing is learned from them.
type MarkDone struct {
	Job   protocol.JobID `json:"job"`
	Tasks []int          `json:"tasks,omitempty"`
}

func (c *MarkDone) apply(s *State) *protocol.Error {
	job := s.Jobs[c.Job]
	if err := c.check(job); err != nil {
		return err
	}
	waiting := job.Waiting
	for _, index := range c.Tasks {
		job.markTaskDone(index)
	}
	if len(c.Tasks) == 0 {
		for index := range job.Tasks {
			job.markTaskDone(index)
		}
	}
	if job.Waiting == waiting {
		return nil
	}
	s.audit(protocol.EventTasksMarkedDone, "", job.ID,
		"ended %d of the tasks of job %d as succeeded, without running them", waiting-job.Waiting, job.ID)
	if job.Spec.Gang && job.Spec.Slurm != nil && job.Tasks[0].State == protocol.Succeeded {
		s.cancelAllTasks(job) // the others only serve its steps
	}
	if job.Waiting == 0 {
		s.releaseAfterRestore(job)
		s.unbook(job)
	}
	s.updateJobState(job)
	return nil
}

func (c *MarkDone) check(job *Job) *protocol.Error {
	switch {
	case job == nil || job.HeldBy != ByRestore:
		return protocol.Conflict.Errorf(`job %d is not held by a restore; "hepor restore status" lists those that are`,
			c.Job)
	case job.Service != nil:
		return protocol.Invalid.Errorf(`job %d is a service, which cannot succeed; "hepor cancel %d" ends it`, c.Job, c.Job)
	case job.Spec.Gang && len(c.Tasks) > 0:
		return protocol.Invalid.Errorf("job %d is a gang, which ends as a whole; name no tasks", c.Job)
	}
	for _, index := range c.Tasks {
		if index < 0 || index >= len(job.Tasks) {
			return protocol.NotFound.Errorf("job %d has no task %d", c.Job, index)
		}
	}
	return nil
}

// markTaskDone does nothing to a task that runs or has ended.
func (j *Job) markTaskDone(index int) {
	task := &j.Tasks[index]
	if task.State != protocol.Pending {
		return
	}
	if task.Attempt != nil {
		j.Earlier = append(j.Earlier, task.Attempt)
	}
	if task.Awaits > 0 {
		j.BlockedTasks--
	}
	task.State, task.Attempt, task.Awaits = protocol.Succeeded, nil, 0
	j.Waiting--
}
