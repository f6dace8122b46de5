package core

import (
	"slices"

	"github.com/heporcloud/hepor/protocol"
)

// look is the progress of a fresh look for blockers.
type look uint8

const (
	notLooking look = iota
	looking
	// lookingInVain began before the request that it would have to answer.
	lookingInVain
	looked
)

func (l *look) outdate() {
	switch *l {
	case looking, lookingInVain:
		*l = lookingInVain
	case notLooking, looked:
		*l = notLooking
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

// Looked answers Effects.Look.
func (c *Core) Looked(conditions protocol.Conditions) {
	c.Observe(conditions)
	if c.look == looking {
		c.look = looked
	} else {
		c.look = notLooking
	}
}

// stepSleep confirms a sleep, retracts the confirmation, or halts. A look counts only in the Step that follows it.
func (c *Core) stepSleep() {
	m := &c.memory
	fresh := !c.options.Look || c.look == looked
	if c.look == looked {
		c.look = notLooking
	}
	if m.Sleep == 0 {
		return
	}
	if len(m.Attempts) > 0 || len(c.conditions.Blockers) > 0 || c.conditions.OwnerActive {
		if m.Confirmed {
			m.Confirmed, c.halted, c.reporter.changed = false, false, true
		}
		c.look.outdate()
		return
	}
	halt := m.Halt != "" && !c.halted
	switch {
	case m.Confirmed && !halt:
	case !fresh:
		if c.look == notLooking {
			c.look, c.effects.Look = looking, true
		}
	default:
		if !m.Confirmed {
			m.Bound, m.Confirmed, c.reporter.changed = true, true, true
		}
		if halt {
			c.halted, c.effects.Halt = true, m.Halt
		}
	}
}
