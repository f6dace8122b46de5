package state

import "github.com/heporcloud/hepor/protocol"

// Release ends a host's hold before its time. Unlike Resume it leaves the drain and the fault.
type Release struct {
	Host protocol.HostName `json:"host"`
}

func init() { register[Release]("release") }

func (c *Release) apply(s *State) *protocol.Error {
	host, err := s.change(c.Host)
	if err == nil && host.Hold != nil {
		host.Hold = nil
		s.audit(host.Name, 0, "ended the hold of %s", host.Name)
	}
	return err
}
