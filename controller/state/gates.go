package state

import (
	"fmt"
	"slices"

	"github.com/heporcloud/hepor/protocol"
)

// StartConditions are what keeps a job's pending tasks out of the queue.
type StartConditions struct {
	// HeldBy is who holds the job, and HeldFirmly is set if only an administrator may release it.
	HeldBy    protocol.UserName `json:"held_by,omitempty"`
	AdminHold bool              `json:"held_firmly,omitempty"`
	// Revoked holds a job whose owner has lost a right that it needs, until they have that again.
	Revoked protocol.Revocation `json:"revoked,omitempty" since:"2"`
	// Awaits are the dependencies that are still open. Gated counts the pending tasks that await tasks of other jobs.
	Awaits       []Await `json:"awaits,omitempty"`
	BlockedTasks int     `json:"gated,omitempty"`
	// NotBefore is the earliest start in Unix milliseconds, which the scheduler keeps. Opened is when a gate last opened.
	NotBefore  int64 `json:"not_before_ms,omitempty"`
	EligibleAt Time  `json:"opened,omitempty"`
	// CancelReason says why Hepor cancelled the job.
	CancelReason string `json:"dropped,omitempty"`

	// news lasts from a change of the job until its dependents are told, within one command.
	news news
}

// news spares dependents a look at every task, which would make the ends of a large array cost the square of its size.
type news struct {
	// complete says that no task has ended but, if ended is set, this one.
	complete, ended bool
	task            int
}

// Await is an open dependency. For a protocol.Singleton, Job is the latest of the jobs that are waited for.
type Await struct {
	protocol.Dependency
	// Open lists, for one between corresponding tasks, the tasks that still wait.
	Open *TaskSet `json:"open,omitempty"`
}

// DependencyStatus is where a dependency stands.
type DependencyStatus struct {
	Met   bool `json:"met,omitempty"`
	Never bool `json:"never,omitempty"`
	// From is the earliest start that a delay leaves, in Unix milliseconds.
	From int64 `json:"from_ms,omitempty"`
	// FailedTasks are the tasks whose corresponding ones did not succeed.
	FailedTasks []int `json:"doomed,omitempty"`
}

// Startable returns how many of j's pending tasks nothing but a lack of room keeps waiting.
func (j *Job) Startable() int {
	if j.HeldBy != "" || j.Revoked != "" || len(j.Awaits) > 0 && j.BlockingDependency() != nil {
		return 0
	}
	if limit := j.Spec.Array.Limit(); limit > 0 {
		return max(min(j.Waiting-j.BlockedTasks, limit-j.Live), 0)
	}
	return j.Waiting - j.BlockedTasks
}

// BlockingDependency returns an open dependency that keeps all of j's tasks waiting, or nil.
func (j *Job) BlockingDependency() *Await {
	for i := range j.Awaits {
		if j.Awaits[i].Open == nil {
			return &j.Awaits[i]
		}
	}
	return nil
}

// byTask reports whether a dependency holds between corresponding tasks. Where that cannot be, it is one on success.
func byTask(spec *protocol.JobSpec, on protocol.Dependency) bool {
	return on.Kind == protocol.AfterCorresponding && on.Index == nil && !spec.After.Any && !spec.Gang &&
		spec.Service == nil
}

