package power

import (
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// viewFreshness says whether the leader may act on what it has heard. A new leader, or one that has lost the bus, may
// have missed reports. It switches nothing off and declares nothing lost until every awake host has answered, or has
// had the time to be found silent.
type viewFreshness struct {
	// since is when the term began or the bus was last lost.
	since state.Time
	// unanswered counts the awake hosts that have not answered.
	unanswered int
	fresh      bool
}

func (v *viewFreshness) count(h *Host, unanswered bool) {
	recount(&v.unanswered, &h.counted.unanswered, unanswered)
}

// deadline returns when the view becomes fresh whoever has not answered, or state.Never if it is fresh.
func (v *viewFreshness) deadline(settings *protocol.Settings) state.Time {
	if v.fresh {
		return state.Never
	}
	return v.since.Add(settings.SilentAfter.Std() + 2*settings.Heartbeat.Std())
}

func (v *viewFreshness) becomesFresh(now state.Time, settings *protocol.Settings) bool {
	return !v.fresh && (v.unanswered <= 0 || now >= v.deadline(settings))
}
