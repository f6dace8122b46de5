package api

import (
	"cmp"
	"slices"

	"github.com/heporcloud/hepor/controller/internal/accounting"
	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

const jobsPath = "/v1/jobs"

// jobHandler submits, lists, changes and explains jobs.
type jobHandler struct {
	core      core.Replica
	history   core.History
	jobs      *jobReader
	admission *admission
}

func (h *jobHandler) routes(r *router) {
	route(r, "POST "+jobsPath, protocol.RoleUser, "submitting a job", h.submit)
	route(r, "GET "+jobsPath, protocol.RoleViewer, "listing jobs", h.listJobs)
	route(r, "GET /v1/jobs/{id}", protocol.RoleViewer, "reading or awaiting a job", h.awaitJob)
	route(r, "PATCH /v1/jobs/{id}", protocol.RoleUser, "updating a job", h.updateJob)
	route(r, "POST /v1/jobs/{id}/cancel", protocol.RoleUser, "cancelling a job", h.cancel)
	route(r, "GET /v1/jobs/{id}/explanation", protocol.RoleViewer, "explaining a job", h.explain)
	route(r, "GET /v1/jobs/{id}/receipt", protocol.RoleViewer, "reading a receipt", h.receipt)
	route(r, "GET /v1/jobs/{id}/live-tasks", protocol.RoleViewer, "listing a job's live tasks", h.liveTasks)
}

// JobPath is the parameter that names a job. Huma cannot check a protocol.JobID there, which is text in JSON.
type JobPath struct {
	Number uint64 `path:"id"`
}

func (p JobPath) id() protocol.JobID { return protocol.JobID(p.Number) }

func (h *jobHandler) job(c call, id protocol.JobID) (*body[protocol.Job], error) {
	var shown protocol.Job
	err := h.jobs.read(c, id, func(job *state.Job, view core.View) { shown = showJob(c, job, view) })
	return answer(shown, err)
}

type awaitJobInput struct {
	JobPath
	LongPoll
}

func (h *jobHandler) awaitJob(c call, in *awaitJobInput) (*body[protocol.Job], error) {
	err := await(c, h.core, in.timeout(), func() (ended bool, err error) {
		err = h.core.Peek(c, func(st *state.State) { ended = st.Jobs[in.id()] == nil })
		return ended, err
	})
	if err != nil {
		return nil, err
	}
	return h.job(c, in.id())
}

type listJobsInput struct {
	All    bool              `query:"all" doc:"Include jobs that have ended."`
	User   protocol.UserName `query:"user"`
	State  protocol.JobState `query:"state" enum:"pending,running,succeeded,failed,cancelled"`
	Name   string            `query:"name"`
	Before uint64            `query:"before" doc:"Only lower IDs, for the next page."`
	Limit  int               `query:"limit" default:"1000" minimum:"1" maximum:"1000"`
}

func (in *listJobsInput) admits(job *state.Job) bool {
	return (in.User == "" || job.Owner == in.User) && (in.State == "" || job.State == in.State) &&
		(in.Name == "" || job.Spec.Name == in.Name)
}

// newest returns the requested page of unfinished jobs, highest ID first. The engine waits while it runs, so it sorts
// at most two pages at a time, and skips by ID before it reads a job.
func (in *listJobsInput) newest(jobs map[protocol.JobID]*state.Job) []*state.Job {
	var ids []protocol.JobID
	var floor protocol.JobID
	for id, job := range jobs {
		if id < floor || in.Before != 0 && uint64(id) >= in.Before || !in.admits(job) {
			continue
		}
		ids = append(ids, id)
		if len(ids) == 2*in.Limit {
			slices.Sort(ids)
			ids = slices.Delete(ids, 0, in.Limit)
			floor = ids[0]
		}
	}
	slices.Sort(ids)
	var page []*state.Job
	for _, id := range slices.Backward(ids[max(len(ids)-in.Limit, 0):]) {
		page = append(page, jobs[id])
	}
	return page
}

func (h *jobHandler) listJobs(c call, in *listJobsInput) (*body[[]protocol.Job], error) {
	var live []protocol.Job
	err := h.core.Read(c, func(view core.View) {
		for _, job := range in.newest(view.State().Jobs) {
			live = append(live, showJob(c, job, view))
		}
	})
	if err != nil {
		return nil, err
	}
	jobs := []protocol.Job{}
	if in.All || in.State.Ended() {
		ended, err := h.history.Jobs(core.JobQuery{
			Owner: in.User, State: in.State, Name: in.Name, Before: protocol.JobID(in.Before), Limit: in.Limit,
		})
		if err != nil {
			return nil, err
		}
		for i := range ended {
			jobs = append(jobs, showRecord(c, &ended[i]))
		}
	}
	// A job that ended between the two reads is in both. History's is the newer, and comes first.
	jobs = append(jobs, live...)
	slices.SortStableFunc(jobs, func(a, b protocol.Job) int { return cmp.Compare(b.ID, a.ID) })
	jobs = slices.CompactFunc(jobs, func(a, b protocol.Job) bool { return a.ID == b.ID })
	// Removed users of the same name have only older jobs, so dropping those leaves no gap in a page.
	if in.User == c.Name {
		jobs = slices.DeleteFunc(jobs, func(job protocol.Job) bool { return job.OwnerID != c.ID })
	}
	return answer(jobs[:min(len(jobs), in.Limit)], nil)
}

type cancelInput struct {
	JobPath
	Body *protocol.Cancellation
}

func (h *jobHandler) cancel(c call, in *cancelInput) (*body[protocol.Job], error) {
	var refused error
	cancel := &state.Cancel{Job: in.id()}
	err := h.jobs.peek(c, in.id(), func(job *state.Job) {
		if !c.Controls(&job.Submission) {
			refused = notOwnerError(c, job, "cancel it")
		} else if in.Body != nil {
			cancel.Tasks, refused = tasksOf(job, in.Body.Tasks)
		}
	})
	err = cmp.Or(err, refused)
	if err != nil {
		return nil, err
	}
	// A conflict means that the job has ended, which is what was wanted.
	if outcome, err := h.core.Do(c, c.Name, cancel); err != nil &&
		(outcome.Err == nil || outcome.Err.Code != protocol.Conflict) {
		return nil, err
	}
	return h.job(c, in.id())
}

func (h *jobHandler) explain(c call, in *JobPath) (*body[protocol.Explanation], error) {
	var explanation protocol.Explanation
	err := h.jobs.read(c, in.id(), func(job *state.Job, view core.View) { explanation = explainJob(c, job, view) })
	return answer(explanation, err)
}

func (h *jobHandler) liveTasks(c call, in *JobPath) (*body[protocol.LiveTasks], error) {
	live := protocol.LiveTasks{Running: []protocol.RunningTask{}}
	err := h.jobs.peek(c, in.id(), func(job *state.Job) {
		array := job.Spec.Array
		live.Pending = array.Only(len(job.Tasks), func(task int) bool { return job.Tasks[task].State == protocol.Pending })
		for i, task := range job.Tasks {
			if task.State == protocol.Running {
				live.Running = append(live.Running, protocol.RunningTask{
					Task: i, Index: array.Index(i), Host: task.Attempt.Host, Placed: wall(task.Attempt.Placed),
				})
			}
		}
	})
	return answer(live, err)
}

func (h *jobHandler) receipt(c call, in *JobPath) (*body[protocol.Receipt], error) {
	var receipt protocol.Receipt
	err := h.jobs.peek(c, in.id(), func(job *state.Job) {
		receipt = accounting.Receipt(job)
		receipt.Contract = showContract(new(core.NewJobRecord(job)))
	})
	if err != nil {
		return nil, err
	}
	err = h.core.Peek(c, func(st *state.State) {
		receipt.Currency = st.Tariff.Currency
		receipt.Emulated = slices.ContainsFunc(receipt.Hosts, func(share protocol.HostShare) bool {
			host := st.Host(share.Host)
			return host != nil && host.Facts.Emulated
		})
	})
	return answer(receipt, err)
}

type updateJobInput struct {
	JobPath
	Body protocol.JobUpdate
}

func (h *jobHandler) updateJob(c call, in *updateJobInput) (*body[protocol.Job], error) {
	update := &state.Update{Job: in.id(), JobUpdate: in.Body, Admin: c.IsAdmin()}
	if err := h.jobs.commitAsOwner(c, in.id(), "update it", update); err != nil {
		return nil, err
	}
	return h.job(c, in.id())
}

// tasksOf returns the tasks of a job that have these array indexes. It skips indexes that the job lacks, and fails if
// it lacks them all.
func tasksOf(job *state.Job, indexes protocol.Array) (tasks []int, err error) {
	for i := range indexes.Len() {
		if task, found := job.Spec.Task(indexes.Index(i)); found {
			tasks = append(tasks, task)
		}
	}
	if !indexes.IsZero() && len(tasks) == 0 {
		return nil, protocol.NotFound.Errorf("job %d has no task %v", job.ID, indexes)
	}
	return tasks, nil
}
