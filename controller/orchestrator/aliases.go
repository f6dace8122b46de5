package orchestrator

import (
	"github.com/heporcloud/hepor/controller/orchestrator/migration"
	"github.com/heporcloud/hepor/controller/orchestrator/power"
	"github.com/heporcloud/hepor/controller/orchestrator/services"
	"github.com/heporcloud/hepor/protocol"
)

// The values that the orchestrator's parts exchange with the engine and its drivers, which import only this package.
type (
	Switch      = power.Switch
	Action      = power.Action
	Use         = migration.Use
	ReplicaLoad = services.ReplicaLoad
	ForecastFit = services.ForecastFit
	Sizer       = services.Sizer
)

// The actions of a Switch.
const (
	Read     = power.Read
	On       = power.On
	Shutdown = power.Shutdown
	ForceOff = power.ForceOff
	Cap      = power.Cap
)

// What the leader hears of an agent.
const (
	Unheard = protocol.AgentUnheard
	Live    = protocol.AgentLive
	Silent  = protocol.AgentSilent
)
