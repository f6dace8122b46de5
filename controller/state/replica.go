package state

import "github.com/heporcloud/hepor/protocol"

// AddReplica gives a service one more replica.
type AddReplica struct {
	Job protocol.JobID `json:"job"`
	// Host and Replaces are as Replica.Wanted and Replica.Replaces. A replacement does not count against the maximum.
	Host     protocol.HostName `json:"host,omitempty"`
	Replaces *int              `json:"replaces,omitempty"`
	Cause    string            `json:"cause"`
}

// RetireReplica takes a replica out of discovery for good. One that is serving runs on until EndReplica.
type RetireReplica struct {
	Job   protocol.JobID `json:"job"`
	Task  int            `json:"task"`
	Cause string         `json:"cause"`
}

// EndReplica stops the attempt of a replica: for good if that is retired, and otherwise as a failure, to start again.
type EndReplica struct {
	Job     protocol.JobID     `json:"job"`
	Task    int                `json:"task"`
	Attempt protocol.AttemptID `json:"attempt"`
	// Failure completes "replica 2 ...".
	Failure string `json:"failure,omitempty"`
}

// ScaleService changes the bounds on a service's replicas, and its target. Zero fields change nothing.
type ScaleService struct {
	Job    protocol.JobID `json:"job"`
	Min    int            `json:"min,omitempty"`
	Max    int            `json:"max,omitempty"`
	Target float64        `json:"target,omitempty"`
}

// TargetReplicas returns how many replicas a service will have once its replacements are complete.
func (j *Job) TargetReplicas() (count int) {
	for i := range j.Tasks {
		if j.Active(i) && j.Service.Replicas[i].Replaces == nil {
			count++
		}
	}
	return count
}

func (c *AddReplica) apply(s *State) *protocol.Error {
	job, err := s.changeService(c.Job)
	if err != nil {
		return err
	}
	replica := Replica{Wanted: c.Host, Cause: c.Cause}
	switch old := c.Replaces; {
	case c.Host != "" && s.Host(c.Host) == nil:
		return noSuchHost(c.Host)
	case old == nil && job.TargetReplicas() >= job.Spec.Service.Max:
		return protocol.Conflict.Errorf("service %d has its maximum of replicas", job.ID)
	case old == nil:
	case !job.Active(*old) || job.Replacement(*old) >= 0 || job.Service.Replicas[*old].Replaces != nil:
		return protocol.Conflict.Errorf("service %d has no replica %d that could be replaced now", job.ID, *old)
	default:
		replica.Replaces = new(*old)
	}
	s.emitServiceEvent(protocol.EventReplicaAdded, job, c.Host, "adding replica %d: %s", job.addReplica(replica), c.Cause)
	s.updateJobState(job)
	return nil
}

func (c *RetireReplica) apply(s *State) *protocol.Error {
	job, err := s.changeService(c.Job)
	switch {
	case err != nil:
		return err
	case !job.Active(c.Task):
		return protocol.Conflict.Errorf("service %d has no replica %d", job.ID, c.Task)
	case job.TargetReplicas() <= job.Spec.Service.Min && job.Service.Replicas[c.Task].Replaces == nil &&
		job.Replacement(c.Task) < 0:
		return protocol.Conflict.Errorf("service %d has its minimum of replicas", job.ID)
	}
	s.retire(job, c.Task, c.Cause)
	s.updateJobState(job)
	return nil
}

func (s *State) retire(job *Job, index int, cause string) {
	task, replica, serving := &job.Tasks[index], &job.Service.Replicas[index], job.Serving(index)
	if replacement := job.Replacement(index); replacement >= 0 {
		job.Service.Replicas[replacement].Replaces = nil
	}
	if task.State == protocol.Pending {
		task.State, *replica = protocol.Cancelled, Replica{}
		job.Waiting--
		s.emitServiceEvent(protocol.EventReplicaRetired, job, "", "retiring replica %d before its start: %s", index, cause)
		return
	}
	replica.Retired, replica.Replaces = s.Clock, nil
	s.emitServiceEvent(protocol.EventReplicaRetired, job, task.Attempt.Host,
		"retiring replica %d on %s: %s", index, task.Attempt.Host, cause)
	if !serving || job.Spec.Service.Drain == 0 {
		s.stopTask(job, index, StopForGood)
	}
}

func (c *EndReplica) apply(s *State) *protocol.Error {
	job, err := s.changeService(c.Job)
	attempt := s.Running(c.Job, c.Task)
	switch {
	case err != nil || attempt == nil || attempt.ID != c.Attempt || attempt.Stop != "": // it has ended by itself
	case attempt.Replica().Retired.IsZero():
		attempt.Replica().RestartReason = c.Failure
		s.stopTask(job, c.Task, StopToRequeue)
	default:
		s.stopTask(job, c.Task, StopForGood)
	}
	return nil
}

func (c *ScaleService) apply(s *State) *protocol.Error {
	job, err := s.changeService(c.Job)
	if err != nil {
		return err
	}
	spec, service := job.Spec, *job.Spec.Service
	if c.Min != 0 {
		service.Min = c.Min
	}
	if c.Max != 0 {
		service.Max = c.Max
	}
	if c.Target != 0 {
		service.Target = c.Target
	}
	spec.Service = &service
	if err := spec.Validate(); err != nil {
		return invalid(err)
	}
	job.Spec = spec
	s.audit(protocol.EventServiceScaled, "", job.ID,
		"scaled service %d to between %d and %d replicas", job.ID, service.Min, service.Max)
	return nil
}
