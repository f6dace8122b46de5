package engine_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/heporcloud/hepor/agent/core"
	"github.com/heporcloud/hepor/protocol"
)

// listens reports whether an agent runs on the machine.
func (m *machine) listens() bool { return m.core != nil && !m.crashed }

// startAgent begins a life of the agent, from its disk and from what the shims hold.
func (m *machine) startAgent() {
	m.meter()
	memory := m.disk
	memory.Attempts = slices.Clone(memory.Attempts)
	options := core.Options{Machine: protocol.MachineID(m.name), Facts: m.facts}
	boot := protocol.BootID(fmt.Sprint(m.name, "-", m.boots))
	m.core, m.crashed = core.New(options, memory, boot, m.w.now), false
	if boot == m.disk.Boot {
		m.core.Account(core.Interval{Until: m.w.now, Energy: m.drawn - m.saved}, nil)
	} else {
		m.exits = map[protocol.AttemptID]protocol.Result{}
	}
	m.core.Observe(m.conditions)
	for _, attempt := range m.disk.Attempts {
		if t := m.task(attempt.ID); t != nil {
			m.adopt(t)
		} else if result, left := m.exits[attempt.ID]; left {
			m.core.Finished(attempt.ID, result)
		} else {
			m.core.Finished(attempt.ID, protocol.Result{Outcome: protocol.Lost, Message: "its host restarted"})
		}
	}
	m.step()
}

func (m *machine) adopt(t *task) {
	for _, tell := range t.told {
		tell()
	}
	if t.spec.Service != nil {
		m.core.SetReplicaAddress(t.ID, fmt.Sprint(m.name, ":", t.ID))
		if !strings.HasPrefix(string(t.Spec), "deaf") {
			m.core.Probed(t.ID, "", 3)
		}
	}
}

// inform tells the agent something that the task's shim keeps.
func (m *machine) inform(t *task, tell func()) {
	t.told = append(t.told, tell)
	tell()
	m.step()
}

// guard has a task's shim end it with its lease or its time limit, whether or not an agent runs.
func (m *machine) guard(launch core.Launch) {
	t := m.task(launch.ID)
	if t == nil {
		return
	}
	t.renewals++
	renewal := t.renewals
	end := func(at protocol.Duration, result protocol.Result) {
		m.then(max(at.Std()-m.w.now, 0), func() {
			if t.renewals == renewal {
				m.finish(t.ID, result)
			}
		})
	}
	if launch.LeaseEnd > 0 {
		end(protocol.Duration(launch.LeaseEnd+1), protocol.Result{Outcome: protocol.Lost, Message: "its lease ran out"})
	}
	if launch.TimeLimit > 0 && m.w.chaos != nil { // scenarios end such tasks themselves
		end(protocol.Duration(t.started)+launch.TimeLimit, protocol.Result{Outcome: protocol.TimedOut, ExitCode: 143})
	}
}
