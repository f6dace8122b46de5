package agent

import (
	"cmp"
	"errors"
	"slices"

	"github.com/heporcloud/hepor/agent/core"
	"github.com/heporcloud/hepor/agent/internal/process"
	"github.com/heporcloud/hepor/agent/internal/statedir"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// recall reads the memory. If that is damaged or gone it takes the copy, and adds the other attempts that have a
// folder, so that none is started twice. Without a copy the memory is of no boot: attempts that have ended keep their
// results, and the others are killed and reported as lost.
func (a *agent) recall() (core.Memory, error) {
	copyFile := a.state.KeepCopy(memoryFile)
	stored, err := statedir.Read[*core.Memory](a.state, memoryFile)
	if err == nil && stored != nil {
		return *stored, nil
	} else if err != nil && !errors.Is(err, statedir.ErrDamaged) {
		return core.Memory{}, err
	}
	memory, _ := statedir.Read[core.Memory](a.state, copyFile) // one that cannot be read is empty
	memory.Life = 0                                            // the copy may be from before a power cut
	for _, id := range process.List(a.state) {
		at, known := slices.BinarySearchFunc(memory.Attempts, id, func(a core.Attempt, id protocol.AttemptID) int {
			return cmp.Compare(a.ID, id)
		})
		if !known {
			memory.Attempts = slices.Insert(memory.Attempts, at,
				core.Attempt{Assignment: wire.Assignment{ID: id}, Phase: core.Running})
		}
	}
	switch {
	case memory.Boot != "":
		a.config.Log.Warn("the agent's memory is damaged or gone; it goes on from the copy", "file", a.state.Path(memoryFile))
	case err != nil || len(memory.Attempts) > 0:
		a.config.Log.Error("the agent's memory and its copy are damaged or gone; tasks that still run end as lost",
			"file", a.state.Path(memoryFile), "attempts", len(memory.Attempts))
	}
	return memory, nil
}
