package api

import (
	"cmp"
	"slices"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

const jobsPath = "/v1/jobs"

func (s *Server) routeJobs() {
	s.routeQueueing()
	route(s, "POST "+jobsPath, protocol.RoleUser, "submitting a job", s.submit)
	route(s, "GET "+jobsPath, protocol.RoleViewer, "listing jobs", s.listJobs)
	route(s, "GET /v1/jobs/{id}", protocol.RoleViewer, "reading or awaiting a job", s.awaitJob)
	route(s, "POST /v1/jobs/{id}/cancel", protocol.RoleUser, "cancelling a job", s.cancel)
	route(s, "GET /v1/jobs/{id}/explanation", protocol.RoleViewer, "explaining a job", s.explain)
	route(s, "GET /v1/jobs/{id}/receipt", protocol.RoleViewer, "reading a receipt", s.receipt)
	route(s, "GET /v1/jobs/{id}/live-tasks", protocol.RoleViewer, "listing a job's live tasks", s.liveTasks)
}

// JobPath is the parameter that names a job. Huma cannot check a protocol.JobID there, which is text in JSON.
type JobPath struct {
	Number uint64 `path:"id"`
}

func (p JobPath) id() protocol.JobID { return protocol.JobID(p.Number) }

// ended returns a job that has left the state.
func (s *Server) ended(id protocol.JobID) (*state.Job, error) {
	if job := s.lastEnded.Load(); job != nil && job.ID == id {
		return job, nil
	}
	job, err := s.core.Job(id)
	switch {
	case err != nil:
		return nil, err
	case job == nil:
		return nil, protocol.NotFound.Errorf(`there is no job %d, or it has expired; "hepor jobs --all" lists them`, id)
	}
	s.lastEnded.Store(job)
	return job, nil
}

// readJob shows a job to read, with the leader's view unless it has ended.
func (s *Server) readJob(c call, id protocol.JobID, read func(*state.Job, core.View)) error {
	found := false
	err := s.core.Read(c, func(view core.View) {
		if job := view.State().Jobs[id]; job != nil {
			found = true
			read(job, view)
		}
	})
	if err != nil || found {
		return err
	}
	job, err := s.ended(id)
	if err == nil {
		read(job, nil)
	}
	return err
}

// peekJob is a cheaper readJob, for a loop that runs at every change.
func (s *Server) peekJob(c call, id protocol.JobID, peek func(*state.Job)) error {
	found := false
	err := s.core.Peek(c, func(st *state.State) {
		if job := st.Jobs[id]; job != nil {
			found = true
			peek(job)
		}
	})
	if err != nil || found {
		return err
	}
	job, err := s.ended(id)
	if err == nil {
		peek(job)
	}
	return err
}

func (s *Server) job(c call, id protocol.JobID) (*body[protocol.Job], error) {
	var shown protocol.Job
	err := s.readJob(c, id, func(job *state.Job, view core.View) { shown = showJob(c, job, view) })
	return answer(shown, err)
}

type awaitJobInput struct {
	JobPath
	LongPoll
}

func (s *Server) awaitJob(c call, in *awaitJobInput) (*body[protocol.Job], error) {
	err := s.await(c, in.patience(), func() (ended bool, err error) {
		err = s.core.Peek(c, func(st *state.State) { ended = st.Jobs[in.id()] == nil })
		return ended, err
	})
	if err != nil {
		return nil, err
	}
	return s.job(c, in.id())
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

// newest returns the page that is asked for, highest ID first. It holds up the engine, so it sorts no more than two
// pages at a time, and does not look into a job whose ID rules it out.
func (in *listJobsInput) newest(jobs map[protocol.JobID]*state.Job) []*state.Job {
	var ids []protocol.JobID
	var floor protocol.JobID
	for id, job := range jobs {
		if id < floor || in.Before != 0 && uint64(id) >= in.Before || !in.admits(job) {
			continue
		}
		if ids = append(ids, id); len(ids) == 2*in.Limit {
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

func (s *Server) listJobs(c call, in *listJobsInput) (*body[[]protocol.Job], error) {
	var live []protocol.Job
	err := s.core.Read(c, func(view core.View) {
		for _, job := range in.newest(view.State().Jobs) {
			live = append(live, showJob(c, job, view))
		}
	})
	if err != nil {
		return nil, err
	}
	jobs := []protocol.Job{}
	if in.All || in.State.Ended() {
		ended, err := s.core.Jobs(core.JobQuery{
			Owner: in.User, State: in.State, Name: in.Name, Before: protocol.JobID(in.Before), Limit: in.Limit,
		})
		if err != nil {
			return nil, err
		}
		for _, job := range ended {
			jobs = append(jobs, showJob(c, job, nil))
		}
	}
	// A job that ended between the two reads is in both. History's is the newer, and comes first.
	jobs = append(jobs, live...)
	slices.SortStableFunc(jobs, func(a, b protocol.Job) int { return cmp.Compare(b.ID, a.ID) })
	jobs = slices.CompactFunc(jobs, func(a, b protocol.Job) bool { return a.ID == b.ID })
	if in.User == c.Name { // The jobs of earlier users of the name come last, so no page is left short of the caller's.
		jobs = slices.DeleteFunc(jobs, func(job protocol.Job) bool { return job.OwnerID != c.ID })
	}
	return answer(jobs[:min(len(jobs), in.Limit)], nil)
}

// ownerFor names the owner of a job to a caller who is not that person.
func ownerFor(c call, job *state.Job) string {
	if job.Owner == c.Name {
		return "an earlier " + string(job.Owner)
	}
	return string(job.Owner)
}

func notTheirs(c call, job *state.Job, action string) error {
	return protocol.Forbidden.Errorf("job %d is %s's; only they or an administrator may %s",
		job.ID, ownerFor(c, job), action)
}

// steer commits a command about a job that the caller controls.
func (s *Server) steer(c call, id protocol.JobID, action string, command state.Command) error {
	var refused error
	err := s.peekJob(c, id, func(job *state.Job) {
		if !c.Controls(&job.Submission) {
			refused = notTheirs(c, job, action)
		}
	})
	if err := cmp.Or(err, refused); err != nil {
		return err
	}
	_, err = s.do(c, command)
	return err
}

type cancelInput struct {
	JobPath
	Body *protocol.Cancellation
}

func (s *Server) cancel(c call, in *cancelInput) (*body[protocol.Job], error) {
	var refused error
	cancel := &state.Cancel{Job: in.id()}
	err := s.peekJob(c, in.id(), func(job *state.Job) {
		if !c.Controls(&job.Submission) {
			refused = notTheirs(c, job, "cancel it")
		} else if in.Body != nil {
			cancel.Tasks, refused = tasksOf(job, in.Body.Tasks)
		}
	})
	if err = cmp.Or(err, refused); err != nil {
		return nil, err
	}
	// A conflict means that the job has ended, which is what was wanted.
	if outcome, err := s.core.Do(c, c.Name, cancel); err != nil &&
		(outcome.Err == nil || outcome.Err.Code != protocol.Conflict) {
		return nil, err
	}
	return s.job(c, in.id())
}

func (s *Server) explain(c call, in *JobPath) (*body[protocol.Explanation], error) {
	var explanation protocol.Explanation
	err := s.readJob(c, in.id(), func(job *state.Job, view core.View) { explanation = explainJob(c, job, view) })
	return answer(explanation, err)
}

func (s *Server) liveTasks(c call, in *JobPath) (*body[protocol.LiveTasks], error) {
	live := protocol.LiveTasks{Running: []protocol.RunningTask{}}
	err := s.peekJob(c, in.id(), func(job *state.Job) {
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

func (s *Server) receipt(c call, in *JobPath) (*body[protocol.Receipt], error) {
	var receipt protocol.Receipt
	if err := s.peekJob(c, in.id(), func(job *state.Job) { receipt = receiptOf(job) }); err != nil {
		return nil, err
	}
	err := s.core.Peek(c, func(st *state.State) {
		receipt.Currency = st.Tariff.Currency
		receipt.Emulated = slices.ContainsFunc(receipt.Hosts, func(share protocol.HostShare) bool {
			host := st.Host(share.Host)
			return host != nil && host.Facts.Emulated
		})
	})
	return answer(receipt, err)
}
