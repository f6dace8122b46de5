package state

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/heporcloud/hepor/protocol"
)

// StartConditions are what keeps a job's pending tasks out of the queue: holds, dependencies and an earliest start.
type StartConditions struct {
	// HeldBy is the user who has held the job. With AdminHold only an administrator may release it.
	HeldBy    protocol.UserName `json:"held_by,omitempty"`
	AdminHold bool              `json:"held_firmly,omitempty"`
	// OwnHold is the hold that applies again once that of ByRestore ends.
	OwnHold JobHold `json:"own_hold,omitzero" since:"2"`
	// Revoked holds a job whose owner has lost a right that it needs, until they have that again.
	Revoked protocol.Revocation `json:"revoked,omitempty" since:"2"`
	// Awaits are the unresolved dependencies. BlockedTasks counts the pending tasks that wait for tasks of other jobs.
	Awaits       []Await `json:"awaits,omitempty"`
	BlockedTasks int     `json:"gated,omitempty"`
	// NotBefore is the earliest start in Unix milliseconds. The scheduler enforces it, and Apply does not.
	NotBefore int64 `json:"not_before_ms,omitempty"`
	// EligibleAt is when a hold or a dependency last stopped blocking the job.
	EligibleAt Time `json:"opened,omitempty"`
	// CancelReason says why Hepor itself cancelled the job, or some of its tasks.
	CancelReason string `json:"dropped,omitempty"`

	// changes is set before updateJobState, and cleared by notifyDependents within the same command.
	changes taskChanges
}

// JobHold is a value of StartConditions.HeldBy and AdminHold. The zero value is no hold.
type JobHold struct {
	By    protocol.UserName `json:"by,omitempty" since:"2"`
	Admin bool              `json:"admin,omitempty" since:"2"`
}

// setHold replaces all of a job's holds.
func (c *StartConditions) setHold(hold JobHold) {
	c.HeldBy, c.AdminHold, c.OwnHold = hold.By, hold.Admin, JobHold{}
}

// taskChanges says which of a job's tasks a command has ended. With it dependents need not check every task each time,
// which for a large array would cost the square of its size.
type taskChanges struct {
	// Without complete any task may have ended. With it none has, or with ended only this task.
	complete, ended bool
	task            int
}

// Await is an unresolved dependency. For a protocol.Singleton, Job is the latest of the jobs that are waited for.
type Await struct {
	protocol.Dependency
	// Open lists the tasks that still wait, for a dependency between corresponding tasks. Otherwise it is nil.
	Open *TaskSet `json:"open,omitempty"`
}

// DependencyStatus says whether a dependency is Met, can Never be met, or with neither is still unresolved.
type DependencyStatus struct {
	Met   bool `json:"met,omitempty"`
	Never bool `json:"never,omitempty"`
	// From is the earliest start after a dependency with a delay, in Unix milliseconds.
	From int64 `json:"from_ms,omitempty"`
	// FailedTasks are the tasks that can never start, because their corresponding tasks did not succeed.
	FailedTasks []int `json:"doomed,omitempty"`
}

// Startable returns how many of j's pending tasks no hold, dependency or array limit keeps from starting.
func (j *Job) Startable() int {
	if j.HeldBy != "" || j.Revoked != "" || len(j.Awaits) > 0 && j.BlockingDependency() != nil {
		return 0
	}
	if limit := j.Spec.Array.Limit(); limit > 0 {
		return max(min(j.Waiting-j.BlockedTasks, limit-j.Live), 0)
	}
	return j.Waiting - j.BlockedTasks
}

// BlockingDependency returns an unresolved dependency that keeps all of j's tasks waiting, or nil.
func (j *Job) BlockingDependency() *Await {
	for i := range j.Awaits {
		if j.Awaits[i].Open == nil {
			return &j.Awaits[i]
		}
	}
	return nil
}

// byTask reports whether a dependency holds between corresponding tasks. Where tasks cannot start one by one, as in a
// gang, AfterCorresponding acts as AfterOK.
func byTask(spec *protocol.JobSpec, on protocol.Dependency) bool {
	return on.Kind == protocol.AfterCorresponding && on.Index == nil && !spec.After.Any && !spec.Gang &&
		spec.Service == nil
}

