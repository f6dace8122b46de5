package core

import (
	"slices"

	"github.com/heporcloud/hepor/protocol"
)

// recheckState is the progress of a request for fresh conditions.
type recheckState uint8

const (
	noRecheck recheckState = iota
	recheckRunning
	// recheckStale began before the latest change, so its result cannot confirm a sleep.
	recheckStale
	recheckDone
)

func (l *recheckState) invalidate() {
	switch *l {
	case recheckRunning, recheckStale:
		*l = recheckStale
	case noRecheck, recheckDone:
		*l = noRecheck
	}
}

// Observe replaces the host's conditions. It keeps their slices.
func (c *Core) Observe(conditions protocol.Conditions) {
	old := &c.conditions
	if !slices.Equal(old.Blockers, conditions.Blockers) || !slices.Equal(old.Unready, conditions.Unready) ||
		old.Foreign != conditions.Foreign || old.OwnerActive != conditions.OwnerActive ||
		old.Checking != conditions.Checking {
		c.conditions, c.reporter.changed = conditions, true
	}
}

// Rechecked answers Effects.Recheck.
func (c *Core) Rechecked(conditions protocol.Conditions) {
	c.Observe(conditions)
	if c.recheck == recheckRunning {
		c.recheck = recheckDone
	} else {
		c.recheck = noRecheck
	}
}

// stepSleep is the agent's side of the sleep protocol. While the leader asks for a sleep, it confirms if the host has
// no attempt, blocker or active owner, and retracts the confirmation as soon as one appears. If the leader also asks
// for a Halt, it issues that once.
//
// With Options.Recheck, a confirmation and a halt each need conditions that were found after the request. Those count
// only in the Step right after Rechecked.
func (c *Core) stepSleep() {
	m := &c.memory
	fresh := !c.options.Recheck || c.recheck == recheckDone
	if c.recheck == recheckDone {
		c.recheck = noRecheck
	}
	if m.Sleep == 0 {
		return
	}
	if len(m.Attempts) > 0 || len(c.conditions.Blockers) > 0 || c.conditions.OwnerActive {
		if m.Confirmed {
			m.Confirmed, c.halted, c.reporter.changed = false, false, true
		}
		c.recheck.invalidate()
		return
	}
	halt := m.Halt != "" && !c.halted
	switch {
	case m.Confirmed && !halt:
	case !fresh:
		if c.recheck == noRecheck {
			c.recheck, c.effects.Recheck = recheckRunning, true
		}
	default:
		if !m.Confirmed {
			m.SleepLocked, m.Confirmed, c.reporter.changed = true, true, true
		}
		if halt {
			c.halted, c.effects.Halt = true, m.Halt
		}
	}
}
