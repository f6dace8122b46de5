package fleet

import (
	"slices"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// Claim is capacity that a waiting job counts on. It lasts for one round, and is not replicated.
type Claim struct {
	Start, End state.Time
	Held       protocol.Resources
}

// Claim adds a claim to a node.
func (f *Fleet) Claim(n *Node, c Claim) {
	n.Claims = append(n.Claims, c)
	if !n.claimed {
		n.claimed, f.claimed = true, append(f.claimed, n)
	}
}

// MarkNeeded makes a node's NeededFrom no later than a time, without holding any of its room.
func (f *Fleet) MarkNeeded(n *Node, at state.Time) {
	if len(n.Claims) == 0 || n.Claims[0].Start > at {
		f.Claim(n, Claim{Start: at, End: at})
	}
}

// AnyClaims reports whether the latest round left a claim.
func (f *Fleet) AnyClaims() bool { return len(f.claimed) > 0 }

// ClearClaims begins a round. NeededFrom keeps its values until PublishClaims.
func (f *Fleet) ClearClaims() {
	for _, n := range f.claimed {
		n.Claims = n.Claims[:0]
	}
}

// PublishClaims ends a round: it sets each node's NeededFrom, and appends those for which that has changed.
func (f *Fleet) PublishClaims(changed []*Node) []*Node {
	f.claimed = slices.DeleteFunc(f.claimed, func(n *Node) bool {
		from := state.Never
		for _, claim := range n.Claims {
			from = min(from, claim.Start)
		}
		if from != n.neededFrom {
			n.neededFrom, changed = from, append(changed, n)
		}
		n.claimed = from != state.Never
		return !n.claimed
	})
	return changed
}
