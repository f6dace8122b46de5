package protocol

import "time"

// IdempotencyHeader names the header that makes a repeated submit return the first job.
const IdempotencyHeader = "Idempotency-Key"

// Submitted answers a submit.
type Submitted struct {
	ID JobID `json:"id"`
}

// Job is a job as every user may see it.
type Job struct {
	ID    JobID    `json:"id"`
	Name  string   `json:"name"`
	Owner UserName `json:"owner"`
	// OwnerID is the owner's User.ID.
	OwnerID UserID   `json:"owner_id,omitempty"`
	State   JobState `json:"state"`
	// Revoked is set on an unfinished job that starts no further task, because its owner has lost a right.
	Revoked Revocation `json:"revoked,omitempty"`
	WaitReason

	Cores     CPU      `json:"cores"`
	Memory    Bytes    `json:"memory_bytes"`
	Tasks     int      `json:"tasks"`
	TimeLimit Duration `json:"time_limit_s"`
	Priority  int      `json:"priority"`
	GPUs      Devices  `json:"gpus,omitempty"`
	Array     Array    `json:"array,omitzero"`
	Partition []string `json:"partition,omitempty"`
	Held      bool     `json:"held,omitempty"`
	// Service marks a job of that kind. Its Tasks are the most replicas that it has had at once.
	Service bool `json:"service,omitempty"`
	// Pending and Running count tasks.
	Pending int `json:"pending_tasks"`
	Running int `json:"running_tasks"`
	// Hosts are those of the tasks' latest attempts.
	Hosts []HostName `json:"hosts"`

	Submitted time.Time `json:"submitted"`
	Started   time.Time `json:"started,omitzero"`
	Ended     time.Time `json:"ended,omitzero"`
	// ExitCode is nil until the job has ended. It is that of the first task that failed, and never 0 unless the job
	// succeeded.
	ExitCode *int `json:"exit_code"`
	// Outcome and Message say how that task ended. Only the owner and administrators get the Message.
	Outcome Outcome `json:"outcome,omitempty"`
	Message string  `json:"message,omitempty"`
	Energy  Joules  `json:"energy_joules"`
	// Contract is set once a flexible job has been booked, or refused a booking.
	Contract *Booking `json:"contract,omitempty"`
}

// Attempt is one run of a task on one host. A retry or a migration makes a new attempt.
type Attempt struct {
	ID       AttemptID `json:"id"`
	Task     int       `json:"task"`
	Host     HostName  `json:"host"`
	Platform Platform  `json:"platform"`
	PID      int       `json:"pid,omitempty"`
	// GPUs and FPGAs are its devices' indexes on the host.
	GPUs    []int     `json:"gpus,omitempty"`
	FPGAs   []int     `json:"fpgas,omitempty"`
	Placed  time.Time `json:"placed"`
	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
	Energy  Joules    `json:"energy_joules"`
	Result  *Result   `json:"result,omitempty"`
	// Reason says why the host was chosen. Attempts that were placed together give it on the first.
	Reason string `json:"reason,omitempty"`
	// Move is the migration that made the attempt. MovedTo is set once the task has gone on elsewhere. The Result of such
	// an attempt, and of one whose Move failed while the task went on where it was, is not the task's.
	Move     *TaskMove `json:"move,omitempty"`
	MovedTo  HostName  `json:"moved_to,omitempty"`
	Reserved Resources `json:"reserved"`
	// Usage is the latest sample of a running attempt.
	Usage *AttemptStats `json:"usage,omitempty"`
}

// Explanation says why a job waits, or why it ran where it did.
type Explanation struct {
	Job
	// Spec is given to the owner and to administrators. It never holds the environment.
	Spec     *JobSpec  `json:"spec,omitempty"`
	Attempts []Attempt `json:"attempts"`
	Sizing   *Sizing   `json:"sizing,omitempty"`
	// Class is nil if no earlier run of the job was measured.
	Class *JobClass `json:"class,omitempty"`
}

