package presence

import (
	"path/filepath"
	"strings"

	"github.com/heporcloud/hepor/agent/internal/procfs"
	"github.com/heporcloud/hepor/agent/internal/sysfs"
	"github.com/heporcloud/hepor/protocol"
)

// Identity is what a workload's manager knows of it.
type Identity struct {
	Name string
	// Own marks a container that this agent has started.
	Own bool
}

// ListContainers asks a container engine for its containers, by ID. One that cannot be asked has none.
type ListContainers func() map[string]Identity

// nameResolver turns the IDs of containers and pods into the names that people know.
type nameResolver struct {
	root string
	proc procfs.FS
	list ListContainers
	// known holds the workloads of the last survey that were identified, so that an engine is asked only about new ones.
	known map[workload]Identity
}

// identify returns an identity for each workload. One that nobody knows goes by its ID.
func (n *nameResolver) identify(found map[workload][]foreignProcess, foreign []foreignProcess) map[workload]Identity {
	identities, known := make(map[workload]Identity, len(found)), map[workload]Identity{}
	var containers map[string]Identity
	for w := range found {
		identity, identified := n.known[w]
		switch {
		case identified:
		case w.Kind == protocol.WorkloadPod:
			identity, identified = n.pod(w.Name)
		case w.Kind == protocol.WorkloadContainer && isContainerID(w.Name):
			if containers == nil {
				containers = n.containers(foreign)
			}
			identity, identified = containers[w.Name]
			if !identified {
				identity.Name = w.Name[:shortID]
			}
		default:
			identity.Name = w.Name
		}
		identities[w] = identity
		if identified {
			known[w] = identity
		}
	}
	n.known = known
	return identities
}

// shortID is how much of an ID container engines show.
const shortID = 12

// containers adds to the engine's list those of Podman, whose monitors have their names among their arguments.
func (n *nameResolver) containers(foreign []foreignProcess) map[string]Identity {
	all := n.list()
	if all == nil {
		all = map[string]Identity{}
	}
	for _, p := range foreign {
		if p.is("conmon") {
			words := n.proc.Arguments(p.PID)
			if name := argument(words, "-n", "--name"); name != "" {
				all[argument(words, "-c", "--cid")] = Identity{Name: name}
			}
		}
	}
	return all
}

// pod finds the folder NAMESPACE_NAME_UID in which the kubelet keeps a pod's logs.
func (n *nameResolver) pod(uid string) (identity Identity, identified bool) {
	for _, path := range sysfs.Find(n.root, "var/log/pods/*") {
		if name, is := strings.CutSuffix(filepath.Base(path), "_"+uid); is {
			return Identity{Name: strings.Replace(name, "_", "/", 1)}, true
		}
	}
	return Identity{Name: uid}, false
}
