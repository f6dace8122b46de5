package scheduler

import (
	"cmp"
	"slices"
	"sort"

	"github.com/heporcloud/hepor/controller/state"
)

// jobQueue keeps the waiting jobs in order.
type jobQueue struct {
	state *state.State
	round *round
	// fcfs turns fair share off, and keeps short jobs from passing long ones.
	fcfs bool

	// sorted holds the jobs with tasks to place, by compare.
	sorted []*queuedJob
	// notBegun holds the jobs whose begin time is to come, soonest first.
	notBegun []*queuedJob
	// byOwner says that fair share is on, and so that sorted is by owner within a priority.
	byOwner bool
	// owners is the latest round's order of the users, and merged a buffer for their jobs.
	owners []ownerQueue
	merged []*queuedJob
}

// queuePlace is the part of a job's record that jobQueue writes.
type queuePlace struct {
	// priority is the one by which it is sorted, and queueKey orders it within that.
	priority int
	queueKey state.Time
	// since is from when it has been free to start.
	since state.Time
	// queued and notBegun say which of the queue's lists hold it.
	queued, notBegun bool
}

// ownerQueue is one user's part of the queue at one priority.
type ownerQueue struct {
	jobs     []*queuedJob
	account  *state.Account
	priority int
	// usage is the user's past use divided by their weight.
	usage float64
}

// set puts a job into the queue or takes it out.
func (q *jobQueue) set(j *queuedJob, queued bool) {
	if queued == j.queued {
		return
	}
	if queued {
		j.since = eligibleSince(q.state, j.job)
		j.queueKey, j.refusedIn = q.keyOf(j), 0
		j.needs.ExpireKeptCores()
	}
	j.queued, q.sorted = queued, setMember(q.sorted, j, queued, q.compare)
	q.round.stale = q.round.stale || queued || j.job.Live == 0
}

// setMember inserts a job that is not in a sorted list, or deletes one that is.
func setMember(sorted []*queuedJob, j *queuedJob, member bool, compare func(a, b *queuedJob) int) []*queuedJob {
	at, _ := slices.BinarySearchFunc(sorted, j, compare)
	if member {
		return slices.Insert(sorted, at, j)
	}
	return slices.Delete(sorted, at, at+1)
}

// keyOf lets short jobs pass long ones, but only by a bounded time, so that every job comes to the head of the queue.
func (q *jobQueue) keyOf(j *queuedJob) state.Time {
	if q.fcfs || j.job.Service != nil {
		return j.since
	}
	return j.since.Add(min(j.Mean, maxOvertaking))
}

func (q *jobQueue) compare(a, b *queuedJob) int {
	if a.priority != b.priority {
		return cmp.Compare(b.priority, a.priority)
	}
	if q.byOwner && a.job.OwnersAccount() != b.job.OwnersAccount() {
		return cmp.Compare(a.job.Owner, b.job.Owner)
	}
	return cmp.Or(cmp.Compare(a.queueKey, b.queueKey), cmp.Compare(a.job.ID, b.job.ID))
}

// roundQueue returns the jobs in the order in which a round places them: by priority, then the user with the least past
// use for their weight first. It is valid until the queue changes.
func (q *jobQueue) roundQueue() []*queuedJob {
	halfLife := q.state.Settings.FairShare
	q.owners, q.merged = q.owners[:0], q.merged[:0]
	if q.byOwner != (halfLife > 0 && !q.fcfs) {
		q.byOwner = !q.byOwner
		slices.SortFunc(q.sorted, q.compare)
	}
	if !q.byOwner {
		return q.sorted
	}
	for rest := q.sorted; len(rest) > 0; {
		first := rest[0]
		end := sort.Search(len(rest), func(i int) bool {
			return rest[i].priority != first.priority || rest[i].job.OwnersAccount() != first.job.OwnersAccount()
		})
		if end == len(q.sorted) {
			return q.sorted
		}
		o := ownerQueue{jobs: rest[:end], account: first.job.OwnersAccount(), priority: first.priority}
		used := o.account.UsedBy(q.round.Now.Add(usageLookahead), halfLife)
		o.usage = float64(used) / cmp.Or(q.state.Quota(first.job.Owner).Weight, 1)
		q.owners = append(q.owners, o)
		rest = rest[end:]
	}
	slices.SortFunc(q.owners, func(a, b ownerQueue) int {
		x, y := a.jobs[0], b.jobs[0]
		return cmp.Or(cmp.Compare(y.priority, x.priority), cmp.Compare(a.usage, b.usage), cmp.Compare(x.job.ID, y.job.ID))
	})
	for _, o := range q.owners {
		q.merged = append(q.merged, o.jobs...)
	}
	return q.merged
}

// ahead returns how many queued jobs come before one, by the latest round's order of the users.
func (q *jobQueue) ahead(j *queuedJob) int {
	at, _ := slices.BinarySearchFunc(q.sorted, j, q.compare)
	account, before := j.job.OwnersAccount(), 0
	for _, o := range q.owners {
		if o.account == account && o.priority == j.priority {
			first := sort.Search(at, func(i int) bool {
				return q.sorted[i].priority == j.priority && q.sorted[i].job.OwnersAccount() == account
			})
			return before + at - first
		}
		before += len(o.jobs)
	}
	return at
}

// holdUntilBegin reports whether a job's begin time is still to come, and if so has popBegun return it then.
func (q *jobQueue) holdUntilBegin(j *queuedJob) bool {
	if beginTime(q.state, j.job) <= max(q.round.Now, q.state.Clock.Time) {
		return false
	}
	if !j.notBegun {
		j.notBegun, q.round.stale = true, true
		q.notBegun = setMember(q.notBegun, j, true, func(a, b *queuedJob) int {
			return cmp.Or(cmp.Compare(a.job.NotBefore, b.job.NotBefore), cmp.Compare(a.job.ID, b.job.ID))
		})
	}
	return true
}

// popBegun returns a held job whose begin time has come, or that has ended. If there is none it returns nil, and asks
// for a round at the next begin time.
func (q *jobQueue) popBegun() *queuedJob {
	if len(q.notBegun) == 0 {
		return nil
	}
	j := q.notBegun[0]
	if at := beginTime(q.state, j.job); at > q.round.Now && !j.job.State.Ended() {
		q.round.againAt(at)
		return nil
	}
	q.notBegun, j.notBegun = q.notBegun[1:], false
	return j
}
