// Package scaling remembers how a job's runtime depends on its number of cores, for contracts that resize a job.
//
// It is pure, and changes a History by integer arithmetic alone.
package scaling

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

const (
	// maxKinds bounds a History. At that number it forgets the older half.
	maxKinds = 4096
	// maxSizes is enough for a contract, which only considers the sizes next to the one asked for.
	maxSizes = 8
)

// History holds how long each kind of job, by user and name, has taken at each size. The zero value is empty.
type History struct {
	Kinds map[string]*Kind `json:"kinds,omitempty"`
	// Added counts the runs, and so dates the kinds.
	Added uint64 `json:"added"`
}

// Kind is what is known of the jobs of one user under one name.
type Kind struct {
	// Sizes are sorted by cores.
	Sizes []protocol.SizedDuration `json:"sizes"`
	// Last is the value of History.Added at its latest run.
	Last uint64 `json:"last"`
}

func key(user, name string) string { return user + " " + name }

// Of returns the sizes at which a kind of job has succeeded, the smallest first. The result must not be changed.
func (h *History) Of(user, name string) []protocol.SizedDuration {
	if kind := h.Kinds[key(user, name)]; kind != nil {
		return kind.Sizes
	}
	return nil
}

// Add records a run on this many cores in all. At a known size the latest run gets half of the weight.
func (h *History) Add(user, name string, cores protocol.CPU, runtime time.Duration) {
	kind := h.Kinds[key(user, name)]
	if kind == nil {
		kind = &Kind{}
		h.makeRoom()
		h.Kinds[key(user, name)] = kind
	}
	h.Added++
	kind.Last = h.Added
	took := protocol.Duration(max(runtime, time.Millisecond)).Clamped()
	at, known := slices.BinarySearchFunc(kind.Sizes, cores, func(run protocol.SizedDuration, cores protocol.CPU) int {
		return cmp.Compare(run.Cores, cores)
	})
	if known {
		kind.Sizes[at].Duration += (took - kind.Sizes[at].Duration) / 2
		return
	}
	kind.Sizes = slices.Insert(kind.Sizes, at, protocol.SizedDuration{Cores: cores, Duration: took})
	if len(kind.Sizes) > maxSizes { // drop the end that is further from this size
		drop := 0
		if at <= maxSizes/2 {
			drop = maxSizes
		}
		kind.Sizes = slices.Delete(kind.Sizes, drop, drop+1)
	}
}

func (h *History) makeRoom() {
	if h.Kinds == nil {
		h.Kinds = map[string]*Kind{}
	}
	if len(h.Kinds) < maxKinds {
		return
	}
	byAge := slices.SortedFunc(maps.Values(h.Kinds), func(a, b *Kind) int { return cmp.Compare(a.Last, b.Last) })
	maps.DeleteFunc(h.Kinds, func(_ string, kind *Kind) bool { return kind.Last < byAge[maxKinds/2].Last })
}
