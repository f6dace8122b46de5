package state

import (
	"slices"

	"github.com/heporcloud/hepor/protocol"
)

// Cluster holds the controllers and what they share.
type Cluster struct {
	Charter
	// Members are in the order in which they joined.
	Members []Member `json:"members,omitempty"`
	// Removed are the keys of the controllers that were removed in this generation.
	Removed []string `json:"expelled,omitempty"`
}

// Charter is the identity of a cluster, which all its controllers share.
type Charter struct {
	// Generation is new at each bootstrap, restore and recovery. Controllers of different generations are not peers.
	Generation string `json:"generation,omitempty"`
	// CA is the CA's certificate as PEM. Only a controller's key opens SealedCAKey.
	CA          string `json:"ca,omitempty"`
	SealedCAKey []byte `json:"sealed_ca_key,omitempty"`
}

// Member is one controller.
type Member struct {
	protocol.Endpoints
	// Raft and Route are the addresses that only other controllers use.
	Raft  string `json:"raft,omitempty"`
	Route string `json:"route,omitempty"`
	// Key is the SHA-256 of its public key, in hex.
	Key string `json:"key,omitempty"`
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

// Member returns the member of that name, or nil.
func (c *Cluster) Member(name string) *Member {
	if at := slices.IndexFunc(c.Members, func(m Member) bool { return m.Name == name }); at >= 0 {
		return &c.Members[at]
	}
	return nil
}

// Bootstrap begins a generation, with one member.
type Bootstrap struct {
	Charter Charter `json:"charter"`
	Founder Member  `json:"founder"`
}

// AddMember adds a controller, or notes its new addresses.
type AddMember struct {
	Member Member `json:"member"`
}

// RemoveMember removes a controller and bars its key.
type RemoveMember struct {
	Name string `json:"name"`
}

func (c *Bootstrap) apply(s *State) *protocol.Error {
	s.Cluster, s.result.Global = Cluster{Charter: c.Charter, Members: []Member{c.Founder}}, true
	s.emitAudit(protocol.EventClusterStarted, "", "the controller %s started the cluster", c.Founder.Name)
	return nil
}

func (c *AddMember) apply(s *State) *protocol.Error {
	switch known := s.Cluster.Member(c.Member.Name); {
	case slices.Contains(s.Cluster.Removed, c.Member.Key):
		return protocol.Forbidden.Errorf("the controller %s was removed from the cluster; to join again, start it with "+
			"an empty data folder", c.Member.Name)
	case known == nil:
		s.Cluster.Members = append(s.Cluster.Members, c.Member)
		s.emitAudit(protocol.EventControllerJoined, "", "the controller %s joined, at %s", c.Member.Name, c.Member.API)
	case known.Key != c.Member.Key:
		return protocol.Conflict.Errorf(`another controller is named %s; choose another name, or free it with `+
			`"hepor controller remove %s"`, known.Name, known.Name)
	case *known == c.Member:
		return nil
	default:
		*known = c.Member
		s.emitAudit(protocol.EventControllerMoved, "", "the controller %s is now at %s", c.Member.Name, c.Member.API)
	}
	s.result.Global = true
	return nil
}

func (c *RemoveMember) apply(s *State) *protocol.Error {
	member := s.Cluster.Member(c.Name)
	if member == nil {
		return protocol.NotFound.Errorf(`there is no controller %q; "hepor controller list" shows them`, c.Name)
	}
	if len(s.Cluster.Members) == 1 {
		return protocol.Conflict.Errorf("%s is the last controller; join another first", c.Name)
	}
	s.Cluster.Removed = append(s.Cluster.Removed, member.Key)
	s.Cluster.Members = slices.DeleteFunc(s.Cluster.Members, func(m Member) bool { return m.Name == c.Name })
	s.result.Global = true
	s.emitAudit(protocol.EventControllerRemoved, "", "the controller %s was removed", c.Name)
	return nil
}
