package api

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

func (s *Server) routeQueueing() {
	route(s, "PATCH /v1/jobs/{id}", protocol.RoleUser, "updating a job", s.updateJob)
	route(s, "GET /v1/shares", protocol.RoleViewer, "listing the users' shares", s.listShares)
	route(s, "GET /v1/maintenance", protocol.RoleViewer, "listing maintenance windows", s.listWindows)
	route(s, "POST /v1/maintenance", protocol.RoleAdmin, "planning maintenance", s.addWindow)
	route(s, "DELETE /v1/maintenance/{id}", protocol.RoleAdmin, "removing a maintenance window", s.removeWindow)
}

// commitJob submits a job. Apply cannot read history, so the verdicts on dependencies that have ended go with the
// command, and one that ends meanwhile calls for another try.
func (s *Server) commitJob(c call, submit state.Submit) (state.Outcome, error) {
	for tries := len(submit.Spec.After.List); ; tries-- {
		var err error
		if submit.Resolved, err = s.judgeEnded(c, &submit.Spec); err != nil {
			return state.Outcome{}, err
		}
		outcome, err := s.core.Do(c, c.Name, new(submit))
		if tries == 0 || outcome.Err == nil || outcome.Err.Code != protocol.Conflict {
			return outcome, err
		}
	}
}

func (s *Server) judgeEnded(c call, spec *protocol.JobSpec) (map[int]state.DependencyStatus, error) {
	if spec.After.IsZero() {
		return nil, nil
	}
	var gone []int
	err := s.core.Peek(c, func(st *state.State) {
		for i, on := range spec.After.List {
			if on.Kind != protocol.Singleton && st.Jobs[on.Job] == nil {
				gone = append(gone, i)
			}
		}
	})
	verdicts, doomed := map[int]state.DependencyStatus{}, map[int]bool{}
	for _, i := range gone {
		other, err := s.ended(spec.After.List[i].Job)
		if err != nil {
			return nil, err
		}
		// A task is listed once, so that the command does not grow with the tasks times the dependencies.
		verdict := state.CheckDependency(spec, spec.After.List[i], other)
		verdict.FailedTasks = slices.DeleteFunc(verdict.FailedTasks, func(task int) bool { return doomed[task] })
		for _, task := range verdict.FailedTasks {
			doomed[task] = true
		}
		verdicts[i] = verdict
	}
	return verdicts, err
}

type updateJobInput struct {
	JobPath
	Body protocol.JobUpdate
}

func (s *Server) updateJob(c call, in *updateJobInput) (*body[protocol.Job], error) {
	update := &state.Update{Job: in.id(), JobUpdate: in.Body, Admin: c.IsAdmin()}
	if err := s.steer(c, in.id(), "update it", update); err != nil {
		return nil, err
	}
	return s.job(c, in.id())
}

// tasksOf returns the tasks of a job that have these indexes. Indexes that it lacks are passed over, unless all are.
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

func (s *Server) listShares(c call, _ *struct{}) (*body[[]protocol.UserShare], error) {
	shares, total := []protocol.UserShare{}, 0.0
	err := s.core.Read(c, func(view core.View) {
		st := view.State()
		users := slices.Collect(maps.Keys(st.Shares))
		for _, quota := range st.Settings.Quotas {
			if quota.User != "" && st.Shares[quota.User] == nil {
				users = append(users, quota.User)
			}
		}
		for _, user := range users {
			account := cmp.Or(st.Shares[user], &state.Account{})
			used := float64(account.UsedBy(view.Now().Time, st.Settings.FairShare)) / float64(protocol.Core) / 1000
			total += used
			shares = append(shares, protocol.UserShare{
				User: user, Used: used, Running: account.Tasks, Held: account.Held, Quota: st.Quota(user),
			})
		}
	})
	for i := range shares {
		shares[i].Share = shares[i].Used / cmp.Or(total, 1)
	}
	slices.SortFunc(shares, func(a, b protocol.UserShare) int { return cmp.Compare(a.User, b.User) })
	return answer(shares, err)
}

func (s *Server) listWindows(c call, _ *struct{}) (*body[[]protocol.MaintenanceWindow], error) {
	windows := []protocol.MaintenanceWindow{}
	err := s.core.Peek(c, func(st *state.State) {
		for _, window := range st.Windows {
			if window.Until.After(time.Now()) {
				windows = append(windows, window)
			}
		}
	})
	return answer(windows, err)
}

func (s *Server) addWindow(c call, in *body[protocol.MaintenanceWindow]) (*body[[]protocol.MaintenanceWindow], error) {
	if len(in.Body.Cause) > maxCauseBytes {
		return nil, protocol.TooLarge.Errorf("the cause is over the limit of %d bytes", maxCauseBytes)
	}
	if _, err := s.core.Do(c, c.Name, &state.AddWindow{Window: in.Body}); err != nil {
		return nil, err
	}
	return s.listWindows(c, nil)
}

type windowPath struct {
	ID int `path:"id"`
}

func (s *Server) removeWindow(c call, in *windowPath) (*body[[]protocol.MaintenanceWindow], error) {
	if _, err := s.core.Do(c, c.Name, &state.RemoveWindow{ID: in.ID}); err != nil {
		return nil, err
	}
	return s.listWindows(c, nil)
}
