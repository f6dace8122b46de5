package class

import "github.com/heporcloud/hepor/protocol"

// Constants that Add uses also decide what a cluster in format 1 stores: see predictors.Models.Train.

// Classifying.
const (
	// maxKinds bounds a History. When it is passed, the half that ran longest ago is forgotten.
	maxKinds = 4096
	// window is how many kinds the medians are taken over. Each counts once, so that no array sets them by itself.
	window = 256
	// mediansEvery is how many runs of kinds already in the window pass before the medians are computed again.
	mediansEvery = 16
	// minRate keeps a job that only loads its program or writes a log from being high among jobs that do even less.
	minRate = 100 * protocol.KiB
	// minInstructions keeps a job whose counters cover only its start, with cold caches, from being classified by them.
	minInstructions = 100_000_000
)

// Learning the slowdown.
const (
	// halveAfterRuns is the count at which a regression's sums are halved, so that old runs lose weight.
	halveAfterRuns = 1024
	// minRuns must be seen before a slope's standard error means anything.
	minRuns = 8
	// maxDeviation bounds how far a run may differ from its baseline. One that differs more most likely had other input.
	maxDeviation = Whole / 2
	// maxSlope bounds the slowdown that is predicted, at three times the runtime.
	maxSlope = 2
)

// gridSide bounds a Knapsack's work: beyond gridSide² partial choices, they are merged on a grid of CPU and memory.
const gridSide = 32
