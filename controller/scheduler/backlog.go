package scheduler

import (
	"time"

	"github.com/heporcloud/hepor/controller/state"
)

// backlog measures how long jobs must wait on this cluster whatever the policy: the age of the job at the head of the
// queue while there is no room for it, averaged over time. Where jobs start at once, none is held back for more than
// minutes to save energy; where they queue for hours anyway, a long job may wait a good while for efficient hosts.
type backlog struct {
	mean time.Duration
	// blocked says that the latest round, at the time at, found no room for a job that has waited from since.
	blocked   bool
	at, since state.Time
}

// advance begins a round, and takes in the time since the last.
func (b *backlog) advance(now state.Time) {
	var age time.Duration
	if b.blocked {
		age = b.at.Sub(b.since) + now.Sub(b.at)/2
	}
	passed := float64(now.Sub(b.at))
	b.mean += scale(age-b.mean, passed/(passed+float64(backlogMemory)))
	b.at, b.blocked = now, false
}

// block records that the head of the queue must wait for others to end.
func (b *backlog) block(head *queuedJob) { b.blocked, b.since = true, head.since }

// maxDelay returns for how long after it became free to start a job may be held back to save energy.
func (b *backlog) maxDelay(j *queuedJob) time.Duration {
	return baseDelay + min(j.Mean, delayPerBacklog*b.mean)
}
