package state

import (
	"fmt"
	"slices"
	"time"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// Service is what a service has besides its tasks. Each task is a slot for a replica. A slot in the state Cancelled is
// vacant and is used again, so their number is the most replicas that there have been at once.
type Service struct {
	// Replicas has an element for each task.
	Replicas []Replica `json:"replicas"`
	Rollout
	// Restarts counts the replicas' failures.
	Restarts int `json:"restarts,omitempty"`
	// Pruned sums up the attempts that have been dropped from Job.Earlier, by host.
	Pruned map[protocol.HostName]Usage `json:"forgotten,omitempty"`
}

// Usage is what some ended attempts have used.
type Usage struct {
	Attempts int `json:"attempts"`
	// The times are whole seconds, since years of many cores would overflow a Duration.
	RunSeconds int64           `json:"run_s"`
	CPUSeconds int64           `json:"cpu_s"`
	PeakMemory protocol.Bytes  `json:"peak_memory_bytes"`
	Energy     protocol.Energy `json:"energy"`
}

// Replica is one copy of a service, through its restarts.
type Replica struct {
	// Wanted is the host on which it is to start, if that has room and takes work. Cause says why it was added.
	Wanted protocol.HostName `json:"wanted,omitempty"`
	Cause  string            `json:"cause,omitempty"`
	// Replaces is the replica that is to be retired once this one is healthy.
	Replaces *int `json:"replaces,omitempty"`
	// Retired is when it left discovery for good.
	Retired Moment `json:"retired,omitzero"`
	// Failures counts its attempts that have failed in a row, and LastFailure says how the last one did.
	Failures    int    `json:"failures,omitempty"`
	LastFailure string `json:"last_failure,omitempty"`

	// The rest is about the running attempt. Passed is when it became healthy, and RestartReason why it is being
	// restarted.
	Revision int `json:"revision,omitempty"`
	protocol.ReplicaReport
	Passed        Moment `json:"passed,omitzero"`
	RestartReason string `json:"condemned,omitempty"`
}

// Replicas returns the tasks of a service that are pending or running, and not retired.
func (j *Job) Replicas() []int {
	var active []int
	for i := range j.Tasks {
		if j.Active(i) {
			active = append(active, i)
		}
	}
	return active
}

// Active reports whether a task is among Replicas.
func (j *Job) Active(task int) bool {
	return task >= 0 && task < len(j.Tasks) && !j.Tasks[task].State.Ended() && j.Service.Replicas[task].Retired.IsZero()
}

// Serving reports whether a replica is healthy and in discovery.
func (j *Job) Serving(task int) bool {
	return j.Active(task) && j.Tasks[task].State == protocol.Running && j.Tasks[task].Attempt.Stop == "" &&
		j.Service.Replicas[task].Health == protocol.Healthy
}

// Replacement returns the replica that is to take the place of this one, or -1.
func (j *Job) Replacement(task int) int {
	return slices.IndexFunc(j.Service.Replicas, func(r Replica) bool { return r.Replaces != nil && *r.Replaces == task })
}

// Replica returns the replica that a live attempt runs, or nil in a batch job.
func (a *Attempt) Replica() *Replica {
	if a.job.Service == nil {
		return nil
	}
	return &a.job.Service.Replicas[a.Task]
}

// initService gives a service that has just been submitted its first replicas.
func (j *Job) initService() {
	if j.Spec.Service == nil {
		return
	}
	j.Service, j.Tasks, j.Waiting = &Service{Rollout: Rollout{Revision: 1, Latest: 1}}, nil, 0
	for range j.Spec.Service.Min {
		j.addReplica(Replica{Cause: "the service was submitted"})
	}
}

func (j *Job) addReplica(replica Replica) int {
	index := slices.IndexFunc(j.Tasks, func(task Task) bool { return task.State.Ended() })
	if index < 0 {
		index, j.Tasks, j.Service.Replicas = len(j.Tasks), append(j.Tasks, Task{}), append(j.Service.Replicas, Replica{})
	}
	j.Tasks[index].State, j.Service.Replicas[index] = protocol.Pending, replica
	j.Waiting, j.firstWaiting = j.Waiting+1, min(j.firstWaiting, index)
	return index
}

// placeReplica records the revision of a replica that has just been placed, and bounds Job.Earlier.
func (j *Job) placeReplica(task int) {
	service := j.Service
	if service == nil {
		return
	}
	service.Replicas[task].Revision, j.firstWaiting = service.Revision, 0 // replicas start in any order
	if len(j.Earlier) <= maxServiceAttempts {
		return
	}
	if service.Pruned == nil {
		service.Pruned = map[protocol.HostName]Usage{}
	}
	oldest := j.Earlier[0]
	sum := service.Pruned[oldest.Host]
	service.Pruned[oldest.Host] = Usage{
		Attempts: sum.Attempts + 1, Energy: sum.Energy.Plus(oldest.Energy),
		RunSeconds: sum.RunSeconds + int64(oldest.Result.Runtime.Std().Round(time.Second)/time.Second),
		CPUSeconds: sum.CPUSeconds + int64(oldest.Result.CPUTime.Std().Round(time.Second)/time.Second),
		PeakMemory: max(sum.PeakMemory, oldest.Result.PeakMemory),
	}
	j.Earlier = slices.Delete(j.Earlier, 0, 1)
}

// replicaReport returns a replica's health as the state is to hold it. Without a health check it is healthy once
// started.
func (a *Attempt) replicaReport(report *wire.AttemptReport) protocol.ReplicaReport {
	replica := report.Replica
	if !report.Started {
		replica.Health = ""
	} else if a.Submission().Spec.Service.Health.Kind == protocol.HealthNone {
		replica.Health = protocol.Healthy
	}
	return replica
}

// HealthChanges reports whether a report changes what is stored of the replica that the attempt runs.
func (a *Attempt) HealthChanges(report *wire.AttemptReport) bool {
	return a.job.Service != nil && a.replicaReport(report) != a.Replica().ReplicaReport
}

func (s *State) recordHealth(attempt *Attempt, report *wire.AttemptReport) {
	replica := attempt.Replica()
	replica.ReplicaReport = attempt.replicaReport(report)
	if replica.Health == protocol.Healthy && replica.Passed.IsZero() {
		replica.Passed = s.Clock
	}
	s.touchJob(attempt.job)
}

// endReplica handles the end of a replica's attempt. A retired replica leaves its slot vacant, and any other waits to
// start again. A failure of the new revision halts an update.
func (s *State) endReplica(attempt *Attempt) {
	job, result, old := attempt.job, attempt.Result, *attempt.Replica()
	replica := attempt.Replica()
	defer job.Service.prune()
	if attempt.Stop == StopForGood || !old.Retired.IsZero() {
		job.Tasks[attempt.Task].State, *replica = protocol.Cancelled, Replica{}
		return
	}
	*replica = Replica{Cause: old.Cause, Replaces: old.Replaces, Failures: old.Failures, LastFailure: old.LastFailure}
	s.requeue(job, attempt.Task)
	if !old.Passed.IsZero() && s.Clock.Time.Sub(old.Passed.Time) >= replicaStableAfter {
		replica.Failures = 0
	}
	switch {
	case old.RestartReason != "":
		replica.LastFailure = old.RestartReason
	case attempt.Stop != "" || result.Outcome == protocol.Lost:
		return
	case result.Outcome == protocol.HostFault: // it backs off too, in case every host is at fault
		replica.Failures, replica.LastFailure = replica.Failures+1, "could not be started by its host"
		return
	case result.Outcome == protocol.NotStarted: // the message may quote the job, and every user reads events
		replica.LastFailure = "could not be started"
	case result.Outcome == protocol.OutOfMemory:
		replica.LastFailure = "ran out of memory"
	default:
		replica.LastFailure = fmt.Sprintf("exited with code %d", result.ExitCode)
	}
	replica.Failures++
	job.Service.Restarts++
	s.emitServiceEvent(protocol.EventReplicaFailed, job, attempt.Host,
		"replica %d on %s %s", attempt.Task, attempt.Host, replica.LastFailure)
	if job.Service.Updating && old.Revision == job.Service.Revision {
		s.haltUpdate(job, fmt.Sprintf("replica %d %s", attempt.Task, replica.LastFailure))
	}
}

// changeService returns a service for a command to work on, and lists it in Result.Jobs.
func (s *State) changeService(id protocol.JobID) (*Job, *protocol.Error) {
	job := s.Jobs[id]
	if job == nil || job.Service == nil || job.Cancelled {
		return nil, protocol.NotFound.Errorf(`job %d is not a running service; "hepor services" lists them`, id)
	}
	s.touchJob(job)
	return job, nil
}
