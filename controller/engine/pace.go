package engine

import (
	"time"

	"github.com/heporcloud/hepor/controller/orchestrator"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

const (
	// largeFleet is the number of hosts above which pings and resends are a controller's main work.
	largeFleet = 1000
	// A message to every host goes to turnsAtOnce of them at once, and then to one each turn, in groups.
	turn         = time.Millisecond
	turnsAtOnce  = 500
	turnsInGroup = 50
)

// pace keeps the conversation with a large fleet from swamping the controllers. Unpaced, the answers to a new leader
// come all at once and so late that both sides repeat themselves, pings fail, and the leader loses its office.
type pace struct {
	unpaced bool
	// patience is AgentConfig.Patience for hosts without a lease.
	patience protocol.Duration
	// line waits for turns, of which the last was given at lastTurn.
	line     []*agent
	lastTurn state.Time
}

// patienceIn leaves a host time to find that its controller hangs, and to reach another, before it counts as silent.
func (p *pace) patienceIn(s *state.State) protocol.Duration {
	if p.unpaced || len(s.Hosts) <= largeFleet {
		return 0
	}
	return s.Settings.SilentAfter / 6
}

// patienceOf leaves it the time to do so before a lease runs out, too.
func (p *pace) patienceOf(host *orchestrator.Host) protocol.Duration {
	patience := p.patience
	for _, attempt := range host.Attempts() {
		if lease := attempt.Job().Spec.Lease; lease > 0 {
			patience = min(patience, lease/6)
		}
	}
	return patience
}

func firstResend(patience protocol.Duration) time.Duration {
	return max(patience, wire.MinTimeout).Std() / 4
}

func (p *pace) takeTurn(now state.Time) bool {
	next := max(p.lastTurn, now.Add(-turnsAtOnce*turn)).Add(turn)
	if next > now && !p.unpaced {
		return false
	}
	p.lastTurn = next
	return true
}

// markInTurn is mark for news that many hosts get together. A change to the host itself does not wait in this line.
func (all *agents) markInTurn(a *agent, now state.Time) {
	switch {
	case a.inLine:
	case a.marked || len(all.line) == 0 && all.takeTurn(now):
		all.mark(a)
	default:
		a.inLine, all.line = true, append(all.line, a)
	}
}

// advance marks the agents whose turn has come, and returns when that of the next group does.
func (all *agents) advance(now state.Time) state.Time {
	for ; len(all.line) > 0 && all.takeTurn(now); all.line = all.line[1:] {
		all.line[0].inLine = false
		all.mark(all.line[0])
	}
	if len(all.line) == 0 {
		return state.Never
	}
	return now.Add(turnsInGroup * turn)
}
