package state

import (
	"github.com/heporcloud/hepor/protocol"
)

// WakeTest is the state of the test that a host can be switched off and on again.
type WakeTest struct {
	// Stage is empty when no test is running.
	Stage  protocol.TestStage `json:"stage,omitempty"`
	Passed bool               `json:"passed,omitempty"`
	// Failure says why the last test failed.
	Failure string `json:"failure,omitempty"`
	Ended   Moment `json:"ended,omitzero"`
}

// StartTest has an empty host put to sleep and woken again, in advise mode too.
type StartTest struct {
	Host protocol.HostName `json:"host"`
}

// FailTest ends a test that cannot go on.
type FailTest struct {
	Host  protocol.HostName `json:"host"`
	Cause string            `json:"cause"`
}

func (c *StartTest) apply(s *State) *protocol.Error {
	host, err := s.changeHost(c.Host)
	if err != nil {
		return err
	}
	cause := s.MustStayOn(host, true)
	switch {
	case cause != "":
	case host.Test.Stage != "":
		cause = "a test is running"
	case s.Freeze != nil:
		cause = "power is frozen"
	case host.Power != protocol.PowerOn || host.Intent != nil:
		cause = `it is not on; "hepor host wake" wakes it`
	case len(host.attempts) > 0:
		cause = `it runs tasks; "hepor host drain" empties it`
	default:
		host.Test = WakeTest{Stage: protocol.TestSleep, Passed: host.Test.Passed}
		s.clearSwitchingFaults(host)
		s.audit(protocol.EventWakeTestStarted, host.Name, 0, "started a wake test of %s", host.Name)
		return nil
	}
	return protocol.Conflict.Errorf("cannot test %s: %s", host.Name, cause)
}

func (c *FailTest) apply(s *State) *protocol.Error {
	host, err := s.changeHost(c.Host)
	if err == nil {
		s.failTest(host, c.Cause)
	}
	return err
}

func (s *State) passTest(host *Host) {
	host.Test, host.BMCUnverified = WakeTest{Passed: true, Ended: s.Clock}, false
	s.emitPower(protocol.EventWakeTestPassed, host.Name, "%s passed its wake test", host.Name)
}

func (s *State) failTest(host *Host, cause string) {
	if host.Test.Stage != "" {
		host.Test = WakeTest{Failure: cause, Ended: s.Clock}
		s.emitAlert(protocol.EventWakeTestFailed, host.Name, "%s failed its wake test: %s", host.Name, cause)
	}
}
