package state

import (
	"slices"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// Intent is a wake or a sleep that is under way. A host has at most one, and gets no work while it does.
type Intent struct {
	ID    protocol.IntentID `json:"id"`
	Phase Phase             `json:"phase"`
	Cause string            `json:"cause"`
	// Since is when the phase began or was last retried.
	Since Time `json:"since"`
	Tries int  `json:"tries"`
	// Withdrawn is set while the agent has taken back its confirmation of a shutdown that is under way.
	Withdrawn bool `json:"withdrawn,omitempty"`
}

// Phase is how far an intent has got. Each is committed before its request goes out.
type Phase string

// The phases.
const (
	Waking Phase = "waking"
	// Asking waits for the agent to confirm that the host is empty. It is the only phase that can be cancelled.
	Asking       Phase = "asking"
	ShuttingDown Phase = "shutting-down"
	Forcing      Phase = "forcing"
)

// Wake decides to switch a host on.
type Wake struct {
	Host   protocol.HostName `json:"host"`
	Intent protocol.IntentID `json:"intent"`
	Cause  string            `json:"cause"`
}

// Sleep decides to switch a host off, if its agent confirms.
type Sleep struct {
	Host   protocol.HostName `json:"host"`
	Intent protocol.IntentID `json:"intent"`
	Cause  string            `json:"cause"`
}

// Advance moves an intent to its next phase, or retries the one that it is in. A sleep goes from Asking to
// ShuttingDown, and perhaps to Forcing. The request to the BMC follows the commit, which proves that the leader still
// leads.
type Advance struct {
	Host   protocol.HostName `json:"host"`
	Intent protocol.IntentID `json:"intent"`
	Phase  Phase             `json:"phase"`
	// Boot is the host's boot in which the agent confirmed a sleep.
	Boot protocol.BootID `json:"boot,omitempty"`
}

// Withdraw records that an agent has taken back its confirmation, so that no later leader acts on it, or with Undo that
// it has confirmed again.
type Withdraw struct {
	Host   protocol.HostName `json:"host"`
	Intent protocol.IntentID `json:"intent"`
	Undo   bool              `json:"undo,omitempty"`
}

// CancelSleep ends a sleep for which no request has gone out.
type CancelSleep struct {
	Host   protocol.HostName `json:"host"`
	Intent protocol.IntentID `json:"intent"`
	Cause  string            `json:"cause"`
}

// FailIntent ends an intent that did not reach its goal, and marks the host faulty.
type FailIntent struct {
	Host   protocol.HostName `json:"host"`
	Intent protocol.IntentID `json:"intent"`
	// Power is the state in which the host is left.
	Power protocol.Power `json:"power"`
	Cause string         `json:"cause"`
}

// MustStayOn says why a host's configuration or faults allow it no sleep, or returns "". With testing it leaves out
// what a wake test does not need.
func (s *State) MustStayOn(host *Host, testing bool) string {
	switch {
	case s.Cluster.RunsController(host):
		return "it runs a controller"
	case host.Config.Control.Driver == protocol.NoDriver:
		return "it has no BMC or other way to be woken"
	case host.Config.Control.Driver == protocol.WakeOnLAN && host.Config.Control.MAC == "" && host.Facts.MAC == "":
		return "its MAC address is unknown"
	case s.Format() >= Format2 && host.HasFault(protocol.FaultBMC): // even a test could shut down another host
		return "it is faulty: " + host.Fault
	case testing:
		return ""
	case host.Config.Login && s.Format() >= Format2:
		return "it is a login host, which confirms the users' groups"
	case /* rule:sleep-enabled */ !host.Config.Sleep:
		return "sleep is not enabled for it"
	case !host.Test.Passed && !host.Facts.Emulated:
		return "it has not passed a wake test"
	case host.Fault != "":
		return "it is faulty: " + host.Fault
	}
	return ""
}

func (s *State) beginIntent(host *Host, id protocol.IntentID, phase Phase, cause string) *protocol.Error {
	if host.Intent != nil || id <= s.LastIntent {
		return protocol.Conflict.Errorf("%s is being switched already", host.Name)
	}
	host.Intent, s.LastIntent = &Intent{ID: id, Phase: phase, Cause: cause, Since: s.Clock.Time, Tries: 1}, id
	return nil
}

// changeIntent is changeHost for a command about an intent, which must still be the host's.
func (s *State) changeIntent(name protocol.HostName, id protocol.IntentID) (*Host, *protocol.Error) {
	host, err := s.changeHost(name)
	if err == nil && (host.Intent == nil || host.Intent.ID != id) {
		return nil, protocol.Conflict.Errorf("intent %d of %s has ended", id, name)
	}
	return host, err
}

func (c *Wake) apply(s *State) *protocol.Error {
	host, err := s.changeHost(c.Host)
	if err != nil {
		return err
	}
	if host.Power != protocol.PowerOff && host.Power != protocol.PowerUnknown {
		return protocol.Conflict.Errorf("%s is %s, not off", host.Name, host.Power)
	}
	if err := s.beginIntent(host, c.Intent, Waking, c.Cause); err != nil {
		return err
	}
	dayAgo := s.Clock.Time.Add(-24 * time.Hour)
	host.Wakes = append(slices.DeleteFunc(host.Wakes, func(at Time) bool { return at <= dayAgo }), s.Clock.Time)
	s.setPower(host, protocol.PowerBooting)
	s.emitPower(protocol.EventHostWaking, host.Name, "waking %s: %s", host.Name, c.Cause)
	return nil
}

func (c *Sleep) apply(s *State) *protocol.Error {
	host, err := s.changeHost(c.Host)
	if err != nil {
		return err
	}
	if host.Power != protocol.PowerOn || len(host.attempts) > 0 {
		return protocol.Conflict.Errorf("%s is not on and empty", host.Name)
	}
	if cause := s.WhyNoSleep(host); cause != "" {
		return protocol.Conflict.Errorf("%s stays on: %s", host.Name, cause)
	}
	return s.beginIntent(host, c.Intent, Asking, c.Cause)
}

// WhyNoSleep is MustStayOn together with what can change at any time: a freeze, a hold and the mode. Both the decision
// to sleep and the request to the BMC must pass it.
func (s *State) WhyNoSleep(host *Host) string {
	testing := host.Test.Stage == protocol.TestSleep
	switch cause := s.MustStayOn(host, testing); {
	case cause != "":
		return cause
	case s.Freeze != nil:
		return "power is frozen"
	case testing || host.Hold != nil && host.Hold.Goal == protocol.PowerOff:
		return ""
	case host.Hold != nil:
		return "it is held"
	case s.Settings.Mode != protocol.Act:
		return "advise mode switches nothing"
	}
	return ""
}

func (c *Advance) apply(s *State) *protocol.Error {
	host, err := s.changeIntent(c.Host, c.Intent)
	if err != nil {
		return err
	}
	intent := host.Intent
	if c.Phase != Waking && (c.Boot != host.Boot || len(host.attempts) > 0 || intent.Withdrawn) {
		return protocol.Conflict.Errorf("%s has not confirmed this sleep", host.Name)
	}
	switch {
	case intent.Phase == c.Phase && c.Phase != Asking:
		intent.Tries++
	case intent.Phase == Asking && c.Phase == ShuttingDown:
		if cause := s.WhyNoSleep(host); cause != "" {
			return protocol.Conflict.Errorf("%s stays on: %s", host.Name, cause)
		}
		s.setPower(host, protocol.PowerStopping)
		s.emitPower(protocol.EventHostSleeping, host.Name, "putting %s to sleep: %s", host.Name, intent.Cause)
	case intent.Phase == ShuttingDown && c.Phase == Forcing && host.Config.Control.IsOutlet():
		s.emitPower(protocol.EventHostPowerCut, host.Name, "cutting the power of %s, which has halted", host.Name)
	case intent.Phase == ShuttingDown && c.Phase == Forcing && s.Settings.ForceOff && s.Freeze == nil:
		s.emitAlert(protocol.EventHostForcedOff, host.Name,
			"forcing %s off: it confirmed that it was empty, and did not shut down in %v",
			host.Name, s.Settings.ShutdownDeadline)
	default:
		return protocol.Conflict.Errorf("%s cannot go from %s to %s", host.Name, intent.Phase, c.Phase)
	}
	if intent.Phase != c.Phase {
		intent.Phase, intent.Tries = c.Phase, 1
	}
	intent.Since = s.Clock.Time
	return nil
}

func (c *Withdraw) apply(s *State) *protocol.Error {
	host, err := s.changeIntent(c.Host, c.Intent)
	if err == nil {
		host.Intent.Withdrawn = !c.Undo
	}
	return err
}

func (c *CancelSleep) apply(s *State) *protocol.Error {
	host, err := s.changeIntent(c.Host, c.Intent)
	if err != nil {
		return err
	}
	/* rule:shutdown-stands */
	if host.Intent.Phase != Asking {
		return protocol.Conflict.Errorf("%s has been told to shut down", host.Name)
	}
	host.Intent, host.IdleSince = nil, s.Clock.Time
	s.emitPower(protocol.EventSleepCancelled, host.Name, "%s stays on: %s", host.Name, c.Cause)
	s.failTest(host, c.Cause)
	return nil
}

// dropIntent ends an intent of a host that is not off. A shutdown that was requested may still take effect.
func (h *Host) dropIntent() {
	if i := h.Intent; i != nil && (i.Phase == ShuttingDown || i.Phase == Forcing) && h.Config.Control.Driver.Senses() {
		h.PendingShutdown = i.Since
	}
	h.Intent = nil
}

func (c *FailIntent) apply(s *State) *protocol.Error {
	host, err := s.changeIntent(c.Host, c.Intent)
	if err != nil {
		return err
	}
	fault := protocol.Fault{Kind: protocol.FaultShutdown, Cause: c.Cause}
	if host.Intent.Phase == Waking {
		fault.Kind = protocol.FaultWake
	}
	host.dropIntent()
	s.setPower(host, c.Power)
	s.markFaulty(host, fault)
	return nil
}
