package runtime

import "time"

// Constants that Add uses also decide what a cluster in format 1 stores: see predictors.Models.Train.

// The bounds of a History, which keep a prediction quick and a checkpoint small. Its fitted weights are in weights.go.
const (
	maxUsers    = 1024
	runsPerUser = 64
	// runsPerShape keeps a burst of identical jobs from pushing out all that is known of a user's others.
	runsPerShape = 24
	maxClasses   = 128
	runsPerClass = 16
	// runsPerPeer keeps one busy user from filling a class.
	runsPerPeer = 2
	// maxRuntime keeps sums of a few predictions far from overflow.
	maxRuntime = 20 * 365 * 24 * time.Hour
)

// Predictions.
const (
	// defaultRuntime is predicted where there is neither history nor a requested time.
	defaultRuntime = 10 * time.Minute
	// parts is how many equally likely runtimes represent a distribution. Real ones have several peaks (a crash at the
	// start, the usual length, the time limit), which a mean and a deviation would blur.
	parts = 16
	// timedOut is the share of its request from which a run is taken to have hit its limit.
	timedOut = 0.95
)

// The bounds of a Speeds.
const (
	maxKinds      = 2048
	placesPerKind = 32
	// maxMeanRuns is how many runs a mean rests on, at most. From then on it is a moving average, and follows changes.
	maxMeanRuns = 64
)

// The priors of Speeds.Transfer, in natural logarithms.
const (
	// placeSpread is how far the true ratio between two places differs from that of their clocks.
	placeSpread = 0.3
	// runSpread is how much runs of one kind differ. It counts as one run in each place.
	runSpread = 0.3
	// burstShare is the part of that variance which no number of runs averages out, because similar runs come in bursts
	// and a burst lands in one place.
	burstShare = 0.25
	// changeOdds and changeSpread describe a kind whose work changed between its runs in the two places.
	changeOdds   = 0.25
	changeSpread = 2.0
)
