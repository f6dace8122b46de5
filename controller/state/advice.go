package state

import (
	"github.com/heporcloud/hepor/protocol"
)

// Advise records, in advise mode, that Hepor would have switched a host. Nothing is switched.
type Advise struct {
	Host  protocol.HostName `json:"host"`
	Off   bool              `json:"off"`
	Cause string            `json:"cause"`
}

func (c *Advise) apply(s *State) *protocol.Error {
	host, err := s.changeHost(c.Host)
	switch {
	case err != nil:
		return err
	case !c.Off:
		s.endAdvisedSleep(host, c.Cause)
	case host.Power == protocol.PowerOn && len(host.attempts) == 0 && !host.AdvisedOff:
		s.estimateGap(host)
		host.AdvisedOff = true
		host.Energy.Advised -= SwitchingCost(&host.model)
		s.emitAdvice(protocol.EventWouldSleep, host.Name, "would put %s to sleep: %s", host.Name, c.Cause)
	}
	return nil
}

func (s *State) endAdvisedSleep(host *Host, cause string) {
	if host.AdvisedOff {
		s.estimateGap(host)
		host.AdvisedOff = false
		s.emitAdvice(protocol.EventWouldWake, host.Name, "would wake %s: %s", host.Name, cause)
	}
}
