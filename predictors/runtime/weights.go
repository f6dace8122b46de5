package runtime

import "math"

// The terms of a vote's weight.
const (
	byAge = iota
	bySubmitGap
	byAfter
	byPause
	byNoContext
	bySameShape
	bySameShapeAge
	byOtherName
	bySizeApart
	byRequestApart
	byLength
	byTimedOut
	byScaled
	byScaledShare
	byScaledTimedOut
	byPeer
	byPeerOtherName
	byPeerLength
	byRequest
	terms
)

// weights holds how many times each unit of a term doubles a vote's weight. They are the same for every cluster. Only
// TestFitWeights, which fits them to logs, writes to them.
var weights = [terms]float32{
	byAge:            -0.36, // each doubling of the number of the user's runs since
	bySubmitGap:      -0.15, // each doubling of the time between the two submissions
	byAfter:          -0.57, // each doubling between the runtimes of the runs that they followed
	byPause:          -0.21, // each doubling between the pauses before them
	byNoContext:      -1.84, // either was the user's first
	bySameShape:      1.66,  // the same name, size, request and priority
	bySameShapeAge:   -0.23, // each doubling of the number of such runs since
	byOtherName:      -0.87, // another name or priority
	bySizeApart:      -1.13, // each doubling between the sizes
	byRequestApart:   -0.76, // each doubling between the requests
	byLength:         0.13,  // each doubling of the run's length
	byTimedOut:       -6.69, // the run hit a limit that the job does not have
	byScaled:         1.09,  // the run's share of its request, applied to the job's
	byScaledShare:    0.49,  // each doubling of that share
	byScaledTimedOut: 1.01,  // that share is nearly all
	byPeer:           -5.99, // another user's run with a similar request
	byPeerOtherName:  -2.64, // its name differs
	byPeerLength:     0.08,  // each doubling of its length
	byRequest:        -6.56, // the request itself
}

// query is the job being predicted. Its methods return parts of the binary logarithm of a run's weight.
type query struct {
	shape
	context
	submitted millis
}

// admits reports whether a run's own runtime is a candidate. One above the request is, only if it had the same request.
func (q *query) admits(run *sample) bool {
	return q.Requested == 0 || run.Runtime <= q.Requested || run.Requested == q.Requested
}

func (q *query) recency(run *sample, age int) float32 {
	return weights[byAge]*octaves(float32(age+1)) + weights[bySubmitGap]*logTime(q.submitted-run.Submitted)
}

// sameContext favours runs that followed what this job follows, such as a crash and then a quick retry.
func (q *query) sameContext(run *sample) float32 {
	if q.After <= 0 || run.After <= 0 {
		return weights[byNoContext]
	}
	pause := logTime(q.Pause) - logTime(run.Pause)
	return weights[byAfter]*capped(logDistance(q.After, run.After), 3) + weights[byPause]*capped(abs(pause), 6)
}

func (q *query) difference(run *sample) float32 {
	size := logDistance(run.Tasks, q.Tasks) + logDistance(max(run.Millicores, 1), max(q.Millicores, 1))
	weight := weights[bySizeApart]*capped(size, 4) +
		weights[byRequestApart]*capped(logDistance(run.Requested+1, q.Requested+1), 6)
	if run.Name != q.Name || run.Priority != q.Priority { // a priority, like a name, marks a type of work
		weight += weights[byOtherName]
	}
	return weight
}

// length corrects a bias of any history: of the jobs submitted lately, only the short ones have ended.
func (q *query) length(run *sample) float32 {
	weight := weights[byLength] * logTime(run.Runtime)
	if run.Requested > 0 && run.Requested != q.Requested && float32(run.Runtime) > timedOut*float32(run.Requested) {
		weight += weights[byTimedOut]
	}
	return weight
}

// scaled is the weight of a vote for a run's share of its own request, applied to the job's request.
func scaled(share float32) float32 {
	weight := weights[byScaled] + weights[byScaledShare]*octaves(share)
	if share > timedOut {
		weight += weights[byScaledTimedOut]
	}
	return weight
}

// peer is the weight of another user's run.
func (q *query) peer(run *sample) float32 {
	weight := weights[byPeer] + weights[byPeerLength]*logTime(run.Runtime)
	if run.Name != q.Name {
		weight += weights[byPeerOtherName]
	}
	return weight
}

// octaves is the binary logarithm of a positive x, to within 0.09. It reads a float's exponent.
func octaves(x float32) float32 { return float32(int32(math.Float32bits(x)))/(1<<23) - 127 }

// logDistance returns how many doublings lie between two positive values.
func logDistance[T ~int32 | ~int64](a, b T) float32 {
	return abs(octaves(float32(a)) - octaves(float32(b)))
}

// logTime returns the size of a time in doublings of ten seconds.
func logTime(time millis) float32 { return octaves(1 + abs(float32(time))*1e-4) }

func abs(x float32) float32 { return math.Float32frombits(math.Float32bits(x) &^ (1 << 31)) }

// capped is min for values that are not negative, without its care for NaN.
func capped(x, limit float32) float32 {
	return math.Float32frombits(min(math.Float32bits(x), math.Float32bits(limit)))
}
