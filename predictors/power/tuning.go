package power

// readingsPerLoad is how many readings a Reservoir keeps around each tenth of the load.
const readingsPerLoad = 32

// Removing outliers.
const (
	// The first estimate of a reading's true watts is the median over medianReach neighbours on each side.
	medianReach    = 3
	reweightRounds = 6
	// A reading loses weight beyond huberLimit standard deviations, and is dropped beyond outlierLimit.
	huberLimit   = 1.5
	outlierLimit = 4.5
	// minNoise is the least relative deviation, which keeps a very steady meter from making outliers of a curve's bends.
	minNoise = 0.03
)

// Choosing a form.
const (
	// A curve gets a shape of its own only from minReadings that come within endReach of idle and of full load, and have
	// no gap above maxGap. Other readings only scale the prior.
	minReadings = 10
	endReach    = 0.15
	maxGap      = 0.35
	// folds is that of the cross-validation.
	folds = 10
	// firstBend is the share of the usual penalty on a piecewise curve's first bend. A host leaves its deep sleep states
	// with the first work, so idle often lies well below the line through the other points.
	firstBend = 0.03
)
