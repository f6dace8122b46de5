package scheduler

import (
	"time"

	"github.com/heporcloud/hepor/controller/state"
)

// backlogMemory is the time over which the backlog is averaged.
const backlogMemory = 14 * 24 * time.Hour

// backlog measures how long jobs must wait on this cluster whatever the policy: the age of the job at the head of the
// queue while there is no room for it, averaged over time. Where jobs start at once, none is held back for more than
// minutes to save energy; where they queue for hours anyway, a long job may wait a good while for frugal hosts.
type backlog struct {
	mean time.Duration
	// blocked says that the last round, at the time at, found no room for a job submitted at since.
	blocked   bool
	at, since state.Time
}

// advance takes in the time since the last round.
func (b *backlog) advance(now state.Time) {
	var age time.Duration
	if b.blocked {
		age = b.at.Sub(b.since) + now.Sub(b.at)/2
	}
	passed := float64(now.Sub(b.at))
	b.mean += scale(age-b.mean, passed/(passed+float64(backlogMemory)))
	b.at, b.blocked = now, false
}