// CheckDependency returns the status of a dependency of a job with this spec, given the other job that it names. That
// one may be from history.
func CheckDependency(spec *protocol.JobSpec, on protocol.Dependency, other *Job) DependencyStatus {
	if byTask(spec, on) && other.State.Ended() {
		status := DependencyStatus{Met: true}
		for task := range spec.Tasks {
			if corresponding(spec, task, other) != protocol.Succeeded {
				status.FailedTasks = append(status.FailedTasks, task)
			}
		}
		return status
	}
	reached, started := other.State, other.Started
	if on.Index != nil {
		task, found := other.Spec.Task(*on.Index)
		if !found {
			return DependencyStatus{Never: true}
		}
		reached, started = other.Tasks[task].State, (Moment{})
		if other.Tasks[task].Attempt != nil {
			started = other.Tasks[task].Attempt.Placed
		}
	}
	switch {
	case on.Kind == protocol.AfterStart && !started.IsZero():
		return DependencyStatus{Met: true, From: started.Add(on.Delay.Std()).UnixMilli}
	case !reached.Ended():
		return DependencyStatus{}
	case on.Kind == protocol.AfterOK || on.Kind == protocol.AfterCorresponding:
		return DependencyStatus{Met: reached == protocol.Succeeded, Never: reached != protocol.Succeeded}
	case on.Kind == protocol.AfterNotOK:
		return DependencyStatus{Met: reached != protocol.Succeeded, Never: reached == protocol.Succeeded}
	default:
		return DependencyStatus{Met: true}
	}
}

// corresponding returns the state of the other job's task with the same index. Without one it is the whole job's.
func corresponding(spec *protocol.JobSpec, task int, other *Job) protocol.JobState {
	if theirs, found := other.Spec.Task(spec.Array.Index(task)); found && !other.Spec.Gang {
		return other.Tasks[theirs].State
	}
	return other.State
}

// checkDependencies refuses with protocol.Conflict a job that depends on one that has ended, unless Submit.Resolved has
// the status: Apply cannot read history. The API then looks there, and tries again.
func (c *Submit) checkDependencies(s *State) *protocol.Error {
	for i, on := range c.Spec.After.List {
		if _, resolved := c.Resolved[i]; !resolved && on.Kind != protocol.Singleton && s.Jobs[on.Job] == nil {
			return protocol.Conflict.Errorf("after: job %d is not waiting or running", on.Job)
		}
	}
	return nil
}

// setStartConditions applies a new job's hold, earliest start and dependencies. The job may end here, if a dependency
// can never be met.
func (s *State) setStartConditions(job *Job, resolved map[int]DependencyStatus) {
	if job.Spec.Hold {
		job.HeldBy = job.Owner
	}
	if !job.Spec.Begin.IsZero() {
		job.NotBefore = job.Spec.Begin.UnixMilli()
	}
	if job.Spec.After.IsZero() {
		return
	}
	statuses := s.addDependencies(job, resolved)
	for i := range job.Awaits {
		if _, ended := resolved[i]; !ended && !statuses[i].Met {
			statuses[i] = s.watchDependency(job, &job.Awaits[i])
		}
	}
	s.resolveDependencies(job, statuses)
}

// addDependencies gives a new job an Await for each dependency, and returns the statuses that are known without looking
// at another job.
func (s *State) addDependencies(job *Job, resolved map[int]DependencyStatus) []DependencyStatus {
	list, pairs := job.Spec.After.List, 0
	for _, on := range list {
		if byTask(&job.Spec, on) {
			pairs += len(job.Tasks)
		}
	}
	// Format1 keeps repeats and lists every task. Past the limit, which only its own release lets through, that would
	// take gigabytes in each snapshot.
	compact := s.Format() >= Format2 || pairs > protocol.MaxTaskDependencies
	statuses, watched, sets := make([]DependencyStatus, len(list)), map[protocol.JobID]bool{}, int32(0)
	for i, on := range list {
		await := Await{Dependency: on}
		switch status, ended := resolved[i]; {
		case ended || !byTask(&job.Spec, on):
			statuses[i] = status
		case compact && watched[on.Job]:
			statuses[i].Met = true
		default:
			await.Open, watched[on.Job] = allTasks(len(job.Tasks), compact), true
			sets++
		}
		job.Awaits = append(job.Awaits, await)
	}
	if sets > 0 {
		job.BlockedTasks = len(job.Tasks)
		for i := range job.Tasks {
			job.Tasks[i].Awaits = sets
		}
	}
	return statuses
}

// compactAwaits gives the dependencies between tasks the one form that they have in Format2, without repeats.
func (s *State) compactAwaits() {
	for _, job := range s.Jobs {
		for i := range job.Tasks {
			job.Tasks[i].Awaits = 0
		}
		watched := map[protocol.JobID]bool{}
		job.Awaits = slices.DeleteFunc(job.Awaits, func(await Await) bool {
			if await.Open == nil || watched[await.Job] {
				return await.Open != nil
			}
			await.Open.compact, watched[await.Job] = true, true
			for task := range await.Open.all() {
				if job.Tasks[task].State == protocol.Pending {
					job.Tasks[task].Awaits++
				}
			}
			return false
		})
	}
}

// addDependent has notifyDependents visit a job whenever the job that it depends on changes.
func (s *State) addDependent(job *Job, on protocol.JobID) {
	at, listed := slices.BinarySearchFunc(s.dependents[on], job.ID, func(a *Job, id protocol.JobID) int {
		return cmp.Compare(a.ID, id)
	})
	if !listed {
		s.dependents[on] = slices.Insert(s.dependents[on], at, job)
	}
}

