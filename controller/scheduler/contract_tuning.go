package scheduler

import "time"

// Drawing up a contract.
const (
	// maxBusyHosts is how many hosts with work a contract's search compares, beyond those that its size needs. It bounds
	// the search on a large fleet.
	maxBusyHosts = 128
	// forecastRamp is about how long it takes jobs that have not been submitted to build up the usual load.
	forecastRamp = 2 * time.Hour
	// forecastHorizon is how far ahead other load is forecast. Each hour of it costs a pass over the hosts.
	forecastHorizon = 72 * time.Hour
	// overrunShare is the end of its window that a job with a predicted duration does not book. The jobs before it are
	// likely to be predicted too, and may overrun.
	overrunShare = 0.1
	// crowdedBacklog is the backlog above which a queue is likely to form before a booking starts. The booking would
	// then keep an efficient host from wider jobs.
	crowdedBacklog = time.Minute
	// minPredictedGain is the share of its cost that a delay must seem to save, if that rests on a prediction. A wrong
	// prediction is likely to lose more than a smaller gain.
	minPredictedGain = 0.1
	// year bounds sums of durations, which could otherwise overflow.
	year = 365 * 24 * time.Hour
)

// Keeping a contract.
const (
	// bookingGrace is how long a job whose slot has come waits for it before it is booked again. It covers a task or a
	// boot that ends a moment late.
	bookingGrace = 15 * time.Second
	// retryShare is the share of its window that a job must have left to wait for another cheap slot. With less, it would
	// risk its window for little gain.
	retryShare = 0.03
	// inspectEvery is how often other hosts are sought for the bookings of one that cannot take them.
	inspectEvery = time.Minute
)

// Reviewing bookings. Each review of a booking costs as much as a new contract, and each move is a command in the log.
const (
	reviewEvery = 5 * time.Minute
	// maxReviewed is how many bookings one review compares again, and maxScanned how many it looks through for them.
	maxReviewed = 16
	maxScanned  = 10_000
	// minReviewedLength is the duration under which a booking is reviewed only if a host would be woken for it.
	minReviewedLength = 5 * time.Minute
	// reviewCooldown keeps a booking from being reviewed in one round after another.
	reviewCooldown = time.Minute
	// minGain is the share of its cost that a booking must save to be moved, so that noise moves none.
	minGain = 0.03
)

// maxBookings returns how many contracts one round draws up or changes. Each looks at every host.
func maxBookings(hosts int) int { return min(max(200_000/max(hosts, 1), 8), 200) }
