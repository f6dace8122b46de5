package class

import (
	"encoding/json"
	"hash/fnv"
	"maps"
	"slices"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// Kind identifies the runs of one user under one name.
type Kind uint64

// KindOf hashes a user and a name. Its values are stored, and must never change.
func KindOf(user, name string) Kind {
	sum := fnv.New64a()
	_, _ = sum.Write([]byte(user + "\xff" + name)) // It never fails.
	return Kind(sum.Sum64())
}

// Run is a task that has succeeded.
type Run struct {
	Kind Kind
	// Cores are those that it asked for.
	Cores  protocol.CPU
	Result *protocol.Result

	// The rest is for learning the slowdown, and is zero unless one host alone determined the runtime. Class is the one
	// that it ran as, under the scheme in force, and Work its runtime at a clock that is the same for all runs.
	Class Class
	Work  time.Duration
	// Crowding is the mean share of its host that tasks of a similar class held, out of Whole.
	Crowding int64
}

// History is what has been learnt from runs. Its zero value is empty.
type History struct{ kept history }

type history struct {
	Kinds map[Kind]*record `json:"kinds,omitempty"`
	// Recent are the kinds of the window, the latest last.
	Recent  []Kind  `json:"recent,omitempty"`
	Medians profile `json:"medians,omitzero"`
	Runs    int64   `json:"runs,omitempty"`
	// Regressions are by class, and are valid for one scheme.
	Regressions map[Class]*regression `json:"lessons,omitempty"`
}

// record is what is known of a kind.
type record struct {
	Profile profile `json:"profile"`
	// Last is the number of its latest run.
	Last     int64    `json:"last"`
	Baseline baseline `json:"usual,omitzero"`
}

// Empty reports whether no run has been measured.
func (h *History) Empty() bool { return h.kept.Runs == 0 }

// Of returns the class of a kind against the present medians, or 0.
func (h *History) Of(kind Kind) Class {
	if r := h.kept.Kinds[kind]; r != nil {
		return r.Profile.classify(&h.kept.Medians)
	}
	return 0
}

// Measured reports whether a result says what was used. Add ignores any other.
func Measured(result *protocol.Result) bool {
	return result.Runtime > 0 && (result.CPUTime > 0 || result.PeakMemory > 0)
}

// Add learns from a run.
func (h *History) Add(run Run) {
	if !Measured(run.Result) {
		return
	}
	if h.kept.Kinds == nil {
		h.kept.Kinds = map[Kind]*record{}
	}
	r, measured := h.kept.Kinds[run.Kind], profileOf(run.Cores, run.Result)
	if r == nil {
		r = &record{Profile: measured}
		h.kept.Kinds[run.Kind] = r
	}
	h.kept.Runs++
	r.Last = h.kept.Runs
	r.Profile.update(measured)
	h.learnSlowdown(&r.Baseline, &run)

	at := slices.Index(h.kept.Recent, run.Kind)
	if at >= 0 || len(h.kept.Recent) == window {
		h.kept.Recent = slices.Delete(h.kept.Recent, max(at, 0), max(at, 0)+1)
	}
	h.kept.Recent = append(h.kept.Recent, run.Kind)
	// Among few kinds, one that moves takes the median with it.
	if at < 0 || h.kept.Runs%mediansEvery == 0 || len(h.kept.Recent) <= mediansEvery {
		h.takeMedians()
	}
	if len(h.kept.Kinds) > maxKinds {
		h.forget()
	}
}

func (h *History) takeMedians() {
	var columns [features][]int64
	for _, kind := range h.kept.Recent {
		p := &h.kept.Kinds[kind].Profile
		for f := range features {
			if f < cycles || p[cycles] > 0 {
				columns[f] = append(columns[f], p[f])
			}
		}
	}
	h.kept.Medians = profile{}
	for f, values := range columns {
		slices.Sort(values)
		if len(values) > 0 {
			h.kept.Medians[f] = (values[(len(values)-1)/2] + values[len(values)/2] + 1) / 2
		}
	}
}

// forget drops the half of the kinds that ran longest ago.
func (h *History) forget() {
	lasts := make([]int64, 0, len(h.kept.Kinds))
	for _, r := range h.kept.Kinds {
		lasts = append(lasts, r.Last)
	}
	slices.Sort(lasts)
	maps.DeleteFunc(h.kept.Kinds, func(_ Kind, r *record) bool { return r.Last < lasts[len(lasts)/2] })
}

// MarshalJSON writes all of h. Equal values give equal bytes.
func (h History) MarshalJSON() ([]byte, error) { return json.Marshal(h.kept) }

// UnmarshalJSON reads what MarshalJSON wrote.
func (h *History) UnmarshalJSON(data []byte) error {
	h.kept = history{}
	return json.Unmarshal(data, &h.kept)
}
