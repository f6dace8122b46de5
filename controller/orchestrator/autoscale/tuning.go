package autoscale

import (
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// Measuring and forecasting. A window is two steps, and the forecast is made anew after each. A step is measured in
// ticks.
const (
	ticksPerWindow = 30
	ticksPerStep   = ticksPerWindow / 2
	// horizon is how many steps are forecast, so that a whole window is covered until the first of them ends.
	horizon = 3
	// trendTicks is the length of each of the two periods through which a load must have risen to count as rising.
	trendTicks = ticksPerStep / 2
	// trendGain extrapolates a rise at this multiple of its slope, since the rise of a flash crowd steepens.
	trendGain = 3
	// maxReserve is the multiple of the expected peak at which a forecast's upper bound is cut off. After one jump in a
	// steady load the bound is huge, for as long as that jump is among the few errors that it is computed from.
	maxReserve = 2
	// Until warmUpSteps steps or maxWarmUp have been seen, a forecast is not believed beyond the latest readings. Models
	// that are fitted to less take a single spike for a cycle.
	warmUpSteps = 64
	maxWarmUp   = 23 * time.Hour
	// refitPause is how many steps must have passed since a fit for a surge to cause another, since fits are slow.
	refitPause = 8
)

// Learning the capacity of a replica.
const (
	// minUse is how busy a replica must be for its load to give more than a lower bound of its capacity.
	minUse = 0.1
	// capacityMemory is the weight at which older samples fade, so that an update that changes the capacity is followed.
	// inheritedWeight is that of an earlier leader's figure. Both are in samples of a fully busy replica.
	capacityMemory  = 200
	inheritedWeight = 10
)

// Adding and removing replicas.
const (
	// minEfficiency is the share of the best candidate's efficiency that a host needs, to be used for headroom alone.
	minEfficiency = 0.5
	// minGain is how many times the capacity of the smallest replica a host must have, to replace that replica in a
	// service at its maximum. Less would not be worth the boot.
	minGain = 1.1
	// usualHeat is the thermal score above which heat counts against a host, as in the scheduler. Otherwise each host
	// that is awake would look worse than its sleeping twins.
	usualHeat = 0.5
	// negligible keeps rounding, or a slight bend in a power curve, from preventing the removal of a replica.
	negligible protocol.Watts = 0.5
)

// Swapping replicas to more efficient hosts.
const (
	// maxSwaps bounds the work of a round, as does maxKinds, the kinds of hardware that it tries on either side of a swap.
	maxSwaps = 8
	maxKinds = 8
	// minSaving is the share of the removed replicas' energy that a swap must save. Less is within the error of the
	// power models.
	minSaving = 0.05
)
