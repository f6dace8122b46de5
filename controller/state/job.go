package state

import (
	"time"

	"github.com/heporcloud/hepor/controller/state/tariff"
	"github.com/heporcloud/hepor/internal/saturate"
	"github.com/heporcloud/hepor/predictors/runtime"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// ReferenceMHz is the clock to which runtimes are scaled, so that runs on different hosts can be compared.
const ReferenceMHz protocol.MHz = 2400

// Job is a submitted job and its progress. Once it has ended it moves to history, in this same form.
type Job struct {
	ID protocol.JobID `json:"id"`
	Submission
	Submitted Moment `json:"submitted"`
	// Started is when its first task was placed.
	Started Moment `json:"started,omitzero"`
	Ended   Moment `json:"ended,omitzero"`

	State     protocol.JobState `json:"state"`
	Cancelled bool              `json:"cancelled,omitempty"`
	// Placeholder marks a job that stands for tasks of which a restored state knows nothing. See Adopt.
	Placeholder bool `json:"placeholder,omitempty" since:"2"`
	// Failure is the result of the first task that failed.
	Failure *protocol.Result `json:"failure,omitempty"`
	StartConditions

	// Size is nil if no similar job had been measured when this one was submitted.
	Size *Size `json:"size,omitempty"`

	// Contract is set once a flexible job has been booked, or refused a booking.
	Contract *Contract `json:"contract,omitempty"`

	Tasks []Task `json:"tasks"`
	// Waiting and Live count the tasks that are pending and running.
	Waiting int `json:"waiting"`
	Live    int `json:"live"`
	// Extra counts the live attempts that are not a task's current one: the targets of migrations, and the attempts that a
	// migration has left to be stopped.
	Extra int `json:"extra,omitempty"`
	// Earlier are the attempts that were replaced by another, and the targets of migrations that were aborted.
	Earlier []*Attempt      `json:"earlier,omitempty"`
	Energy  protocol.Energy `json:"energy"`
	Bill    tariff.Bill     `json:"bill,omitzero"`
	// Service is nil in a batch job.
	Service *Service `json:"service,omitempty"`
	ClassAssignment
	Demand *Demand `json:"demand,omitempty"`

	// Counted and Held are what its owner's Account includes of this job: the running tasks, and what they asked for.
	Counted int                `json:"counted,omitempty"`
	Held    protocol.Resources `json:"held,omitzero"`

	account *Account
	// firstWaiting is at most the index of the first pending task.
	firstWaiting int
	touched      uint64
}

// Submission is what the API makes of a user's job.
type Submission struct {
	Owner   protocol.UserName `json:"owner"`
	OwnerID protocol.UserID   `json:"owner_id,omitempty" since:"2"`
	// Account and Root are as in wire.SpecReply.
	Account string `json:"account,omitempty"`
	Root    bool   `json:"root,omitempty"`
	// Spec has its defaults filled in, and no Env: that is in SealedEnv, which only a controller's key opens.
	Spec      protocol.JobSpec  `json:"spec"`
	SealedEnv []byte            `json:"sealed_env,omitempty"`
	Hash      protocol.SpecHash `json:"hash"`
}

// kindKey identifies a kind of job: the jobs of one owner under one name.
func (s *Submission) kindKey() string { return string(s.Owner) + " " + s.Spec.Name }

// Task is one unit of a job.
type Task struct {
	State protocol.JobState `json:"state"`
	// Losses counts the attempts that died with their host.
	Losses int `json:"losses,omitempty"`
	// Awaits counts the tasks of other jobs whose success it waits for.
	Awaits int32 `json:"awaits,omitempty"`
	// Attempt is the latest, or nil.
	Attempt *Attempt `json:"attempt,omitempty"`
	// Move is the migration under way, and Moved when the last one began or ended.
	Move        *Migration `json:"move,omitempty"`
	Moved       Time       `json:"moved,omitempty"`
	FailedMoves int        `json:"failed_moves,omitempty"`
}

// Attempt is one try at running a task. It is live, and holds its host, until it has a Result.
type Attempt struct {
	ID        protocol.AttemptID `json:"id"`
	Task      int                `json:"task"`
	Host      protocol.HostName  `json:"host"`
	Epoch     wire.Epoch         `json:"epoch,omitempty"`
	Platform  protocol.Platform  `json:"platform"`
	Reserved  protocol.Resources `json:"reserved"`
	SizeFlags SizeFlags          `json:"fit,omitempty"`
	Devices   protocol.Grant     `json:"devices,omitzero"`
	// MHz is the clock at which it runs: Host.Clock at its placement, or in a gang the slowest among the hosts.
	MHz protocol.MHz `json:"mhz"`
	// Reason is set on the first attempt of each placement.
	Reason *Reason `json:"reason,omitempty"`
	// Arrival is set on one made by a migration, and Before is how long the task had run by then, at ReferenceMHz.
	Arrival *Arrival      `json:"arrival,omitempty"`
	Before  time.Duration `json:"before_ns,omitempty"`

	Placed Moment `json:"placed"`
	// Started is when the agent reported the start.
	Started Moment    `json:"started,omitzero"`
	Ended   Moment    `json:"ended,omitzero"`
	PID     int       `json:"pid,omitempty"`
	Stop    StopCause `json:"stop,omitempty"`

	// SentTo is the target of its migration, while it is listed in Restoration.Halted.
	SentTo protocol.AttemptID `json:"sent_to,omitempty" since:"2"`

	// Steps is as in protocol.AllocatedHost.
	Steps string `json:"steps,omitempty"`

	Energy protocol.Energy `json:"energy"`
	// Counter is the last reading of the agent's counter for this attempt.
	Counter protocol.Energy  `json:"counter"`
	Result  *protocol.Result `json:"result,omitempty"`
	// Crowded sums, over the attempts of a similar class that shared its host, the milliseconds spent together times their
	// share of the host in thousandths.
	Crowded int64 `json:"crowded,omitempty"`

	job *Job
}

// StopCause says why an attempt was asked to stop.
type StopCause string

// The causes.
const (
	// StopForGood follows a cancel, or the failure of another task of the gang.
	StopForGood StopCause = "for-good"
	// StopToRequeue makes the task wait again, at no cost to its retries.
	StopToRequeue StopCause = "to-requeue"
	// StopSpent ends the attempt that a migration no longer needs: the source after a handover, or an aborted target.
	StopSpent StopCause = "spent"
)

// Job returns the job of a live attempt.
func (a *Attempt) Job() *Job { return a.job }

// atReference converts time run by the attempt into time at ReferenceMHz.
func (a *Attempt) atReference(d time.Duration) time.Duration {
	return saturate.Mul(time.Microsecond, saturate.MulDiv(d.Microseconds(), int64(a.MHz), int64(ReferenceMHz)))
}

// work returns how long the task of an attempt that has ended ran on all its hosts, at ReferenceMHz.
func (a *Attempt) work() time.Duration {
	return saturate.Add(a.Before, a.atReference(a.Result.Runtime.Std()))
}

// Placeable reports whether j has tasks that could be placed now. A gang waits until all its tasks have stopped.
func (j *Job) Placeable() bool { return j.Startable() > 0 && (!j.Spec.Gang || j.Live == 0) }

// nextWaiting returns the index of the first pending task that awaits no other. There must be one.
func (j *Job) nextWaiting() int {
	index := j.firstWaiting
	for j.Tasks[index].State != protocol.Pending || j.Tasks[index].Awaits > 0 {
		index++
	}
	return index
}

// Attempts returns every attempt that j has had, the replaced ones first.
func (j *Job) Attempts() []*Attempt {
	all := append([]*Attempt(nil), j.Earlier...)
	for _, task := range j.Tasks {
		if task.Attempt != nil {
			all = append(all, task.Attempt)
		}
		if task.Move != nil {
			all = append(all, task.Move.Target)
		}
	}
	return all
}

// Features describes j to the runtime predictor.
func (j *Job) Features() runtime.Job {
	features := runtime.Job{
		User:       string(j.Owner),
		Name:       j.Spec.Name,
		Tasks:      1,
		Millicores: int64(j.Spec.Cores),
		Requested:  j.Spec.Estimate.Std(),
		Priority:   j.Spec.Priority,
		Submitted:  time.Duration(j.Submitted.Time),
	}
	if j.Spec.Gang {
		features.Tasks = j.Spec.Tasks
	}
	if features.Requested == 0 {
		features.Requested = j.Spec.TimeLimit.Std()
	}
	return features
}
