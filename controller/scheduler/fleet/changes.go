package fleet

import (
	"iter"
	"slices"

	"github.com/heporcloud/hepor/protocol"
)

// changeList links the nodes in the order of their last change, newest first.
type changeList struct{ newest *Node }

// changeLink is a node's part of the changeList. changedIn is the round in or after which it last changed.
type changeLink struct {
	changedIn    uint64
	older, newer *Node
}

func (l *changeList) moveToFront(n *Node, round uint64) {
	l.unlink(n)
	n.changedIn, n.older = round, l.newest
	if l.newest != nil {
		l.newest.newer = n
	}
	l.newest = n
}

func (l *changeList) unlink(n *Node) {
	if n.older != nil {
		n.older.newer = n.newer
	}
	if n.newer != nil {
		n.newer.older = n.older
	} else if l.newest == n {
		l.newest = n.older
	}
	n.older, n.newer = nil, nil
}

// ChangedSince yields the nodes that have changed in or after a round, the latest first.
func (f *Fleet) ChangedSince(round uint64) iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		for n := f.changes.newest; n != nil && n.changedIn >= round; n = n.older {
			if !yield(n) {
				return
			}
		}
	}
}

// ShapeVersion rises whenever a host changes in a way that affects which jobs it could take if it were empty.
func (f *Fleet) ShapeVersion() uint64 { return f.shapeVersion }

// AnyGPUs reports whether any host has ever kept cores for GPUs.
func (f *Fleet) AnyGPUs() bool { return f.anyGPUs }

// shape is the properties of a host that decide which jobs it could take if it were empty.
type shape struct {
	traits
	labels, groups []string
}

// traits is the comparable part of a shape.
type traits struct {
	capacity              protocol.Resources
	arch                  protocol.Arch
	platforms             protocol.PlatformSet
	gpuModel              string
	keptPerGPU, foreign   protocol.CPU
	available, ineligible bool
}

func (n *Node) updateShape() (changed bool) {
	was, facts, config := &n.shape, &n.Host.Facts, &n.Host.Config
	is := traits{
		capacity: facts.Capacity, arch: facts.Arch, platforms: facts.Platforms, gpuModel: facts.GPUModel,
		keptPerGPU: n.KeptPerGPU, foreign: n.Offer.Foreign.CPU, available: n.Offer.Availability != Unavailable,
		ineligible: n.Offer.Ineligible != "",
	}
	if was.traits == is && slices.Equal(was.labels, config.Labels) && slices.Equal(was.groups, config.Groups) {
		return false
	}
	n.shape = shape{is, config.Labels, config.Groups}
	return true
}
