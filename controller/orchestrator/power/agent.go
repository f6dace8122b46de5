package power

import (
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// agentView is what the leader has heard from one host's agent.
//
// The bus may delay any message, so a report alone does not show that the agent is alive now. Whenever earlier reports
// must stop counting, the leader raises the challenge and resends the agent's desired state. Only a report that
// acknowledges that message is an answer: it shows that the agent is alive, in this boot, with its present orders.
type agentView struct {
	state protocol.AgentState
	// since is when state last changed.
	since      state.Time
	reportedAt state.Time

	challenge    uint64
	challengedAt state.Time
	// answered is set from an answer until the next challenge or silence. It implies that state is AgentLive.
	answered bool

	conditions protocol.Conditions
	// inUseUntil is when a report last ended or renewed a blocker or the owner's activity.
	inUseUntil state.Time
	// confirmed is the sleep for which the agent has confirmed that its host is empty, or zero.
	confirmed protocol.IntentID
	heat      protocol.Heat
}

func newAgentView(now state.Time) agentView {
	return agentView{state: protocol.AgentUnheard, since: now, reportedAt: now, challenge: 1, challengedAt: now}
}

func (a *agentView) set(to protocol.AgentState, now state.Time) {
	a.state, a.since, a.answered = to, now, a.answered && to == protocol.AgentLive
}

func (a *agentView) silent() bool { return a.state == protocol.AgentSilent }

func (a *agentView) newChallenge(now state.Time) {
	a.challenge, a.challengedAt, a.answered = a.challenge+1, now, false
}

// inUse reports whether the agent has found people or foreign work on its host.
func (a *agentView) inUse() bool { return len(a.conditions.Blockers) > 0 || a.conditions.OwnerActive }

// record takes in a report. A delayed report may withdraw a confirmation, but only an answer may give one.
func (a *agentView) record(report *wire.Report, answered bool, now state.Time) {
	if a.inUse() {
		a.inUseUntil = now
	}
	a.reportedAt, a.answered, a.conditions = now, answered, report.Conditions
	if answered {
		a.confirmed = report.Confirmed
	} else if report.Confirmed != a.confirmed {
		a.confirmed = 0
	}
}
