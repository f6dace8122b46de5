package state

import (
	"slices"

	"github.com/heporcloud/hepor/protocol"
)

// Cluster holds the controllers and what they share.
type Cluster struct {
	// Members are in the order in which they joined.
	Members []Member `json:"members,omitempty"`
}

// Member is one controller.
type Member struct {
	protocol.Endpoints
	// Machine is the hardware that it runs on, as an agent there would report it.
	Machine protocol.MachineID `json:"machine,omitempty"`
}

// RunsController reports whether a controller shares the host's name or machine.
func (c *Cluster) RunsController(host *Host) bool {
	return slices.ContainsFunc(c.Members, func(m Member) bool {
		return m.Name == string(host.Name) || host.Identity != nil && m.Machine == host.Identity.Machine
	})
}

// Endpoints returns the addresses of the members.
func (c *Cluster) Endpoints() []protocol.Endpoints {
	var all []protocol.Endpoints
	for _, member := range c.Members {
		all = append(all, member.Endpoints)
	}
	return all
}
