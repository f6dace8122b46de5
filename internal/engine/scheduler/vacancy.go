package scheduler

import (
	"time"

	"github.com/heporcloud/hepor/internal/engine/state"
)

// Vacancy returns how many more of a service's replicas a host could be given, if need be once it is awake.
func (s *Scheduler) Vacancy(job *state.Job, n *Node, now state.Time) int {
	e := s.entries[job.ID]
	closing := n.offer.Closes != 0 && now.Add(n.ReadyIn(now)+LeaveAhead(job)) > n.offer.Closes
	if e == nil || n.offer.Shunned || closing || !e.suits(n) {
		return 0
	}
	if slots := e.slots(s.freeOn(n), n); !job.Spec.Exclusive || slots == 0 {
		return slots
	}
	return 1 // the rest of the host is the task's too
}

// ReadyIn returns how long it would take until the host could start a task.
func (n *Node) ReadyIn(now state.Time) time.Duration {
	wait, boot := max(n.offer.From.Sub(now), overdue), n.Host.Model().Boot.Time.Std()
	switch n.offer.Standing {
	case Coming:
		return wait
	case Stopping:
		return wait + boot
	case Asleep:
		return boot
	default:
		return 0
	}
}
