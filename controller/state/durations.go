package state

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

const (
	// maxDurationKinds is how many kinds of job Durations remembers. At that number it forgets the older half.
	maxDurationKinds = 4096
	maxSizes         = 8
)

// Durations holds how long each kind of job, by owner and name, has taken at each size, at ReferenceMHz.
type Durations struct {
	Kinds map[string]*SizedRuns `json:"kinds,omitempty"`
	// Added counts the runs, and so dates the kinds.
	Added uint64 `json:"added"`
}

// SizedRuns is what is known of one kind of job.
type SizedRuns struct {
	// Sizes rise.
	Sizes []protocol.SizedDuration `json:"sizes"`
	Last  uint64                   `json:"last"`
}

// Of returns the sizes at which a kind of job has succeeded, the smallest first. The result must not be changed.
func (d *Durations) Of(job *Submission) []protocol.SizedDuration {
	if kind := d.Kinds[job.kindKey()]; kind != nil {
		return kind.Sizes
	}
	return nil
}

func (d *Durations) add(job *Job) {
	if job.State != protocol.Succeeded || job.Spec.Maintenance || len(job.Tasks) == 0 {
		return
	}
	attempt := job.Tasks[0].Attempt
	if attempt == nil || attempt.Result == nil {
		return
	}
	kind := d.Kinds[job.kindKey()]
	if kind == nil {
		kind = &SizedRuns{}
		d.makeRoom()
		d.Kinds[job.kindKey()] = kind
	}
	d.Added++
	kind.Last = d.Added
	size := job.Spec.Width()
	took := protocol.Duration(max(attempt.work(), time.Millisecond)).Clamped()
	at, known := slices.BinarySearchFunc(kind.Sizes, size, func(run protocol.SizedDuration, size protocol.CPU) int {
		return cmp.Compare(run.Cores, size)
	})
	if known {
		kind.Sizes[at].Duration += (took - kind.Sizes[at].Duration) / 2
		return
	}
	kind.Sizes = slices.Insert(kind.Sizes, at, protocol.SizedDuration{Cores: size, Duration: took})
	if len(kind.Sizes) > maxSizes { // the end that is further from this size goes
		gone := 0
		if at <= maxSizes/2 {
			gone = maxSizes
		}
		kind.Sizes = slices.Delete(kind.Sizes, gone, gone+1)
	}
}

func (d *Durations) makeRoom() {
	if d.Kinds == nil {
		d.Kinds = map[string]*SizedRuns{}
	}
	if len(d.Kinds) < maxDurationKinds {
		return
	}
	byAge := slices.SortedFunc(maps.Values(d.Kinds), func(a, b *SizedRuns) int { return cmp.Compare(a.Last, b.Last) })
	maps.DeleteFunc(d.Kinds, func(_ string, kind *SizedRuns) bool { return kind.Last < byAge[maxDurationKinds/2].Last })
}
