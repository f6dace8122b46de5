package consolidation

import "time"

// The margins, in standard deviations, that a host keeps between its mean demand and its capacity. Moved tasks can be
// moved again within seconds of an overload, so they are packed closely. The gaps between the margins keep tasks from
// going back and forth.
const (
	// PlaceMargin is for new tasks, which may not be able to move.
	PlaceMargin = 2.3
	// packMargin is for the target of a move.
	packMargin = 1.05
	// marginPerTask is added for each task of a host that is to be emptied: the more moves that takes, the surer it must
	// be that the host will not be needed again soon.
	marginPerTask = 0.06
	// A host whose margin is under reliefMargin is overloaded. It loses, if possible, a task that brings it back to
	// relievedMargin.
	reliefMargin   = 0.3
	relievedMargin = 0.7
)

// The ranking of a task's targets.
const (
	// outlastWeight is the share of a target's idle watts that counts while the task would be the last one there. It is
	// less than all, since other tasks may arrive meanwhile.
	outlastWeight = 0.3
	// spareWeight counts a target's spare capacity against it, so that of equal hosts the fullest wins.
	spareWeight = 0.1
	// asleepFactor counts against a target that must be woken first.
	asleepFactor = 1.5
)

// The choice of what to move.
const (
	// excessWeight counts against a move the work that it takes off an overloaded host beyond what is needed.
	excessWeight = 0.1
	// secondWork counts each second of such a move against it, since the overload lasts until the move ends.
	secondWork Work = 15
	// moveWork is added to a host's work for each of its tasks, so that hosts that take few moves are emptied first.
	moveWork Work = 600
	// minPayback is how many times over a task's remaining time must recover the cost of its move. Predictions are
	// medians, so at 1 half of all marginal moves would lose.
	minPayback = 3
	// maxFailures is how many hosts in a row may turn out not to be worth emptying before a round gives up. The most
	// wasteful are tried first, so the rest are unlikely to be.
	maxFailures = 16
)

// The estimate of a task's demand.
const (
	// The time constants of the moving averages. The mean follows a change of phase soon, and the variance remembers
	// earlier bursts.
	levelMemory    = 45 * time.Minute
	varianceMemory = 6 * time.Hour
	// A new task is taken to vary by priorShare of its size, with the weight of having been watched for priorWeight.
	priorShare  = 0.1
	priorWeight = 10 * time.Minute
	// minShare is the part of its size by which even the steadiest task is taken to vary.
	minShare = 0.01

	// Use counts as daily if it varies by more than minDailySwing of its mean, and its correlation with the day before
	// exceeds minDailyCorrelation. That takes two days of hourly means, and a third makes it surer.
	minDailySwing       = 0.2
	minDailyCorrelation = 0.6
	hoursPerDay         = 24
	hoursKept           = 3 * hoursPerDay
)
