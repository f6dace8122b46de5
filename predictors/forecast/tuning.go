package forecast

// Fitting.
const (
	// minHistory is the fewest steps that are fitted. Until then the naive forecasts are blended.
	minHistory = 16
	// maxWindow bounds memory and the time of a fit. It is two weeks of minutes.
	maxWindow = 20160
	// lags is how many of the latest changes are terms of the regression.
	lags = 6
	// A seasonal profile of the regression looks back over this many days or weeks.
	profileDays, profileWeeks = 14, 5
)

// Blending.
const (
	// A member's error is averaged over about errorWindow steps. The blend's is also averaged over shortErrorWindow, to
	// notice a change.
	errorWindow      = 200
	shortErrorWindow = 12
	// sharpness is the power of its inverse error that a member weighs: 10% more error gives a third of the weight.
	sharpness = 12
	// driftRatio is how many times its usual error the blend must lately have made for an early fit.
	driftRatio = 2
	// The upper bound is this quantile of the latest keptResiduals errors, which leaves twenty of them above it.
	upperQuantile = 0.95
	keptResiduals = 400
)
