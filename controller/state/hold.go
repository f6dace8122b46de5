package state

import (
	"cmp"

	"github.com/heporcloud/hepor/protocol"
)

// Hold suspends the automatic power management of one host.
type Hold struct {
	// Goal is PowerOn or PowerOff to bring the host there, or empty to leave it as it is.
	Goal  protocol.Power    `json:"goal,omitempty"`
	Cause string            `json:"cause"`
	By    protocol.UserName `json:"by,omitempty"`
	// Until is zero for a hold that lasts until the host is resumed.
	Until Moment `json:"until,omitzero"`
	// Once ends a hold when the host is off, so that it can be woken for work again.
	Once bool `json:"once,omitempty"`
	// Adopted marks a hold that Hepor set because somebody switched the host by hand.
	Adopted bool `json:"adopted,omitempty"`
	// Displaced is a user's hold that an adopted one has replaced. It applies again when that one ends.
	Displaced *Hold `json:"displaced,omitempty"`
}

// SetHold holds a host.
type SetHold struct {
	Host  protocol.HostName `json:"host"`
	Goal  protocol.Power    `json:"goal,omitempty"`
	Cause string            `json:"cause"`
	// For is zero for a hold without an end.
	For     protocol.Duration `json:"for_s,omitempty"`
	Once    bool              `json:"once,omitempty"`
	Adopted bool              `json:"adopted,omitempty"`
	// Unprivileged is for ordinary users: the hold may lengthen one that keeps the host on, and overrides nothing.
	Unprivileged bool `json:"modest,omitempty"`
}

// WakeAll holds every host on. It replaces all other holds, and clears the faults that would prevent a wake.
type WakeAll struct {
	For protocol.Duration `json:"for_s,omitempty"`
}

// EndHold ends a hold that has run out, or with Adopted one that was adopted by mistake. It leaves any other.
type EndHold struct {
	Host    protocol.HostName `json:"host"`
	Adopted bool              `json:"adopted,omitempty"`
}

// Release ends a host's hold before its time. Unlike Resume it leaves the drain and the fault.
type Release struct {
	Host protocol.HostName `json:"host"`
}

// Drain keeps new work off a host.
type Drain struct {
	Host  protocol.HostName `json:"host"`
	Cause string            `json:"cause"`
}

// Resume ends a host's hold, drain and faults.
type Resume struct {
	Host protocol.HostName `json:"host"`
}

func (c *SetHold) apply(s *State) *protocol.Error {
	host, err := s.changeHost(c.Host)
	if err != nil {
		return err
	}
	if err := c.check(s, host); err != nil {
		return err
	}
	hold := Hold{Goal: c.Goal, Cause: c.Cause, By: s.result.by, Once: c.Once, Adopted: c.Adopted}
	if c.For > 0 {
		hold.Until = s.Clock.Add(c.For.Std())
	}
	old := host.Hold
	outlasted := c.Unprivileged && old != nil && (old.Until.IsZero() || old.Until.Time > hold.Until.Time)
	if outlasted || c.Once && host.Power == protocol.PowerOff {
		return nil
	}
	switch {
	case old == nil || !c.Adopted && !c.Unprivileged:
	case c.Adopted && !old.Adopted && old.Displaced == nil && old.Goal != protocol.PowerOff:
		hold.Displaced = old
	default:
		hold.Displaced = old.Displaced
	}
	host.Hold = &hold
	if c.Goal == protocol.PowerOn && !c.Unprivileged && host.Power != protocol.PowerOn {
		s.clearSwitchingFaults(host)
	}
	emit := s.emitAudit
	if c.Adopted {
		emit = s.emitPower
	}
	emit(protocol.EventHostHeld, host.Name, "%s is held %s: %s", host.Name, cmp.Or(c.Goal, "as it is"), c.Cause)
	return nil
}

func (c *SetHold) check(s *State, host *Host) *protocol.Error {
	on := host.Power == protocol.PowerOn
	switch {
	case c.Goal != "" && c.Goal != protocol.PowerOn && c.Goal != protocol.PowerOff || c.For < 0:
		return protocol.Invalid.Errorf("a host can be held on, off or as it is, for a positive time")
	case c.Adopted:
	case c.Unprivileged && host.Hold != nil && (host.Hold.Goal == protocol.PowerOff || host.Hold.Goal == "" && !on):
		return protocol.Conflict.Errorf("%s is held: %s; ask an administrator", host.Name, host.Hold.Cause)
	case c.Unprivileged && !on && host.Fault != "":
		return protocol.Conflict.Errorf("%s is faulty: %s; ask an administrator", host.Name, host.Fault)
	case c.Goal == protocol.PowerOn && !on && host.Config.Control.Driver == protocol.NoDriver:
		return protocol.Conflict.Errorf("cannot wake %s: it has no BMC or other way to be woken", host.Name)
	case c.Goal == protocol.PowerOff && host.Power != protocol.PowerOff:
		if cause := s.MustStayOn(host, false); cause != "" {
			return protocol.Conflict.Errorf("%s stays on: %s", host.Name, cause)
		}
	}
	return nil
}

func (c *WakeAll) apply(s *State) *protocol.Error {
	hold := Hold{Goal: protocol.PowerOn, Cause: "wake-all", By: s.result.by}
	if c.For > 0 {
		hold.Until = s.Clock.Add(c.For.Std())
	}
	for _, host := range s.Hosts {
		s.touchHost(host)
		host.Hold = new(hold)
		if host.Power != protocol.PowerOn {
			s.clearSwitchingFaults(host)
		}
	}
	s.audit(protocol.EventAllHostsWoken, "", 0, "woke all hosts")
	return nil
}

func (c *EndHold) apply(s *State) *protocol.Error {
	host, err := s.changeHost(c.Host)
	if err != nil || host.Hold == nil {
		return err
	}
	if until := host.Hold.Until; c.Adopted && host.Hold.Adopted || !until.IsZero() && until.Time <= s.Clock.Time {
		host.Hold = host.Hold.Displaced
		if host.Hold == nil {
			s.emitPower(protocol.EventHostHoldEnded, host.Name, "%s is no longer held", host.Name)
		} else {
			s.emitPower(protocol.EventHostHoldEnded, host.Name, "%s is held as before: %s", host.Name, host.Hold.Cause)
		}
	}
	return nil
}

func (c *Release) apply(s *State) *protocol.Error {
	host, err := s.changeHost(c.Host)
	if err == nil && host.Hold != nil {
		host.Hold = nil
		s.audit(protocol.EventHostHoldEnded, host.Name, 0, "ended the hold of %s", host.Name)
	}
	return err
}

func (c *Drain) apply(s *State) *protocol.Error {
	host, err := s.changeHost(c.Host)
	if err != nil || host.Drain != "" && s.result.by == "" {
		return err
	}
	host.Drain = cmp.Or(c.Cause, "asked for by "+string(s.result.by))
	emit := s.emitAudit
	if s.result.by == "" {
		emit = s.emitAlert
	}
	emit(protocol.EventHostDrained, host.Name, "%s is drained: %s", host.Name, host.Drain)
	return nil
}

func (c *Resume) apply(s *State) *protocol.Error {
	host, err := s.changeHost(c.Host)
	if err == nil {
		host.Hold, host.Drain = nil, ""
		host.setFaults(nil)
		s.audit(protocol.EventHostResumed, host.Name, 0, "resumed %s", host.Name)
	}
	return err
}
