package agent

import (
	"cmp"
	"errors"
	"log/slog"
	"slices"

	"github.com/heporcloud/hepor/agent/core"
	"github.com/heporcloud/hepor/agent/internal/process"
	"github.com/heporcloud/hepor/agent/internal/statedir"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// memoryStore keeps the core's memory in the state folder.
type memoryStore struct {
	state *statedir.Dir
	log   *slog.Logger
	// err is why the last save failed. While it is set the host is unready, starts nothing and does not sleep.
	err error
}

func (s *memoryStore) write(memory *core.Memory) error {
	return statedir.Write(s.state, memoryFile, memory)
}

// save writes the memory, records the outcome in err, and logs the first of a series of failures.
func (s *memoryStore) save(memory *core.Memory) {
	err := s.write(memory)
	if err != nil && s.err == nil {
		s.log.Error("could not store the agent's memory", "error", err)
	}
	s.err = err
}

// load reads the memory. If that is damaged or missing it falls back to the copy, and adds every attempt that has a
// folder, so that none is started twice. Without a copy the memory has no boot ID, so the core treats those attempts as
// of an earlier boot: ended ones keep their results, and the others are killed and reported as lost.
func (s *memoryStore) load() (core.Memory, error) {
	copyFile := s.state.KeepCopy(memoryFile)
	stored, err := statedir.Read[*core.Memory](s.state, memoryFile)
	if err == nil && stored != nil {
		return *stored, nil
	} else if err != nil && !errors.Is(err, statedir.ErrDamaged) {
		return core.Memory{}, err
	}
	memory, _ := statedir.Read[core.Memory](s.state, copyFile) // one that cannot be read is empty
	memory.Life = 0                                            // the copy may be from before a power cut
	for _, id := range process.List(s.state) {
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
		s.log.Warn("the agent's memory is damaged or gone; it goes on from the copy", "file", s.state.Path(memoryFile))
	case err != nil || len(memory.Attempts) > 0:
		s.log.Error("the agent's memory and its copy are damaged or gone; tasks that still run end as lost",
			"file", s.state.Path(memoryFile), "attempts", len(memory.Attempts))
	}
	return memory, nil
}
