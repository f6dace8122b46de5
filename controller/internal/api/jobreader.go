package api

import (
	"cmp"
	"sync/atomic"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// jobReader finds a job wherever it is: in the state while it is unfinished, and in history afterwards.
type jobReader struct {
	core    core.Replica
	history core.History
	// lastEnded spares decoding a large job from history once for each of its tasks.
	lastEnded atomic.Pointer[state.Job]
}

// ended returns a job that has left the state.
func (j *jobReader) ended(id protocol.JobID) (*state.Job, error) {
	if job := j.lastEnded.Load(); job != nil && job.ID == id {
		return job, nil
	}
	job, err := j.history.Job(id)
	switch {
	case err != nil:
		return nil, err
	case job == nil:
		return nil, protocol.NotFound.Errorf(`there is no job %d, or it has expired; "hepor jobs --all" lists them`, id)
	}
	j.lastEnded.Store(job)
	return job, nil
}

// read calls read with a job and the leader's view. The view is nil if the job has ended.
func (j *jobReader) read(c call, id protocol.JobID, read func(*state.Job, core.View)) error {
	found := false
	err := j.core.Read(c, func(view core.View) {
		if job := view.State().Jobs[id]; job != nil {
			found = true
			read(job, view)
		}
	})
	if err != nil || found {
		return err
	}
	job, err := j.ended(id)
	if err == nil {
		read(job, nil)
	}
	return err
}

// peek is like read without a view and without confirming leadership, for a loop that runs at every change.
func (j *jobReader) peek(c call, id protocol.JobID, peek func(*state.Job)) error {
	found := false
	err := j.core.Peek(c, func(st *state.State) {
		if job := st.Jobs[id]; job != nil {
			found = true
			peek(job)
		}
	})
	if err != nil || found {
		return err
	}
	job, err := j.ended(id)
	if err == nil {
		peek(job)
	}
	return err
}

// commitAsOwner commits a command about a job if the caller is its owner or an administrator. The action completes
// "only they or an administrator may ...".
func (j *jobReader) commitAsOwner(c call, id protocol.JobID, action string, command state.Command) error {
	var refused error
	err := j.peek(c, id, func(job *state.Job) {
		if !c.Controls(&job.Submission) {
			refused = notOwnerError(c, job, action)
		}
	})
	if err := cmp.Or(err, refused); err != nil {
		return err
	}
	_, err = commit(c, j.core, command)
	return err
}

// ownerFor names a job's owner in a refusal. The job may be that of a removed user who had the caller's name.
func ownerFor(c call, job *state.Job) string {
	if job.Owner == c.Name {
		return "an earlier " + string(job.Owner)
	}
	return string(job.Owner)
}

func notOwnerError(c call, job *state.Job, action string) error {
	return protocol.Forbidden.Errorf("job %d is %s's; only they or an administrator may %s",
		job.ID, ownerFor(c, job), action)
}
