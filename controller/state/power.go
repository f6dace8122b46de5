package state

import (
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// Boot records that a host's agent has come up under a new boot ID. Whatever ran before is certainly dead.
type Boot struct {
	Host   protocol.HostName `json:"host"`
	Boot   protocol.BootID   `json:"boot"`
	Serial wire.Serial       `json:"serial"`
}

// Observe records a host's power state, as read from its BMC or inferred from its agent.
type Observe struct {
	Host  protocol.HostName `json:"host"`
	Power protocol.Power    `json:"power"`
	// Inferred marks an off that no BMC has confirmed. Any other off ends the host's attempts, if its BMC is verified.
	Inferred bool   `json:"inferred,omitempty"`
	Cause    string `json:"cause"`
}

// setPower changes a host's power state, after charging the time so far at the old state's watts.
func (s *State) setPower(host *Host, power protocol.Power) {
	s.estimateGap(host)
	host.Power, host.Since, host.Inferred, host.AdvisedOff = power, s.Clock, false, false
}

func (c *Boot) apply(s *State) *protocol.Error {
	host, err := s.changeHost(c.Host)
	if err != nil {
		return err
	}
	if c.Boot == host.Boot || c.Serial.Compare(host.BootSerial) <= 0 {
		return protocol.Conflict.Errorf("the boot of %s is not new", host.Name)
	}
	woken := host.Intent != nil && host.Intent.Phase == Waking
	if woken && host.Test.Stage == protocol.TestWake {
		s.passTest(host)
	} else {
		s.failTest(host, "it restarted without having been off")
	}
	if host.Power != protocol.PowerOn {
		/* rule:faults-outlast-boot */
		s.clearSwitchingFaults(host) // it missed its deadline to boot, but is back
	}
	if host.Hold != nil && host.Hold.Goal == protocol.PowerOff && host.Intent == nil && host.Power != protocol.PowerOn {
		host.Hold = host.Hold.Displaced // somebody has switched it on
	}
	s.setPower(host, protocol.PowerOn)
	s.loseAll(host, "the host restarted")
	host.dropIntent()
	host.Boot, host.BootSerial, host.IdleSince = c.Boot, c.Serial, s.Clock.Time
	host.Energy.IdleCounter = protocol.Energy{}
	s.emitPower(protocol.EventHostBooted, host.Name, "%s is on", host.Name)
	return nil
}

func (c *Observe) apply(s *State) *protocol.Error {
	host, err := s.changeHost(c.Host)
	if err != nil {
		return err
	}
	if c.Power == host.Power && c.Inferred == host.Inferred {
		return nil
	}
	unproven := c.Inferred || s.Format() >= Format2 && c.Power == protocol.PowerOff && !host.BMCVerified()
	if /* rule:unproven-off */ unproven && len(host.attempts) > 0 {
		return protocol.Conflict.Errorf("%s may still run tasks", host.Name)
	}
	s.setPower(host, c.Power)
	host.Inferred = c.Inferred
	s.emitPower(protocol.EventHostPowerObserved, host.Name, "%s is %s: %s", host.Name, c.Power, c.Cause)
	if s.Format() >= Format2 && c.Power == protocol.PowerOn && host.Test.Stage == protocol.TestWake {
		host.BMCUnverified = true // whatever went off, it was not this host
		s.failTest(host, "it was never off")
	}
	if c.Power == protocol.PowerOn && host.Intent != nil && host.Intent.Phase == Waking {
		host.Intent, host.IdleSince = nil, s.Clock.Time
		s.failTest(host, "it was never off")
	}
	if host.Intent == nil && host.Test.Stage == protocol.TestSleep {
		s.failTest(host, c.Cause)
	}
	if c.Power != protocol.PowerOff {
		return nil
	}
	if host.Intent != nil && host.Intent.Phase != Asking && host.Test.Stage == protocol.TestSleep {
		host.Test.Stage = protocol.TestWake
	}
	if host.Hold != nil && host.Hold.Once {
		host.Hold = nil
	}
	host.Intent = nil
	s.loseAll(host, "the host's BMC reports it off")
	return nil
}
