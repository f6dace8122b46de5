package state

import (
	"slices"

	"github.com/heporcloud/hepor/predictors/class"
	"github.com/heporcloud/hepor/protocol"
)

// Place starts waiting tasks of one job, all of them or none.
type Place struct {
	Job protocol.JobID `json:"job"`
	// First is the ID of the first attempt; the others follow it.
	First    protocol.AttemptID `json:"first"`
	Platform protocol.Platform  `json:"platform"`
	Shares   []Share            `json:"shares"`
	Reason   Reason             `json:"reason"`
	// Replica is the task to start, in a service.
	Replica int `json:"replica,omitempty"`
	// Class is the job's class as the leader's predictor has it now. The engine fills it in.
	Class class.Class `json:"class,omitempty" since:"2"`
}

// Share gives one host the next Tasks waiting tasks.
type Share struct {
	Host  protocol.HostName `json:"host"`
	Tasks int               `json:"tasks"`
}

func (c *Place) apply(s *State) *protocol.Error {
	job := s.Jobs[c.Job]
	if job == nil || !job.Placeable() || c.First <= s.LastAttempt || !c.namesPendingReplica(job) {
		return protocol.Conflict.Errorf("job %d has no task to place", c.Job)
	}
	s.touchJob(job)
	count, slowest, err := c.check(s, job)
	if err != nil {
		return err
	}
	s.classify(job, c.Class)
	attempts := make([]Attempt, 0, count)
	for _, share := range c.Shares {
		host := s.Host(share.Host)
		s.endAdvisedSleep(host, "it was given work")
		for range share.Tasks {
			index := c.task(job)
			attempts = append(attempts, Attempt{
				ID: c.First + protocol.AttemptID(len(attempts)), Task: index, Epoch: s.Epoch,
				Platform: c.Platform, Reserved: job.Spec.Footprint(), Placed: s.Clock, job: job,
			})
			task := &job.Tasks[index]
			if task.Attempt != nil {
				job.Earlier = append(job.Earlier, task.Attempt)
			}
			task.State, task.Attempt, job.firstWaiting = protocol.Running, &attempts[len(attempts)-1], index+1
			task.Attempt.shrink()
			host.grant(task.Attempt)
			if job.Spec.Gang {
				task.Attempt.MHz = slowest
			}
			job.placeReplica(index)
		}
	}
	attempts[0].Reason = &c.Reason
	s.LastAttempt = attempts[count-1].ID
	job.Waiting, job.Live, job.State = job.Waiting-count, job.Live+count, protocol.Running
	if job.Started.IsZero() {
		job.Started = s.Clock
	}
	s.unbook(job)
	s.countHeld(job)
	job.changes = taskChanges{complete: true}
	s.notifyDependents(job)
	return nil
}

// task returns the pending task that is to be placed next.
func (c *Place) task(job *Job) int {
	if job.Service != nil {
		return c.Replica
	}
	return job.nextWaiting()
}

// namesPendingReplica reports whether c starts exactly one pending replica. It is true for a batch job.
func (c *Place) namesPendingReplica(job *Job) bool {
	return job.Service == nil || job.Active(c.Replica) && job.Tasks[c.Replica].State == protocol.Pending &&
		len(c.Shares) == 1 && c.Shares[0].Tasks == 1
}

// check repeats the scheduler's checks on the state as it is now, so that a placement and a power-off never both get a
// host. It returns the number of tasks, and the slowest clock among their hosts.
func (c *Place) check(s *State, job *Job) (count int, slowest protocol.MHz, err *protocol.Error) {
	seen := make(map[*Host]bool, 8)
	for _, share := range c.Shares {
		host, err := s.changeHost(share.Host)
		if err != nil {
			return 0, 0, err
		}
		switch {
		case host.Power != protocol.PowerOn || host.Intent != nil:
			return 0, 0, protocol.Conflict.Errorf("%s is not on, or about to sleep", host.Name)
		case !host.Suits(&job.Spec) || host.Drain != "" && !job.Spec.Maintenance || host.Test.Stage != "":
			return 0, 0, protocol.Conflict.Errorf("%s does not take job %d", host.Name, job.ID)
		case !slices.Contains(job.Spec.Platforms, c.Platform) || !host.Facts.Platforms.Has(c.Platform):
			return 0, 0, protocol.Conflict.Errorf("job %d cannot run as a %s on %s", job.ID, c.Platform, host.Name)
		case job.Spec.OnePerHost() && (share.Tasks > 1 || host.PortTaken(&job.Spec)):
			return 0, 0, protocol.Conflict.Errorf("job %d needs a port or a host for each task on %s", job.ID, host.Name)
		case seen[host] || share.Tasks < 1 || s.Room(host).Holds(job.Each()) < share.Tasks:
			return 0, 0, protocol.Conflict.Errorf("%s has no room for job %d", host.Name, job.ID)
		case len(host.attempts) > 0 && host.attempts[0].job != job && (job.Spec.Exclusive || host.Exclusive()):
			return 0, 0, protocol.Conflict.Errorf("%s cannot be shared", host.Name)
		}
		if count == 0 || host.Clock() < slowest {
			slowest = host.Clock()
		}
		seen[host], count = true, count+share.Tasks
	}
	if count == 0 || count > min(job.Startable(), s.Allowance(job, Holding{})) || job.Spec.Gang && count != job.Waiting {
		return 0, 0, protocol.Conflict.Errorf("job %d may not start %d of its %d waiting tasks", job.ID, count, job.Waiting)
	}
	return count, slowest, nil
}
