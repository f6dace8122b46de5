package controller

import (
	"slices"
	"sync"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// accessCache is a copy of the members and of the hosts' identities. TLS handshakes read it, because they must not wait
// for the event loop.
type accessCache struct {
	mu         sync.RWMutex
	cluster    state.Cluster
	identities map[protocol.HostName]state.Identity
}

// update copies what a change of state has touched, or with a nil result everything. It reports whether somebody may
// have lost the right to be connected.
func (c *accessCache) update(s *state.State, result *state.Result) (revoked bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if result == nil || result.Global {
		revoked = len(s.Cluster.Removed) != len(c.cluster.Removed)
		c.cluster = s.Cluster
		c.cluster.Members, c.cluster.Removed = slices.Clone(s.Cluster.Members), slices.Clone(s.Cluster.Removed)
	}
	hosts := s.Hosts
	if result == nil || c.identities == nil {
		c.identities, revoked = map[protocol.HostName]state.Identity{}, true
	} else {
		hosts = result.Hosts
	}
	for _, changed := range hosts {
		old, was := c.identities[changed.Name]
		delete(c.identities, changed.Name)
		if host := s.Host(changed.Name); host != nil && host.Identity != nil {
			c.identities[host.Name] = *host.Identity
		}
		revoked = revoked || was && c.identities[changed.Name] != old
	}
	return revoked
}

// current returns the cluster, which must not be changed.
func (c *accessCache) current() *state.Cluster {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return new(c.cluster)
}

// removed reports whether a key is that of a controller that has been removed.
func (c *accessCache) removed(key string) bool { return slices.Contains(c.current().Removed, key) }

// enrolled returns the identity of a host, and false if it has none.
func (c *accessCache) enrolled(host protocol.HostName) (state.Identity, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	identity, enrolled := c.identities[host]
	return identity, enrolled
}
