package container

import (
	"context"
	"strings"
	"time"

	"github.com/heporcloud/hepor/agent/internal/docker"
	"github.com/heporcloud/hepor/agent/internal/presence"
)

// listTimeout keeps a hung engine from delaying a survey. Containers are then named by their IDs.
const listTimeout = 2 * time.Second

// Lister names an engine's containers, and tells those of the agent with this state folder from the others.
func Lister(engine docker.Engine, stateDir string) presence.ListContainers {
	return func() map[string]presence.Identity {
		ctx, cancel := context.WithTimeout(context.Background(), listTimeout)
		defer cancel()
		listed, _ := engine.All(ctx) // A host without Docker has none.
		identities := make(map[string]presence.Identity, len(listed))
		for _, c := range listed {
			for _, name := range c.Names {
				// A name with a further slash is the container's alias in another.
				name = strings.TrimPrefix(name, "/")
				if !strings.Contains(name, "/") {
					identities[c.ID] = presence.Identity{Name: name, Own: c.Labels[stateLabel] == stateDir}
				}
			}
		}
		return identities
	}
}
