package scheduler

import "time"

// On a large fleet a round may leave maxAwaiting jobs waiting for boots, or fewer once it has asked for all that may
// begin. If it left more than fewAwaiting, the next round waits a little for each, since it would plan them all again.
const (
	maxAwaiting = 1000
	fewAwaiting = 16
	restForEach = 20 * time.Millisecond
	maxRest     = 3 * time.Second
)

// deferredEnough reports whether a round has let as many jobs choose a later start as it may.
func (s *Scheduler) deferredEnough(p *pass) bool {
	if len(s.nodes) <= smallFleet || s.search.awaited == nil {
		return p.deferred >= maxDeferred
	}
	return p.deferred >= maxAwaiting || p.deferred >= maxDeferred && len(s.plan.Wakes) >= s.state.Settings.BootsAtOnce
}

// restAfter puts off the next round. Offer ends the rest early, when a host that is waited for comes up.
func (s *Scheduler) restAfter(p *pass) {
	if n := s.search.awaited; n != nil && len(s.nodes) > smallFleet && p.deferred > fewAwaiting {
		s.restUntil = s.now.Add(min(time.Duration(p.deferred)*restForEach, maxRest, n.Host.Model().Boot.Time.Std()/10))
	}
}