// CheckDependency returns where a dependency of a job with this spec stands, given the job that it names.
func CheckDependency(spec *protocol.JobSpec, on protocol.Dependency, other *Job) DependencyStatus {
	if byTask(spec, on) && other.State.Ended() {
		verdict := DependencyStatus{Met: true}
		for task := range spec.Tasks {
			if corresponding(spec, task, other) != protocol.Succeeded {
				verdict.FailedTasks = append(verdict.FailedTasks, task)
			}
		}
		return verdict
	}
	reached, started := other.State, other.Started
	if on.Index != nil {
		task, found := other.Spec.Task(*on.Index)
		if !found {
			return DependencyStatus{Never: true}
		}
		if reached, started = other.Tasks[task].State, (Moment{}); other.Tasks[task].Attempt != nil {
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

// checkDependencies refuses with protocol.Conflict a job whose dependency has ended without a verdict having come with
// it, since Apply cannot read history. The API then looks there, and tries again.
func (c *Submit) checkDependencies(s *State) *protocol.Error {
	for i, on := range c.Spec.After.List {
		if _, judged := c.Resolved[i]; !judged && on.Kind != protocol.Singleton && s.Jobs[on.Job] == nil {
			return protocol.Conflict.Errorf("after: job %d is not waiting or running", on.Job)
		}
	}
	return nil
}

// closeGates puts a new job behind its hold, its earliest start and its dependencies.
func (s *State) closeGates(job *Job, judged map[int]DependencyStatus) {
	if job.Spec.Hold {
		job.HeldBy = job.Owner
	}
	if !job.Spec.Begin.IsZero() {
		job.NotBefore = job.Spec.Begin.UnixMilli()
	}
	if job.Spec.After.IsZero() {
		return
	}
	verdicts := s.openAwaits(job, judged)
	for i := range job.Awaits {
		if _, ended := judged[i]; !ended && !verdicts[i].Met {
			verdicts[i] = s.review(job, &job.Awaits[i])
		}
	}
	s.pass(job, verdicts)
}

// openAwaits gives a new job an Await for each dependency, and returns the verdicts that need no look at another job.
func (s *State) openAwaits(job *Job, judged map[int]DependencyStatus) []DependencyStatus {
	list, pairs := job.Spec.After.List, 0
	for _, on := range list {
		if byTask(&job.Spec, on) {
			pairs += len(job.Tasks)
		}
	}
	// Format1 keeps repeats and lists every task. Past the limit, which only its own release lets through, that would
	// take gigabytes in each snapshot.
	compact := s.Format() >= Format2 || pairs > protocol.MaxTaskDependencies
	verdicts, followed, sets := make([]DependencyStatus, len(list)), map[protocol.JobID]bool{}, int32(0)
	for i, on := range list {
		await := Await{Dependency: on}
		switch verdict, ended := judged[i]; {
		case ended || !byTask(&job.Spec, on):
			verdicts[i] = verdict
		case compact && followed[on.Job]:
			verdicts[i].Met = true
		default:
			await.Open, followed[on.Job] = allTasks(len(job.Tasks), compact), true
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
	return verdicts
}

// compactAwaits gives the dependencies between tasks the one form that they have in Format2, without repeats.
func (s *State) compactAwaits() {
	for _, job := range s.Jobs {
		for i := range job.Tasks {
			job.Tasks[i].Awaits = 0
		}
		followed := map[protocol.JobID]bool{}
		job.Awaits = slices.DeleteFunc(job.Awaits, func(await Await) bool {
			if await.Open == nil || followed[await.Job] {
				return await.Open != nil
			}
			await.Open.compact, followed[await.Job] = true, true
			for task := range await.Open.all() {
				if job.Tasks[task].State == protocol.Pending {
					job.Tasks[task].Awaits++
				}
			}
			return false
		})
	}
}

func (s *State) depend(job *Job, on protocol.JobID) {
	at, listed := slices.BinarySearchFunc(s.dependents[on], job.ID, func(a *Job, id protocol.JobID) int {
		return int(int64(a.ID) - int64(id))
	})
	if !listed {
		s.dependents[on] = slices.Insert(s.dependents[on], at, job)
	}
}

// review judges a new dependency on a job that has not ended, and follows that job from now on.
func (s *State) review(job *Job, await *Await) DependencyStatus {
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
	s.depend(job, await.Job)
	return job.judge(await, s.Jobs[await.Job], news{})
}

func (j *Job) judge(await *Await, other *Job, heard news) (verdict DependencyStatus) {
	if await.Open == nil {
		return CheckDependency(&j.Spec, await.Dependency, other)
	}
	settle := func(index int) bool {
		reached, task := corresponding(&j.Spec, index, other), &j.Tasks[index]
		switch {
		case task.State != protocol.Pending || !reached.Ended():
		case reached != protocol.Succeeded:
			verdict.FailedTasks = append(verdict.FailedTasks, index)
		default:
			if task.Awaits--; task.Awaits == 0 {
				j.BlockedTasks, j.firstWaiting = j.BlockedTasks-1, min(j.firstWaiting, index)
			}
		}
		return reached.Ended()
	}
	switch {
	case !other.State.Ended() && other.Waiting+other.Live == len(other.Tasks): // none of its tasks has ended
	case !heard.complete || other.State.Ended():
		await.Open.deleteFunc(settle)
	case heard.ended:
		if index, found := j.Spec.Task(other.Spec.Array.Index(heard.task)); found && await.Open.has(index) && settle(index) {
			await.Open.delete(index)
		}
	}
	verdict.Met = await.Open.empty()
	return verdict
}

// tellDependents lets those who wait for a job see how far it has got.
func (s *State) tellDependents(other *Job) {
	heard := other.news
	if other.news = (news{}); len(s.dependents) == 0 {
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
		verdicts, gated := make([]DependencyStatus, len(job.Awaits)), job.BlockedTasks
		for i := range job.Awaits {
			switch await := &job.Awaits[i]; {
			case await.Job != other.ID:
			case await.Kind == protocol.Singleton && other.State.Ended():
				verdicts[i] = s.review(job, await)
			default:
				verdicts[i] = job.judge(await, other, heard)
			}
		}
		if job.BlockedTasks != gated || slices.ContainsFunc(verdicts, DependencyStatus.decides) {
			s.pass(job, verdicts)
		}
	}
}

func (v DependencyStatus) decides() bool { return v.Met || v.Never || len(v.FailedTasks) > 0 }

// pass acts on a verdict for each of a job's open dependencies.
func (s *State) pass(job *Job, verdicts []DependencyStatus) {
	var open []Await
	var failed *Await
	met, barred, waiting := false, job.Startable() == 0, job.Waiting
	for i, verdict := range verdicts {
		await := &job.Awaits[i]
		for _, task := range verdict.FailedTasks {
			s.cancelTask(job, task)
		}
		if len(verdict.FailedTasks) > 0 {
			job.CancelReason = fmt.Sprintf("tasks of job %d that some of its tasks waited for did not succeed", await.Job)
		}
		switch {
		case verdict.Met:
			met, job.NotBefore = true, max(job.NotBefore, verdict.From)
		case verdict.Never:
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
		s.abandon(job)
	}
	if job.Awaits = open; barred {
		job.EligibleAt = s.Clock.Time
	}
	job.news = news{complete: job.Waiting == waiting}
	s.conclude(job)
}
