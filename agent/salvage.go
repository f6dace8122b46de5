package agent

import (
	"errors"

	"github.com/heporcloud/hepor/agent/internal/process"
	"github.com/heporcloud/hepor/agent/internal/statedir"
	"github.com/heporcloud/hepor/internal/agentcore"
	"github.com/heporcloud/hepor/protocol"
)

// recall reads the memory. If that is damaged or gone, it makes one of the attempts that have a folder, so that none
// is started a second time. Such a memory is of no boot: those that have ended keep their results, and the others are
// killed and reported as lost.
func (a *agent) recall() (agentcore.Memory, error) {
	stored, err := statedir.Read[*agentcore.Memory](a.state, memoryFile)
	if err == nil && stored != nil {
		return *stored, nil
	} else if err != nil && !errors.Is(err, statedir.ErrDamaged) {
		return agentcore.Memory{}, err
	}
	var memory agentcore.Memory
	for _, id := range process.List(a.state) {
		memory.Attempts = append(memory.Attempts,
			agentcore.Attempt{Assignment: protocol.Assignment{ID: id}, Phase: agentcore.Running})
	}
	if err != nil || len(memory.Attempts) > 0 {
		a.config.Log.Error("the agent's memory is damaged or gone; tasks that still run end as lost",
			"file", a.state.Path(memoryFile), "attempts", len(memory.Attempts))
	}
	return memory, nil
}
