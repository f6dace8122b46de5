package scheduler

import (
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// stay is the tasks of one placement on a host.
type stay struct {
	run *run
	// end is its run's, and holds until renewAt.
	end, renewAt state.Time
	held         protocol.Resources
	// settled is its first attempt, unless that can move or is a replica. Nothing but a stop changes such a stay's run.
	settled *state.Attempt
}

// listStays keeps the stays that are as they were, which spares looking up the job of each attempt on a busy host.
func (s *Scheduler) listStays(n *Node) {
	defer state.Subject{Host: n.Host.Name}.Attribute()
	s.earlier = append(s.earlier[:0], n.stays...)
	earlier := s.earlier
	n.stays, n.stale = n.stays[:0], false
	var last *state.Attempt
	for _, attempt := range n.Host.Attempts() {
		for len(earlier) > 0 && (earlier[0].settled == nil || earlier[0].settled.ID < attempt.ID) {
			earlier = earlier[1:]
		}
		switch {
		case last != nil && last.Job() == attempt.Job() && last.Placed == attempt.Placed && !apart(attempt):
		case len(earlier) > 0 && earlier[0].settled == attempt && attempt.Stop == "":
			n.stays = append(n.stays, earlier[0])
			n.stays[len(n.stays)-1].held = protocol.Resources{}
		case apart(attempt):
			n.stays = append(n.stays, stay{run: s.entries[attempt.Job().ID].runOf(attempt)})
		default:
			n.stays = append(n.stays, stay{run: s.entries[attempt.Job().ID].runOf(attempt), settled: attempt})
		}
		current := &n.stays[len(n.stays)-1]
		if last = attempt; current.frees() {
			current.held = current.held.Plus(attempt.Reserved)
		}
	}
	if n.Host.Exclusive() { // it frees nothing until all of it has ended
		if n.stays = append(n.stays[:0], n.stays[len(n.stays)-1]); n.stays[0].frees() {
			n.stays[0].held = n.Host.Facts.Capacity
		}
	}
}

// apart reports whether an attempt has a stay to itself.
func apart(attempt *state.Attempt) bool { return attempt.Mobile() || attempt.Replica() != nil }

// frees reports whether a stay is expected to give up its room. A replica's keeps its host busy, and never does.
func (t *stay) frees() bool {
	return t.settled != nil || t.run.leaving || t.run.entry.job.Service == nil
}
