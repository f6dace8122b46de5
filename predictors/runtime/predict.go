package runtime

import (
	"math"
	"math/bits"
	"slices"
	"time"
)

func (j Job) guess() time.Duration {
	if j.Requested > 0 {
		return min(j.Requested, maxRuntime)
	}
	return defaultRuntime
}

// Predict returns the likely runtimes of a job. It does not change h, and does not allocate.
//
// It is a weighted nearest-neighbour estimate. Each stored run votes for its own runtime, with a weight that falls as
// the run gets older and less similar to the job.
func (h *History) Predict(job Job) Prediction {
	var room [maxVotes]vote
	votes, runs := h.collectVotes(job, room[:0])
	if runs == 0 {
		return uninformed(job)
	}
	prediction := summarise(toWeights(votes))
	prediction.Runs, prediction.limit = runs, min(max(job.Requested, 0), maxRuntime)
	return prediction
}

// vote is a runtime in milliseconds and its weight: first as a logarithm, and after toWeights as a plain factor.
type vote struct{ runtime, weight float32 }

const maxVotes = 2*runsPerUser + runsPerClass + 1

// collectVotes appends the votes on a job, and counts the runs behind them.
func (h *History) collectVotes(job Job, votes []vote) (_ []vote, runs int) {
	own := h.users.get(hash(job.User))
	q := query{shape: job.shape(), submitted: toMillis(job.Submitted)}
	q.context = contextAt(own, q.submitted)
	if q.Requested > 0 {
		votes = append(votes, vote{float32(q.Requested), weights[byRequest]})
	}
	sameShape := 0
	for age := range own {
		run := &own[len(own)-1-age]
		weight := q.recency(run, age) + q.sameContext(run)
		if run.shape == q.shape {
			weight += weights[bySameShape] + weights[bySameShapeAge]*octaves(float32(sameShape+1))
			sameShape++
		} else {
			weight += q.difference(run)
		}
		if q.admits(run) {
			votes = append(votes, vote{float32(run.Runtime), weight + q.length(run)})
		}
		// A user who changed the request may have changed the work in proportion.
		if run.Requested != q.Requested && run.Requested > 0 && q.Requested > 0 {
			share := min(float32(run.Runtime)/float32(run.Requested), 1)
			votes = append(votes, vote{max(share*float32(q.Requested), 1), weight + scaled(share)})
		}
	}
	runs = len(own)
	peers := h.classes.get(q.class())
	for i := range peers {
		if run := &peers[i]; run.User != q.User && q.admits(run) {
			votes = append(votes, vote{float32(run.Runtime), q.peer(run)})
			runs++
		}
	}
	return votes, runs
}

// toWeights turns logarithms into weights, drops the votes that are too light to matter, and sorts the rest by runtime.
func toWeights(votes []vote) []vote {
	const negligible = -9 // octaves below the heaviest
	heaviest := votes[0].weight
	for _, v := range votes {
		if v.weight > heaviest {
			heaviest = v.weight
		}
	}
	// Positive floats order as their bits do, and sorting integers needs no call for each comparison.
	var room [maxVotes]uint64
	packed := room[:0]
	for _, v := range votes {
		if below := v.weight - heaviest; below > negligible {
			packed = append(packed, uint64(math.Float32bits(v.runtime))<<32|uint64(math.Float32bits(exp2(below))))
		}
	}
	sortSpread(packed)
	for i, pair := range packed {
		votes[i] = vote{math.Float32frombits(uint32(pair >> 32)), math.Float32frombits(uint32(pair))}
	}
	return votes[:len(packed)]
}

// sortSpread sorts packed votes, by a bucket sort and then an insertion sort. Runtimes spread over their range, so the
// second has little to do, and this mispredicts fewer branches than a comparison sort.
func sortSpread(packed []uint64) {
	const buckets = 128
	least := slices.Min(packed)
	shift := max(bits.Len64(slices.Max(packed)-least)-bits.Len(buckets-1), 0)
	var starts [buckets + 1]uint16
	for _, pair := range packed {
		starts[(pair-least)>>shift+1]++
	}
	for i := range buckets {
		starts[i+1] += starts[i]
	}
	var dealt [maxVotes]uint64
	for _, pair := range packed {
		start := &starts[(pair-least)>>shift]
		dealt[*start] = pair
		*start++
	}
	for i, pair := range dealt[:len(packed)] {
		for ; i > 0 && packed[i-1] > pair; i-- {
			packed[i] = packed[i-1]
		}
		packed[i] = pair
	}
}

// exp2 is 2 to the power of x, to within 7%, which is ample for a weight. It writes x into a float's exponent.
func exp2(x float32) float32 { return math.Float32frombits(uint32((x + 127) * (1 << 23))) }

// bestPoint returns the runtime p with the highest weighted mean of min(p, runtime) / max(p, runtime). That mean is
// convex between neighbouring votes, so p is one of them.
func bestPoint(votes []vote) float64 {
	var below, above, point, best float64
	for _, v := range votes {
		above += float64(v.weight / v.runtime)
	}
	for _, v := range votes {
		p := float64(v.runtime)
		below += float64(v.weight) * p
		above -= float64(v.weight / v.runtime)
		if score := below/p + above*p; score > best {
			point, best = p, score
		}
	}
	return point
}
