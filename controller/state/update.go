package state

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// Update changes a job's time limit, priority or hold.
type Update struct {
	Job protocol.JobID `json:"job"`
	protocol.JobUpdate
	// Admin says that an administrator asks.
	Admin bool `json:"admin,omitempty"`
}

func (c *Update) apply(s *State) *protocol.Error {
	job := s.Jobs[c.Job]
	if job == nil {
		return protocol.Conflict.Errorf("job %d is not waiting or running", c.Job)
	}
	spec := job.Spec
	var changes []string
	if c.TimeLimit != nil {
		spec.TimeLimit, changes = *c.TimeLimit, append(changes, fmt.Sprintf("time limit %v", *c.TimeLimit))
	}
	if c.Priority != nil {
		spec.Priority, changes = *c.Priority, append(changes, fmt.Sprintf("priority %d", *c.Priority))
	}
	if err := c.check(s, job, &spec); err != nil {
		return err
	}
	if c.Hold != nil {
		if job.HeldBy != "" {
			job.EligibleAt = s.Clock.Time
		}
		switch hold := (JobHold{By: s.result.by, Admin: c.Admin && s.result.by != job.Owner}); {
		case !*c.Hold:
			job.setHold(JobHold{})
		case job.HeldBy == ByRestore: // it still may have run
			job.OwnHold = hold
		default:
			job.setHold(hold)
		}
		changes = append(changes, fmt.Sprintf("hold %t", *c.Hold))
	}
	job.Spec = spec
	s.touchJob(job)
	for _, task := range job.Tasks {
		if task.State == protocol.Running {
			s.touchHost(s.Host(task.Attempt.Host))
		}
	}
	s.audit(protocol.EventJobUpdated, "", job.ID, "updated job %d: %s", job.ID, strings.Join(changes, ", "))
	return nil
}

func (c *Update) check(s *State, job *Job, spec *protocol.JobSpec) *protocol.Error {
	if err := spec.Validate(); err != nil {
		return invalid(err)
	}
	switch {
	case c.Admin:
	case c.Hold != nil && job.AdminHold:
		return protocol.Forbidden.Errorf("job %d is held by %s; only an administrator can change that", job.ID, job.HeldBy)
	case spec.Priority > max(job.Spec.Priority, 0):
		return protocol.Forbidden.Errorf("only an administrator can raise a priority above 0")
	case c.TimeLimit != nil:
		return cmp.Or(s.withinPartitions(spec), s.beforeWindows(job, spec.TimeLimit))
	}
	return nil
}

// beforeWindows refuses a longer time limit that reaches into maintenance, which would stop the task and run it again.
func (s *State) beforeWindows(job *Job, limit protocol.Duration) *protocol.Error {
	if job.Spec.Maintenance || job.Spec.TimeLimit == 0 || limit != 0 && limit <= job.Spec.TimeLimit {
		return nil
	}
	for _, task := range job.Tasks {
		if task.State != protocol.Running {
			continue
		}
		window := s.NextWindow(s.Host(task.Attempt.Host), s.Clock.Wall())
		if window == nil {
			continue
		}
		if most := window.From.Sub(task.Attempt.Placed.Wall()); limit == 0 || limit.Std() > most {
			return protocol.Invalid.Errorf("time_limit: the maintenance of %s leaves the job at most %v",
				task.Attempt.Host, protocol.Duration(most.Truncate(time.Second)))
		}
	}
	return nil
}
