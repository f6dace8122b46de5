package api

import (
	"sync"
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// queueSize is an amount of unfinished work.
type queueSize struct {
	jobs, tasks int
	size        protocol.Bytes
}

func (q queueSize) plus(job *state.Submission) queueSize {
	size := len(job.SealedEnv) + int(job.Spec.Size())
	for _, host := range job.Spec.Hosts {
		size += len(host) + 1
	}
	return queueSize{jobs: q.jobs + 1, tasks: q.tasks + job.Spec.Tasks, size: q.size + protocol.Bytes(size)}
}

// Counting the queue visits every job, so it is done every recountEvery. Between counts the totals only grow, so they
// are too high, except for jobs that another leader has admitted. Before refusing, a count older than
// recountBeforeRefusal is therefore repeated.
const recountEvery, recountBeforeRefusal = time.Minute, time.Second

// queueQuota bounds each user's unfinished work. It holds what they had at the last count, plus what they have
// submitted since.
type queueQuota struct {
	limit   *queueSize
	mutex   sync.Mutex
	counted time.Time
	byUser  map[protocol.Person]queueSize
}

// admit adds a job to its owner's total, or refuses it. It must be called within Peek or Read.
func (q *queueQuota) admit(st *state.State, job *state.Submission) error {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if age := time.Since(q.counted); age > recountEvery || age > recountBeforeRefusal && q.refusal(job) != nil {
		q.counted, q.byUser = time.Now(), map[protocol.Person]queueSize{}
		for _, other := range st.Jobs {
			q.byUser[other.Submitter()] = q.byUser[other.Submitter()].plus(&other.Submission)
		}
	}
	err := q.refusal(job)
	if err == nil {
		q.byUser[job.Submitter()] = q.byUser[job.Submitter()].plus(job)
	}
	return err
}

func (q *queueQuota) refusal(job *state.Submission) error {
	const refusal = "%s would be over the limit of %v %s; wait for some jobs to end, or cancel them"
	switch after := q.byUser[job.Submitter()].plus(job); {
	case after.jobs > q.limit.jobs:
		return protocol.TooMany.Errorf(refusal, job.Owner, q.limit.jobs, "unfinished jobs")
	case after.tasks > q.limit.tasks:
		return protocol.TooMany.Errorf(refusal, job.Owner, q.limit.tasks, "tasks in unfinished jobs")
	case after.size > q.limit.size:
		return protocol.TooMany.Errorf(refusal, job.Owner, q.limit.size, "of commands and environments in unfinished jobs")
	}
	return nil
}