// watchDependency returns the status of a new dependency on a job that has not ended, and follows that job from now on.
func (s *State) watchDependency(job *Job, await *Await) DependencyStatus {
	if await.Kind == protocol.Singleton {
		await.Job = 0
		for id, other := range s.Jobs {
			if id < job.ID && id > await.Job && other.Submitter() == job.Submitter() && other.Spec.Name == job.Spec.Name {
				await.Job = id
			}
		}
		if await.Job == 0 {
			return DependencyStatus{Met: true}
		}
	}
	s.addDependent(job, await.Job)
	return job.checkDependency(await, s.Jobs[await.Job], taskChanges{})
}

// checkDependency returns the status of one of j's dependencies. For one between tasks it also takes the tasks that are
// resolved out of await.Open, and unblocks those that wait for nothing else.
func (j *Job) checkDependency(await *Await, other *Job, changes taskChanges) (status DependencyStatus) {
	if await.Open == nil {
		return CheckDependency(&j.Spec, await.Dependency, other)
	}
	settle := func(index int) bool {
		reached, task := corresponding(&j.Spec, index, other), &j.Tasks[index]
		switch {
		case task.State != protocol.Pending || !reached.Ended():
		case reached != protocol.Succeeded:
			status.FailedTasks = append(status.FailedTasks, index)
		default:
			task.Awaits--
			if task.Awaits == 0 {
				j.BlockedTasks, j.firstWaiting = j.BlockedTasks-1, min(j.firstWaiting, index)
			}
		}
		return reached.Ended()
	}
	switch {
	case !other.State.Ended() && other.Waiting+other.Live == len(other.Tasks): // none of its tasks has ended
	case !changes.complete || other.State.Ended():
		await.Open.deleteFunc(settle)
	case changes.ended:
		index, found := j.Spec.Task(other.Spec.Array.Index(changes.task))
		if found && await.Open.has(index) && settle(index) {
			await.Open.delete(index)
		}
	}
	status.Met = await.Open.empty()
	return status
}

// notifyDependents checks the dependencies on a job again, after it has started or ended tasks. Dependents that this
// ends notify their own.
func (s *State) notifyDependents(other *Job) {
	changes := other.changes
	other.changes = taskChanges{}
	if len(s.dependents) == 0 {
		return
	}
	dependents := s.dependents[other.ID]
	if other.State.Ended() {
		delete(s.dependents, other.ID)
	}
	for _, job := range dependents {
		if job.State.Ended() || len(job.Awaits) == 0 {
			continue
		}
		statuses, blocked := make([]DependencyStatus, len(job.Awaits)), job.BlockedTasks
		for i := range job.Awaits {
			switch await := &job.Awaits[i]; {
			case await.Job != other.ID:
			case await.Kind == protocol.Singleton && other.State.Ended():
				statuses[i] = s.watchDependency(job, await)
			default:
				statuses[i] = job.checkDependency(await, other, changes)
			}
		}
		if job.BlockedTasks != blocked || slices.ContainsFunc(statuses, DependencyStatus.resolves) {
			s.resolveDependencies(job, statuses)
		}
	}
}

func (v DependencyStatus) resolves() bool { return v.Met || v.Never || len(v.FailedTasks) > 0 }

// resolveDependencies takes a status for each of job.Awaits. It drops those that are resolved, and cancels the tasks or
// the whole job that can no longer start.
func (s *State) resolveDependencies(job *Job, statuses []DependencyStatus) {
	var open []Await
	var failed *Await
	met, wasBlocked, waiting := false, job.Startable() == 0, job.Waiting
	for i, status := range statuses {
		await := &job.Awaits[i]
		for _, task := range status.FailedTasks {
			s.cancelTask(job, task)
		}
		if len(status.FailedTasks) > 0 {
			job.CancelReason = fmt.Sprintf("tasks of job %d that some of its tasks waited for did not succeed", await.Job)
		}
		switch {
		case status.Met:
			met, job.NotBefore = true, max(job.NotBefore, status.From)
		case status.Never:
			failed = await
		default:
			open = append(open, *await)
		}
	}
	switch either := job.Spec.After.Any; {
	case either && met:
		open = nil
	case failed != nil && (!either || len(open) == 0):
		open, job.Cancelled, job.CancelReason = nil, true, fmt.Sprintf("its dependency %v can never be met",
			failed.Dependency)
		s.emitJobEvent(protocol.EventJobCancelled, job, "is cancelled: "+job.CancelReason)
		s.cancelAllTasks(job)
	}
	job.Awaits = open
	if wasBlocked {
		job.EligibleAt = s.Clock.Time
	}
	job.changes = taskChanges{complete: job.Waiting == waiting}
	s.updateJobState(job)
}
