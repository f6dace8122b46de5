package core

import (
	"slices"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// JobRecord is the summary of a job: what lists show of it, and what queries select it by. History stores one for each
// ended job, so a list never decodes a job's spec, tasks or attempts.
//
// The JSON is a stored format. A field may be added if its zero value is right for the records stored without it.
type JobRecord struct {
	ID      protocol.JobID    `json:"id"`
	Name    string            `json:"name"`
	Owner   protocol.UserName `json:"owner"`
	OwnerID protocol.UserID   `json:"owner_id,omitempty"`
	State   protocol.JobState `json:"state"`
	Service bool              `json:"service,omitempty"`
	Held    bool              `json:"held,omitempty"`

	Cores     protocol.CPU      `json:"cores"`
	Memory    protocol.Bytes    `json:"memory"`
	GPUs      protocol.Devices  `json:"gpus,omitempty"`
	Tasks     int               `json:"tasks"`
	Array     protocol.Array    `json:"array,omitzero"`
	TimeLimit protocol.Duration `json:"time_limit,omitempty"`
	Priority  int               `json:"priority,omitempty"`
	Partition []string          `json:"partition,omitempty"`
	Contract  *state.Contract   `json:"contract,omitempty"`

	Submitted state.Moment `json:"submitted"`
	Started   state.Moment `json:"started,omitzero"`
	Ended     state.Moment `json:"ended"`
	// Hosts are those of the tasks' last attempts, sorted.
	Hosts  []protocol.HostName  `json:"hosts"`
	Energy protocol.Millijoules `json:"energy,omitempty"`
	// Failure is the result of the first task that failed. Its message is only for the owner and administrators.
	Failure      *protocol.Result `json:"failure,omitempty"`
	CancelReason string           `json:"cancel_reason,omitempty"`
}

// NewJobRecord summarises a job, which need not have ended. The record shares memory with the job.
func NewJobRecord(job *state.Job) JobRecord {
	spec := &job.Spec
	return JobRecord{
		ID: job.ID, Name: spec.Name, Owner: job.Owner, OwnerID: job.OwnerID, State: job.State,
		Service: job.Service != nil, Held: job.HeldBy != "" || job.Revoked != "",
		Cores: spec.Cores, Memory: spec.Memory, GPUs: spec.GPUs, Tasks: len(job.Tasks), Array: spec.Array,
		TimeLimit: spec.TimeLimit, Priority: spec.Priority, Partition: spec.Partition, Contract: job.Contract,
		Submitted: job.Submitted, Started: job.Started, Ended: job.Ended, Hosts: hostsOf(job), Energy: job.Energy.Total,
		Failure: job.Failure, CancelReason: job.CancelReason,
	}
}

// hostsOf counts only the running replicas of a service that has not been cancelled.
func hostsOf(job *state.Job) []protocol.HostName {
	hosts := []protocol.HostName{}
	for _, task := range job.Tasks {
		if job.Service != nil && !job.Cancelled && task.State != protocol.Running {
			continue
		}
		if task.Attempt != nil && (len(hosts) == 0 || hosts[len(hosts)-1] != task.Attempt.Host) {
			hosts = append(hosts, task.Attempt.Host)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// JobQuery selects ended jobs. Zero fields do not restrict it.
type JobQuery struct {
	Owner protocol.UserName
	State protocol.JobState
	Name  string
	// Ended admits jobs that ended at or after its From, and before its Until.
	Ended Period
	// Before admits only lower IDs.
	Before protocol.JobID
	Limit  int
}

// Matches reports whether a record passes every condition of the query.
func (q *JobQuery) Matches(r *JobRecord) bool {
	ended := r.Ended.Wall()
	return (q.Owner == "" || r.Owner == q.Owner) && (q.State == "" || r.State == q.State) &&
		(q.Name == "" || r.Name == q.Name) && (q.Before == 0 || r.ID < q.Before) &&
		(q.Ended.From.IsZero() || !ended.Before(q.Ended.From)) && (q.Ended.Until.IsZero() || ended.Before(q.Ended.Until))
}
