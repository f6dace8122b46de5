package estimate

import (
	"slices"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// model is a kind of hardware, with its rated clock. The present clock of a host plays no part in it.
type model struct {
	name string
	mhz  protocol.MHz
	// processPlace caches place for the usual platform.
	processPlace string
}

// place returns the name under which the speed predictor knows a platform on this model.
func (m *model) place(platform protocol.Platform) string {
	if platform == protocol.Process {
		return m.processPlace
	}
	return state.PlaceOf(m.name, platform)
}

// Model returns the number of a host's hardware. last is the number that the host had before, which it keeps while its
// clock is unknown.
func (r *Estimator) Model(facts *protocol.HostFacts, last int) int {
	same := func(m model) bool { return m.name == facts.Model && m.mhz == facts.MHz }
	if facts.MHz <= 0 || last < len(r.models) && same(r.models[last]) {
		return last
	}
	if known := slices.IndexFunc(r.models, same); known >= 0 {
		return known
	}
	r.models = append(r.models,
		model{name: facts.Model, mhz: facts.MHz, processPlace: state.PlaceOf(facts.Model, protocol.Process)})
	return len(r.models) - 1
}

// Slowdown returns how many times as long work takes at a clock as at state.ReferenceMHz.
func Slowdown(clock protocol.MHz) float64 { return float64(state.ReferenceMHz) / float64(clock) }

// Pace returns how many times its Mean a job takes on a model of host, on the platform with this index in its list.
func (r *Estimator) Pace(e *Estimate, model, platform int) float64 {
	at := model*len(e.job.Spec.Platforms) + platform
	if at >= len(e.paces) {
		r.computePaces(e)
	}
	return e.paces[at]
}

// computePaces assumes that speed follows the clock. If similar jobs have run on some model and platform, it starts
// from the first of those, and has the speed predictor transfer the runtime to the others (its Eq. 6-8).
func (r *Estimator) computePaces(e *Estimate) {
	speeds, features, places := r.predictors.Speeds, e.job.Features(), r.places[:0]
	e.paces = e.paces[:0]
	for i := range r.models {
		for _, platform := range e.job.Spec.Platforms {
			places = append(places, r.models[i].place(platform))
			e.paces = append(e.paces, Slowdown(r.models[i].mhz)*Overhead(platform))
		}
	}
	r.places = places
	known := slices.IndexFunc(places, func(p string) bool { return !speeds.Untried(features, p) })
	if known < 0 || e.Declared != 0 {
		return
	}
	base := e.paces[known]
	for i, pace := range e.paces {
		there := speeds.Transfer(features, scale(e.Mean, base), places[known], places[i], pace/base)
		learnt := float64(max(there, 1)) / float64(max(e.Mean, 1))
		if e.job.ID%exploreEvery == 0 && speeds.Untried(features, places[i]) {
			e.paces[i] *= explorePace
		} else if learnt > pace*minPaceDifference || learnt < pace/minPaceDifference {
			e.paces[i] = learnt
		}
	}
}
