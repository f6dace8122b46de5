package state

import "github.com/heporcloud/hepor/protocol"

// SetCapped records that a host's BMC is about to be given a cap, or has lifted it, so that any later leader knows
// which caps are Hepor's to lift.
type SetCapped struct {
	Host   protocol.HostName `json:"host"`
	Capped bool              `json:"capped,omitempty"`
}

// SetOrphaned records the resources of the attempts that were given up on a silent host. They may still be running, so
// any later leader counts them against the watt budgets.
type SetOrphaned struct {
	Host      protocol.HostName  `json:"host"`
	Resources protocol.Resources `json:"resources,omitzero"`
}

func (c *SetCapped) apply(s *State) *protocol.Error {
	host, err := s.changeHost(c.Host)
	if err == nil {
		host.Capped = c.Capped
	}
	return err
}

func (c *SetOrphaned) apply(s *State) *protocol.Error {
	host, err := s.changeHost(c.Host)
	if err == nil {
		host.Orphaned = c.Resources
	}
	return err
}

// MayBeCapped reports whether the host's BMC may hold a cap that Hepor has set. Format1 keeps no record of that.
func (s *State) MayBeCapped(host *Host) bool {
	if s.Format() == Format1 {
		return s.enforcesBudgetsOn(host)
	}
	return host.Capped
}

func (s *State) enforcesBudgetsOn(host *Host) bool {
	return len(s.Settings.Budgets) > 0 && s.Settings.Mode == protocol.Act && host.Boot != "" &&
		host.Config.Control.Driver.Senses()
}

func (s *State) migrateCaps() {
	for _, host := range s.Hosts {
		host.Capped = s.enforcesBudgetsOn(host)
	}
}
