package core

import (
	"github.com/heporcloud/hepor/protocol"
)

// MoveState is how far an attempt has got in a wire.Move.
type MoveState struct {
	// Receiving is set until the driver is told to resume the task that it receives.
	Receiving bool   `json:"receiving,omitempty"`
	Listening string `json:"listening,omitempty"`
	// Sending is the attempt to which the driver was told to send, until that is cancelled. Tried is the last such
	// attempt.
	Sending protocol.AttemptID `json:"sending,omitempty"`
	Tried   protocol.AttemptID `json:"tried,omitempty"`
	Sent    protocol.AttemptID `json:"sent,omitempty"`
	Unsent  protocol.AttemptID `json:"unsent,omitempty"`
	Failure string             `json:"failure,omitempty"`
}

// Launch returns the attempt as the driver knows it. The leader's Move may be further on, or obsolete.
func (a *Attempt) Launch() Launch {
	launch := Launch{a.Assignment, a.LeaseEnd}
	launch.Move.Receive, launch.Move.To = a.Receiving, a.Sending
	return launch
}

// stepMove advances a migration. An attempt that has been told to end takes no step, and so is never resumed.
func (c *Core) stepMove(a *Attempt) {
	if !a.alive() || a.Order != Run {
		return
	}
	e := &c.effects
	if a.Receiving && !a.Move.Receive && a.Listening != "" {
		a.Receiving, c.reporter.changed = false, true
		e.Resume, e.Save = append(e.Resume, a.ID), true
	}
	if a.Sending != 0 && a.Sending != a.Move.To {
		if a.Unsent != a.Sending {
			e.Resume = append(e.Resume, a.ID)
		}
		a.Sending, a.Sent, c.reporter.changed = 0, 0, true
	}
	switch to := a.Move.To; {
	case to == 0 || to == a.Sending || to == a.Unsent || !a.Started || a.Move.Address == "":
	case to == a.Tried:
		a.Unsent, a.Failure, c.reporter.changed = to, "the move had been called off", true
	default:
		a.Sending, a.Tried = to, to
		e.Send, e.Save = append(e.Send, a.Launch()), true
	}
}

// Listening tells the Core where an attempt that was started with Move.Receive waits for its task. From then on the
// attempt shares energy, so a driver first calls Account.
func (c *Core) Listening(id protocol.AttemptID, address string) {
	if i, known := c.search(id); known {
		if a := &c.memory.Attempts[i]; a.Receiving && a.alive() && a.Listening == "" {
			a.Listening, c.reporter.changed = address, true
		}
	}
}

// Sent answers Effects.Send: the task has reached the attempt to, and is halted here.
func (c *Core) Sent(id, to protocol.AttemptID) {
	if a := c.sender(id, to); a != nil {
		a.Sent, c.reporter.changed = to, true
	}
}

// Unsent answers Effects.Send: the task has not reached the attempt to, and goes on here.
func (c *Core) Unsent(id, to protocol.AttemptID, failure string) {
	if a := c.sender(id, to); a != nil {
		a.Unsent, a.Failure, c.reporter.changed = to, failure, true
	}
}

// sender returns the attempt if it still owes the answer for to.
func (c *Core) sender(id, to protocol.AttemptID) *Attempt {
	if i, known := c.search(id); known && to != 0 {
		if a := &c.memory.Attempts[i]; a.Sending == to && a.Sent != to && a.Unsent != to {
			return a
		}
	}
	return nil
}
