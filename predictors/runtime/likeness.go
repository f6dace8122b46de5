package runtime

import "math"

const (
	wName = iota
	wTasks
	wTasksApart
	wRequested
	wRequestedApart
	wSame
	wAge
	wSameAge
	wSubmitGap
	wEndGap
	wAfter
	wLength
	wCensored
	wOver
	wScaled
	wScaledShare
	wScaledFull
	wPeer
	wPeerName
	wPeerTasks
	wPeerRequested
	wPeerGap
	wRequest
	wCount
)

var w = [wCount]float32{wName: -2.5, wTasks: -1.5, wTasksApart: -0.3, wRequested: -2, wRequestedApart: -0.3, wSame: 0.5, wAge: -0.6,
	wSameAge: -0.2, wSubmitGap: -0.3, wEndGap: -0.1, wAfter: -0.1, wOver: -3, wScaled: -1, wPeer: -9, wPeerName: -1, wPeerTasks: -0.3, wPeerRequested: -1, wPeerGap: -0.1, wRequest: -10}

// maxOverrun bounds the share of its request that a run is taken to have used.
const maxOverrun = 1.05

// query is the job being predicted.
type query struct {
	shape
	submitted millis
	// after is the runtime of the user's last run.
	after millis
}

func (q *query) ownWeight(run *sample, age, sameShape int) float32 {
	sinceSubmit, sinceEnd := gap(q.submitted, run.Submitted), gap(q.submitted, run.Ended)
	weight := w[wAge]*octaves(float32(age+1)) + w[wSubmitGap]*sinceSubmit + w[wEndGap]*sinceEnd +
		w[wLength]*octaves(float32(run.Runtime)/1000+1) + w[wCensored]*min(sinceSubmit-sinceEnd, 3)
	if q.after > 0 && run.After > 0 {
		weight += w[wAfter] * min(apart(q.after, run.After), 3)
	} else {
		weight += w[wAfter] * 2
	}
	if run.shape == q.shape {
		return weight + w[wSame] + w[wSameAge]*octaves(float32(sameShape+1))
	}
	if run.Name != q.Name {
		weight += w[wName]
	}
	if run.Tasks != q.Tasks || run.Millicores != q.Millicores {
		weight += w[wTasks] + w[wTasksApart]*apart(run.Tasks, q.Tasks)
	}
	if run.Priority != q.Priority {
		weight += w[wTasks]
	}
	if run.Requested != q.Requested {
		weight += w[wRequested] + w[wRequestedApart]*min(apart(run.Requested+1, q.Requested+1), 6)
	}
	return weight
}

func (q *query) unscaledWeight(run *sample) float32 {
	if q.Requested > 0 && run.Requested != q.Requested && run.Runtime > q.Requested {
		return w[wOver]
	}
	return 0
}

func (q *query) scaledWeight(run *sample, share float32) float32 {
	weight := w[wScaled] + w[wScaledShare]*octaves(share)
	if share > 0.95 {
		weight += w[wScaledFull]
	}
	return weight
}

func (q *query) peerWeight(run *sample) float32 {
	weight := w[wPeer] + w[wPeerTasks]*apart(run.Tasks, q.Tasks) + w[wPeerGap]*gap(q.submitted, run.Ended) + q.unscaledWeight(run)
	if run.Name != q.Name {
		weight += w[wPeerName]
	}
	if run.Requested != q.Requested {
		weight += w[wPeerRequested]
	}
	return weight
}

// octaves is the binary logarithm of a positive x, to within 0.09. It reads a float's exponent.
func octaves(x float32) float32 { return float32(int32(math.Float32bits(x)))/(1<<23) - 127 }

// apart returns how many doublings lie between two positive values.
func apart[T int32 | millis](a, b T) float32 {
	return octaves(float32(max(a, b))) - octaves(float32(min(a, b)))
}

// gap returns the time between two moments, in doublings of ten seconds.
func gap(a, b millis) float32 { return octaves(1 + float32(max(a-b, b-a))*1e-4) }
