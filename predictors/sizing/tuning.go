package sizing

import "github.com/heporcloud/hepor/protocol"

// Constants that Add uses also decide what a cluster in format 1 stores: see predictors.Models.Train.

// recentRuns is how many of the latest similar runs an estimate of CPU or memory rests on.
const recentRuns = 16

// Sizing CPU.
const (
	// leadingWeight is Eq. 4 for two runs, and imputedWeight the same where the leading one lacks the task.
	leadingWeight = 2.0 / 3
	imputedWeight = 1.0 / 2
	// peakMargin is the margin over a task's highest recent rate. The paper's estimate alone leaves too many tasks short.
	peakMargin = 1.15
)

// The bounds of Peaks.
const (
	maxUsers    = 1024
	runsPerUser = 128
	// maxBytes keeps a peak times a margin far from overflow.
	maxBytes = 1024 * protocol.TiB
)

// margins are those that may be chosen for memory, in hundredths of the recent peak.
var margins = [...]protocol.Bytes{110, 115, 120, 130, 150, 175, 200, 250, 300, 400, 600, 1000}

// Choosing a margin. A job's stake is the memory that it would hold at full size, times its runtime.
const (
	// matchLevels are the two kinds of similar run: with the same number of tasks, and with any.
	matchLevels = 2
	// The penalty for running short, its price, starts at startPrice mean stakes. It rises by one step for each job that
	// runs short and falls by one for every shortOneIn jobs, so it settles where one job in shortOneIn does.
	startPrice    = 8
	shortOneIn    = 250
	stepsToDouble = 8
	lowestPrice   = -2 * stepsToDouble * shortOneIn
	highestPrice  = 10 * stepsToDouble * shortOneIn
	// rerunCost is what running short costs besides, in the job's own stakes: a lost run, and another at full size.
	rerunCost = 2
	// priorJobs is the weight of priorRisk against the jobs that were counted.
	priorJobs = 30
	// halveAfterJobs is the count at which the tallies are halved, so that old jobs lose weight.
	halveAfterJobs = 4096
)
