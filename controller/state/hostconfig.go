package state

import (
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/heporcloud/hepor/protocol"
)

// Configure sets what an administrator decides about a host, adding it if it is new.
type Configure struct {
	Host   protocol.HostName   `json:"host"`
	Config protocol.HostConfig `json:"config"`
	// SealedPassword, if set, replaces the BMC's password. Otherwise the old one stays, unless the BMC's address or
	// fingerprint changes: a password is never sent to a BMC that it was not entered for.
	SealedPassword []byte `json:"sealed_password,omitempty"`
}

// Import configures several hosts, all of them or none.
type Import struct {
	Hosts []Configure `json:"hosts"`
}

// Enrol gives a host's name to an agent, adding the host if it is new. The caller has checked the join token.
type Enrol struct {
	Host     protocol.HostName `json:"host"`
	Identity Identity          `json:"identity"`
}

// Remove forgets a host, which must have no attempts.
type Remove struct {
	Host protocol.HostName `json:"host"`
}

// Describe stores what an agent says about its hardware.
type Describe struct {
	Host  protocol.HostName  `json:"host"`
	Facts protocol.HostFacts `json:"facts"`
}

// Learn stores a host's observed power figures.
type Learn struct {
	Host  protocol.HostName   `json:"host"`
	Model protocol.PowerModel `json:"model"`
}

func (s *State) ensureHost(name protocol.HostName) *Host {
	host := s.Host(name)
	if host == nil {
		host = &Host{Name: name, Power: protocol.PowerUnknown, Since: s.Clock}
		host.deriveModel()
		s.Hosts, s.hostByName[name] = append(s.Hosts, host), host
	}
	s.touchHost(host)
	return host
}

func (c *Configure) check(s *State) *protocol.Error {
	if err := c.Host.Validate(); err != nil {
		return invalid(err)
	}
	if err := c.Config.Control.Driver.CheckRelease1(); err != nil && s.Format() < Format2 {
		return protocol.Invalid.Errorf("%s: %v", c.Host, err)
	}
	if err := c.Config.Validate(); err != nil {
		return protocol.Invalid.Errorf("%s: %v", c.Host, err)
	}
	if host := s.Host(c.Host); host != nil && host.Intent != nil && !samePowerControl(host.Config.Control,
		c.Config.Control) {
		return protocol.Conflict.Errorf("%s is being switched; change its BMC when that has ended", c.Host)
	}
	return nil
}

// samePowerControl reports whether a wake test that passed with a is also valid for b.
func samePowerControl(a, b protocol.PowerControl) bool {
	return a.SameDevice(b) && a.MAC == b.MAC && a.Suspend == b.Suspend
}

func (c *Configure) apply(s *State) *protocol.Error {
	if err := c.check(s); err != nil {
		return err
	}
	host := s.ensureHost(c.Host)
	before, after := host.Config.Control, c.Config.Control
	if !samePowerControl(before, after) {
		host.Test = WakeTest{}
	}
	if s.Format() >= Format2 && before.Driver != protocol.NoDriver && !before.SameDevice(after) {
		host.resetPowerControl()
	}
	moved := before.Driver != after.Driver || before.URL != after.URL || before.Fingerprint != after.Fingerprint
	if moved || c.SealedPassword != nil {
		host.SealedPassword = c.SealedPassword
	}
	host.Config = c.Config
	host.deriveModel()
	s.audit(protocol.EventHostConfigured, host.Name, 0,
		"configured %s: driver %q at %q, sleep %t", host.Name, after.Driver, after.URL, c.Config.Sleep)
	return nil
}

func (c *Import) apply(s *State) *protocol.Error {
	for i := range c.Hosts {
		if err := c.Hosts[i].check(s); err != nil {
			return err
		}
	}
	if err := c.checkSharing(s); err != nil {
		return err
	}
	for i := range c.Hosts {
		if err := c.Hosts[i].apply(s); err != nil {
			return err
		}
	}
	return nil
}

// checkSharing refuses to give a host the BMC and system of another, since its sleep would shut the other down. It does
// not detect two different names for one BMC or system.
func (c *Import) checkSharing(s *State) *protocol.Error {
	owners := map[string]protocol.HostName{}
	claim := func(name protocol.HostName, control *protocol.PowerControl) (other protocol.HostName) {
		if control.Driver.IsBMC() {
			key := strings.ToLower(strings.TrimRight(control.URL, "/") + " " + control.System)
			other, owners[key] = owners[key], name
		}
		return other
	}
	listed := map[protocol.HostName]bool{}
	for i := range c.Hosts {
		listed[c.Hosts[i].Host] = true
	}
	for _, host := range s.Hosts {
		if !listed[host.Name] {
			claim(host.Name, &host.Config.Control)
		}
	}
	for i := range c.Hosts {
		one := &c.Hosts[i]
		if other := claim(one.Host, &one.Config.Control); other != "" {
			return protocol.Conflict.Errorf("%s would have the same BMC and system as %s; check the address, "+
				"and in a chassis give each host its system", one.Host, other)
		}
	}
	return nil
}

func (c *Enrol) apply(s *State) *protocol.Error {
	if err := c.Host.Validate(); err != nil {
		return invalid(err)
	}
	if host := s.Host(c.Host); host != nil && host.Identity != nil {
		if *host.Identity == c.Identity {
			return nil
		}
		return protocol.Conflict.Errorf(`the name %s is enrolled already; choose another, or free it with `+
			`"hepor host remove %s"`, c.Host, c.Host)
	}
	s.ensureHost(c.Host).Identity = new(c.Identity)
	s.emitAudit(protocol.EventHostJoined, c.Host, "%s joined", c.Host)
	return nil
}

func (c *Remove) apply(s *State) *protocol.Error {
	host, err := s.changeHost(c.Host)
	if err != nil {
		return err
	}
	if len(host.attempts) > 0 {
		return protocol.Conflict.Errorf(`%s still has %s; drain it, or if it is dead say so with `+
			`"hepor host confirm-dead %s"`, host.Name, english.Plural(len(host.attempts), "task", ""), host.Name)
	}
	s.estimateGap(host)
	s.removeFromBookings(host)
	if s.Format() >= Format2 {
		s.Removed.add(&host.Energy)
	}
	s.Hosts = slices.DeleteFunc(s.Hosts, func(other *Host) bool { return other == host })
	delete(s.hostByName, host.Name)
	s.audit(protocol.EventHostRemoved, host.Name, 0, "removed %s", host.Name)
	return nil
}

func (c *Describe) apply(s *State) *protocol.Error {
	host, err := s.changeHost(c.Host)
	if err != nil {
		return err
	}
	if c.Facts.Capacity.CPU <= 0 || c.Facts.Capacity.Memory < 0 || c.Facts.MHz < 0 {
		return protocol.Invalid.Errorf("%s reports a capacity of %v", host.Name, c.Facts.Capacity)
	}
	if host.Facts.Capacity.CPU == 0 {
		host.Energy.Settled = s.Clock.Time
	}
	host.Facts = c.Facts
	if host.Facts.MHz == 0 {
		host.Facts.MHz = ReferenceMHz
	}
	host.deriveModel()
	return nil
}

func (c *Learn) apply(s *State) *protocol.Error {
	host, err := s.changeHost(c.Host)
	if err != nil {
		return err
	}
	if err := (&protocol.HostConfig{Model: c.Model}).Validate(); err != nil {
		return invalid(err)
	}
	host.Learnt = c.Model
	host.deriveModel()
	return nil
}
