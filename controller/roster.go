package controller

import (
	"slices"
	"sync"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// roster is a copy of who may connect, for handshakes, which must not wait for the goroutine that owns the state.
type roster struct {
	mu         sync.RWMutex
	cluster    state.Cluster
	identities map[protocol.HostName]state.Identity
}

// update follows a change of state, and reports whether somebody may have lost the right to be connected.
func (r *roster) update(s *state.State, result *state.Result) (revoked bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if result == nil || result.Global {
		revoked = len(s.Cluster.Removed) != len(r.cluster.Removed)
		r.cluster = s.Cluster
		r.cluster.Members, r.cluster.Removed = slices.Clone(s.Cluster.Members), slices.Clone(s.Cluster.Removed)
	}
	hosts := s.Hosts
	if result == nil || r.identities == nil {
		r.identities, revoked = map[protocol.HostName]state.Identity{}, true
	} else {
		hosts = result.Hosts
	}
	for _, changed := range hosts {
		old, was := r.identities[changed.Name]
		delete(r.identities, changed.Name)
		if host := s.Host(changed.Name); host != nil && host.Identity != nil {
			r.identities[host.Name] = *host.Identity
		}
		revoked = revoked || was && r.identities[changed.Name] != old
	}
	return revoked
}

// current returns the cluster, which must not be changed.
func (r *roster) current() *state.Cluster {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return new(r.cluster)
}

func (r *roster) expelled(key string) bool { return slices.Contains(r.current().Removed, key) }

func (r *roster) enrolled(host protocol.HostName) (state.Identity, bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	identity, enrolled := r.identities[host]
	return identity, enrolled
}
