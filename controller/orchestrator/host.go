package orchestrator

import (
	"github.com/heporcloud/hepor/controller/orchestrator/migration"
	"github.com/heporcloud/hepor/controller/orchestrator/power"
	"github.com/heporcloud/hepor/controller/orchestrator/workqueue"
	"github.com/heporcloud/hepor/controller/scheduler"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// Host is the engine's handle on a host: its replicated state, and the records that the orchestrator's parts keep.
type Host struct {
	*workqueue.Item
	node      *scheduler.Node
	power     *power.Host
	migration *migration.Host
	streak    failureStreak
	// alertedUnready is set from an alert about failing readiness checks until they pass.
	alertedUnready bool
}

// Agent returns what the leader hears of the host's agent.
func (h *Host) Agent() protocol.AgentState { return h.power.Agent() }

// Challenge returns a number that rises whenever the agent must be made to answer afresh.
func (h *Host) Challenge() uint64 { return h.power.Challenge() }

// SleepOrder returns what the agent is to be told about sleeping.
func (h *Host) SleepOrder() (protocol.IntentID, wire.Halt) { return h.power.SleepOrder() }

// AgentCap returns the watts that the agent must keep to by itself, or zero.
func (h *Host) AgentCap() protocol.Watts { return h.power.AgentCap() }
