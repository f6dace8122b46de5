// Package class classifies jobs by the resources that they use most, and packs different classes together, after "Job
// Submission in the Cloud: Energy Aware Approaches" (Al-Dulaimy et al. 2016).
//
// It is pure, and changes a History by integer arithmetic alone. The replicated state stores Class values and computes
// with Class.Under and Class.Likeness, so those are part of its format.
package class

import (
	"math/bits"
	"strings"

	"github.com/heporcloud/hepor/protocol"
)

// Class is the set of resources in which a job is high. The zero Class is that of a job of which nothing is known.
type Class uint8

// A known Class is Normal, joined with any of the others.
const (
	CPU Class = 1 << iota
	Memory
	Disk
	Network
	Normal

	// Count is above every Class.
	Count = 2 * Normal

	compute = CPU | Memory
	data    = Disk | Network
)

var resourceNames = [...]string{"cpu", "memory", "disk", "network"}

// watched returns the resources that a scheme tells apart.
func watched(scheme protocol.ClassScheme) (set Class) {
	switch scheme {
	case protocol.ClassCIDI, protocol.ClassAll:
		return compute | data
	case protocol.ClassPair:
		return compute
	default:
		for i, name := range resourceNames {
			if strings.Contains(string(scheme), name) {
				set |= 1 << i
			}
		}
		return set
	}
}

// Under returns c as a scheme sees it, which is 0 for protocol.NoClasses. CI-DI does not tell CPU from memory, nor disk
// from network, and so sets both of a pair if either is high (Eq. 1-4).
func (c Class) Under(scheme protocol.ClassScheme) Class {
	if c == 0 || watched(scheme) == 0 {
		return 0
	}
	for _, pair := range [...]Class{compute, data} {
		if scheme == protocol.ClassCIDI && c&pair != 0 {
			c |= pair
		}
	}
	return c & (Normal | watched(scheme))
}

// Complement returns the class with which a scheme pairs c: the one that is high where c is low.
func (c Class) Complement(scheme protocol.ClassScheme) Class {
	return c.Under(scheme) ^ watched(scheme)
}

// Whole is the likeness of a class to itself, and the share of a host that is all of it.
const Whole = 1000

// Likeness returns the part of c's high resources in which other is high too, out of Whole.
func (c Class) Likeness(other Class) int64 {
	c &^= Normal
	return int64(Whole * bits.OnesCount8(uint8(c&other)) / max(bits.OnesCount8(uint8(c)), 1))
}

// High names the resources in which c is high.
func (c Class) High() []string {
	names := []string{}
	for i, name := range resourceNames {
		if c&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return names
}

// Name returns a scheme's word for c.
func (c Class) Name(scheme protocol.ClassScheme) string {
	c = c.Under(scheme)
	switch {
	case c == 0:
		return "unknown"
	case c == Normal:
		return "normal"
	case scheme != protocol.ClassCIDI:
		return strings.Join(c.High(), "-") + "-intensive"
	case c == Normal|compute:
		return "compute-intensive"
	case c == Normal|data:
		return "data-intensive"
	default:
		return "compute- and data-intensive"
	}
}