// Receipt is what a job has used, in all its attempts.
type Receipt struct {
	ID    JobID    `json:"id"`
	Name  string   `json:"name"`
	Owner UserName `json:"owner"`
	State JobState `json:"state"`

	Energy Joules       `json:"energy_joules"`
	Source EnergySource `json:"energy_source"`
	// Estimated is the part of Energy that no meter saw.
	Estimated Joules `json:"estimated_joules"`
	Charges
	Currency string `json:"currency"`
	// Emulated is set if a host was emulated, so that its watts came from a fleet file.
	Emulated bool `json:"emulated"`

	// Moves counts the migrations that were completed. Energy covers both sides of each, and those that failed.
	Moves int `json:"moves"`
	// Runtime and CPUTime are summed over the attempts that have ended.
	Runtime    Duration    `json:"runtime_s"`
	CPUTime    Duration    `json:"cpu_s"`
	PeakMemory Bytes       `json:"peak_memory_bytes"`
	Sizes      TaskSizes   `json:"task_sizes"`
	Hosts      []HostShare `json:"hosts"`
	// Contract holds what was promised, to compare with the above.
	Contract *Booking `json:"contract,omitempty"`
}

// HostShare is what a job used on one host.
type HostShare struct {
	Host     HostName `json:"host"`
	Attempts int      `json:"attempts"`
	Energy   Joules   `json:"energy_joules"`
}

// OutputPosition is how far a reader has got in a task's output. The zero value is the start.
type OutputPosition struct {
	Attempt AttemptID `json:"attempt"`
	Stdout  Bytes     `json:"stdout"`
	Stderr  Bytes     `json:"stderr"`
}

// Output is the next part of what a task has printed in its latest run, on each host to which it has moved in turn. If
// the attempt that was asked for is not of that run, it begins at the start.
type Output struct {
	Stdout []byte         `json:"stdout,omitempty"`
	Stderr []byte         `json:"stderr,omitempty"`
	Next   OutputPosition `json:"next"`
	// Moved is set if Next is in another attempt than was asked for only because the task has moved.
	Moved bool `json:"moved,omitempty"`
	// More is set if output beyond Next may be stored already.
	More bool `json:"more,omitempty"`
	// Losses are those of the attempt that this part is from. They come with the present end of its output.
	Losses []OutputLoss `json:"losses,omitempty"`
	// Complete is set with the final end of an attempt's output, if that has no Losses.
	Complete bool `json:"complete,omitempty"`
	// NoStdin is set with the final end of the output of an attempt that ran without its client's stdin.
	NoStdin bool `json:"no_stdin,omitempty"`
	// State is the task's. Once it is final and More is not set, nothing follows.
	State JobState `json:"state"`
	Host  HostName `json:"host,omitempty"`
	WaitReason
	// Tasks is the number of tasks in the job.
	Tasks int `json:"tasks"`
}

// LiveTasks are those of a job that have not ended, by their indexes in its array.
type LiveTasks struct {
	Pending Array         `json:"pending"`
	Running []RunningTask `json:"running"`
}

// RunningTask is one that has been given a host.
type RunningTask struct {
	Task   int       `json:"task"`
	Index  int       `json:"index"`
	Host   HostName  `json:"host"`
	Placed time.Time `json:"placed"`
}

// Cancellation is the body of a request to cancel a job.
type Cancellation struct {
	// Tasks, if set, are the indexes of the only tasks to cancel.
	Tasks Array `json:"tasks,omitzero"`
}

// JobUpdate changes a job that has not ended. What is nil stays as it is.
type JobUpdate struct {
	// TimeLimit also applies to the tasks that are running. Zero is no limit.
	TimeLimit *Duration `json:"time_limit_s,omitempty"`
	Priority  *int      `json:"priority,omitempty"`
	// Hold keeps waiting tasks from starting. Only an administrator can end an administrator's hold.
	Hold *bool `json:"hold,omitempty"`
}
