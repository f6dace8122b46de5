package container

import (
	"context"
	"strings"
	"time"

	"github.com/heporcloud/hepor/agent/internal/docker"
	"github.com/heporcloud/hepor/agent/internal/presence"
)

// listPatience keeps an engine that hangs from holding up a survey, whose containers then go by their IDs.
const listPatience = 2 * time.Second

// Lister names an engine's containers, and tells those of the agent with this state folder from the others.
func Lister(engine docker.Engine, stateDir string) presence.ListContainers {
	return func() map[string]presence.Identity {
		ctx, cancel := context.WithTimeout(context.Background(), listPatience)
		defer cancel()
		listed, _ := engine.All(ctx) // A host without Docker has none.
		identities := make(map[string]presence.Identity, len(listed))
		for _, c := range listed {
			for _, name := range c.Names {
				// A name with a further slash is the container's alias in another.
				if name = strings.TrimPrefix(name, "/"); !strings.Contains(name, "/") {
					identities[c.ID] = presence.Identity{Name: name, Own: c.Labels[stateLabel] == stateDir}
				}
			}
		}
		return identities
	}
}
