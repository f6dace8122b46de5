package api

import (
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// limits keep one caller's mistake, such as a loop without an end, from taking the cluster from the others.
type limits struct {
	// body bounds a request, and openBody one that needs no token.
	body, openBody protocol.Bytes
	// rate and burst bound each user's requests, and each host's renewals and logins.
	rate  rate.Limit
	burst int
	// anonymousRate and anonymousBurst bound the requests from one address that have no valid credential.
	anonymousRate  rate.Limit
	anonymousBurst int
	// queue bounds each user's unfinished jobs.
	queue queued
	// userHold is the longest that somebody other than an administrator can keep a host awake at a time.
	userHold protocol.Duration
	// election is how long a request waits for a leader.
	election time.Duration
}

var defaultLimits = limits{
	body: 8 * protocol.MiB, openBody: 64 * protocol.KiB,
	rate: 2000, burst: 50_000,
	anonymousRate: 20, anonymousBurst: 500,
	queue:    queued{jobs: 50_000, tasks: 1_000_000, size: 512 * protocol.MiB},
	userHold: protocol.Duration(24 * time.Hour),
	election: 3 * time.Second,
}

const (
	maxKeyBytes   = 128
	maxCauseBytes = 500
)

// rates holds a bucket for each caller. Callers are users and enrolled hosts, so their number is bounded.
type rates struct {
	mutex   sync.Mutex
	buckets map[string]*rate.Limiter
}

func (r *rates) take(who string, limits *limits) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.buckets == nil {
		r.buckets = map[string]*rate.Limiter{}
	}
	if r.buckets[who] == nil {
		r.buckets[who] = rate.NewLimiter(limits.rate, limits.burst)
	}
	if r.buckets[who].Allow() {
		return nil
	}
	return protocol.TooMany.Errorf("%s is over the limit of %g requests a second; slow down", who, float64(limits.rate))
}

// queued is an amount of unfinished work.
type queued struct {
	jobs, tasks int
	size        protocol.Bytes
}

func (q queued) plus(job *state.Submission) queued {
	size := len(job.SealedEnv) + int(job.Spec.Size())
	for _, host := range job.Spec.Hosts {
		size += len(host) + 1
	}
	return queued{jobs: q.jobs + 1, tasks: q.tasks + job.Spec.Tasks, size: q.size + protocol.Bytes(size)}
}

// A census of the queue visits every job. Until the next it errs on the high side, so only a refusal needs a fresh one.
// It misses only what another leader has admitted meanwhile.
const censusLife, freshCensus = time.Minute, time.Second

// queueCensus is what each user had unfinished when it was taken, plus what they have submitted since.
type queueCensus struct {
	mutex  sync.Mutex
	taken  time.Time
	byUser map[protocol.Person]queued
}

func (c *queueCensus) admit(st *state.State, job *state.Submission, limit queued) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if age := time.Since(c.taken); age > censusLife || age > freshCensus && c.refusal(job, limit) != nil {
		c.taken, c.byUser = time.Now(), map[protocol.Person]queued{}
		for _, other := range st.Jobs {
			c.byUser[other.Submitter()] = c.byUser[other.Submitter()].plus(&other.Submission)
		}
	}
	err := c.refusal(job, limit)
	if err == nil {
		c.byUser[job.Submitter()] = c.byUser[job.Submitter()].plus(job)
	}
	return err
}

func (c *queueCensus) refusal(job *state.Submission, limit queued) error {
	const refusal = "%s would be over the limit of %v %s; wait for some jobs to end, or cancel them"
	switch after := c.byUser[job.Submitter()].plus(job); {
	case after.jobs > limit.jobs:
		return protocol.TooMany.Errorf(refusal, job.Owner, limit.jobs, "unfinished jobs")
	case after.tasks > limit.tasks:
		return protocol.TooMany.Errorf(refusal, job.Owner, limit.tasks, "tasks in unfinished jobs")
	case after.size > limit.size:
		return protocol.TooMany.Errorf(refusal, job.Owner, limit.size, "of commands and environments in unfinished jobs")
	}
	return nil
}
