package scheduler

import (
	"slices"
	"testing"
	"time"

	"github.com/heporcloud/hepor/controller/scheduler/estimate"
	"github.com/heporcloud/hepor/controller/scheduler/internal/schedtest"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

func queuedFor(c *schedtest.Cluster, owner protocol.UserName, spec protocol.JobSpec, mean time.Duration) *queuedJob {
	j := blankJob(c.Submit(owner, spec), estimate.New(c.State, nil, false))
	j.each, j.priority, j.Mean, j.Span, j.LongSpan = j.job.Spec.Footprint(), spec.Priority, mean, mean, 2*mean
	j.updateRequirements()
	return j
}

func TestTheQueueIsByPriorityThenPastUseThenBoundedLength(t *testing.T) {
	c := schedtest.New(t)
	c.Run(c.AddHost("a", schedtest.Cores(4)), 1, time.Hour)
	long := queuedFor(c, "ada", protocol.JobSpec{}, 100*time.Hour)
	short := queuedFor(c, "ada", protocol.JobSpec{}, time.Hour)
	c.Clock.Now = c.Clock.Now.Add(maxOvertaking)
	late := queuedFor(c, "ada", protocol.JobSpec{}, time.Hour)
	bobs := queuedFor(c, "bob", protocol.JobSpec{}, 2*time.Hour)
	urgent := queuedFor(c, "ada", protocol.JobSpec{Priority: 1}, 100*time.Hour)
	for fcfs, want := range map[bool][]*queuedJob{
		false: {urgent, bobs, short, long, late},
		true:  {urgent, long, short, late, bobs},
	} {
		q := jobQueue{state: c.State, round: &round{Clock: c.Clock}, fcfs: fcfs}
		for _, j := range slices.Backward(want) {
			j.queued = false
			q.set(j, true)
		}
		for at, j := range q.roundQueue() {
			if j != want[at] || q.ahead(j) != at {
				t.Errorf("with fcfs %v, job %d is at %d with %d ahead", fcfs, j.job.ID, at, q.ahead(j))
			}
		}
	}
}

func TestAJobIsHeldUntilItsBeginTime(t *testing.T) {
	c := schedtest.New(t)
	c.AddHost("a", schedtest.Cores(4))
	j, r := queuedFor(c, "ada", protocol.JobSpec{}, time.Hour), &round{plan: Plan{Again: state.Never}}
	j.job.NotBefore = c.State.Clock.WallAt(schedtest.Minute(5)).UnixMilli()
	q := jobQueue{state: c.State, round: r}
	if !q.holdUntilBegin(j) || q.popBegun() != nil || r.plan.Again != schedtest.Minute(5) {
		t.Fatalf("the next round is at %v", r.plan.Again)
	}
	r.Now = r.plan.Again
	if q.popBegun() != j || q.holdUntilBegin(j) {
		t.Error("it is still held at its begin time")
	}
}

func TestQuotaThatTheHeadClaimsIsOnlyForJobsThatEndInTime(t *testing.T) {
	c := schedtest.New(t)
	n := c.AddHost("a", schedtest.Cores(8))
	c.State.Settings.Quotas = []protocol.Quota{{User: "ada", Tasks: 5}}
	short := queuedFor(c, "ada", protocol.JobSpec{Tasks: 8}, time.Minute)
	long := queuedFor(c, "ada", protocol.JobSpec{Tasks: 8}, time.Hour)
	q := quotas{state: c.State, round: &round{}, backfill: &backfill{bookings: &bookings{}}}
	q.spend(short, &option{shares: []share{{n, 1}}})
	q.claimForHead(long, &option{start: schedtest.Minute(10), shares: []share{{n, 3}}})
	if q.allowed(short) != 4 || q.allowed(long) != 1 {
		t.Errorf("the short job may start %d tasks, and the long one %d", q.allowed(short), q.allowed(long))
	}
}
