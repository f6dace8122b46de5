package scheduler

import "time"

// The order of the queue.
const (
	// maxOvertaking is how much later a short job may be submitted and still pass a long one. Short jobs first lowers
	// the mean wait, and the bound keeps long ones from starving.
	maxOvertaking = 12 * time.Hour
	// usageLookahead counts what a user holds as if they had held it this much longer, so that a start affects fair share
	// at once.
	usageLookahead = time.Minute
	// cautiousAfter is how long the head of the queue waits before the jobs that pass it must be almost certain to end in
	// time. Until then a few overruns cost less than the idle room would.
	cautiousAfter = time.Hour
	// starvingAfter is how long a watt budget may hold a job back before smaller ones may no longer pass it there.
	starvingAfter = 10 * time.Minute
)

// How long a job may be held back for a cheaper host.
const (
	// baseDelay is always allowed. It leaves time for an efficient host to boot.
	baseDelay = 9 * time.Minute
	// A job may wait for as long again as it will run, but for no more than delayPerBacklog times the backlog. So long
	// delays occur only on clusters whose users wait anyway.
	delayPerBacklog = 15
	// backlogMemory is the time over which the backlog is averaged. It spans more than the weekly cycle of load.
	backlogMemory = 14 * 24 * time.Hour
	// scarcityJobs is how many jobs at the front of the queue count as demand when capacity is priced. A long queue must
	// not make a round slower.
	scarcityJobs = 50
)

// Bounds on a round. They are counts, so that a replay does the same on any machine.
const (
	// maxStarted is how many placements a round makes, which bounds the size of a batch in the log.
	maxStarted = 1000
	// maxDeferred is how many jobs, or parts of arrays, may claim a later start. Each is planned again in every round.
	maxDeferred = 200
	// maxRetried is how many jobs in a row may be searched for again without starting, before the rest keep their plans.
	// If nothing has come free for those, it is unlikely to have for the ones behind them.
	maxRetried = 2
	// maxFailedSearches is how many searches of a large fleet may fail in a round, for each allowance of its effort.
	maxFailedSearches = 200
	// searchEffort is the fixed cost of a search, in hosts looked at.
	searchEffort = 16
	// sweepPause is the time between the rounds of a sweep, in which the engine can do other work.
	sweepPause = 10 * time.Millisecond
	// nearStarts is how many starts are tried one by one while bookings make room rise and fall.
	nearStarts = 32
)

// The throttle of a large fleet.
const (
	// maxAwaiting replaces maxDeferred while more boots may begin, so that a burst of jobs wakes all the hosts it needs.
	maxAwaiting = 1000
	// If a round leaves more than fewAwaiting jobs waiting for boots, the next waits pausePerJob for each, up to maxPause.
	// That keeps planning them again to a small share of the leader's time.
	fewAwaiting = 16
	pausePerJob = 20 * time.Millisecond
	maxPause    = 3 * time.Second
)

// The shortlist of a large fleet. TestAShortlistIsAlmostAsGoodAsAllHosts bounds what these cost in ERP.
const (
	// smallFleet is the most hosts that are all scored for every job. Up to there, that is cheap enough.
	smallFleet = 256
	// maxMisses is how many hosts without room end the search of one bucket, and maxBuckets how many buckets of one model
	// and stage may offer a host for a single task.
	maxMisses  = 6
	maxBuckets = 6
	// minHostsPerStage is how many hosts of each model and stage a wide shortlist holds, so that there is a choice.
	minHostsPerStage = 2
	// deprioritisedScore is worse than any real score, which is a logarithm.
	deprioritisedScore = 1000
)

// Batches of jobs with classes.
const (
	// batchJobs is how far down the queue a batch reaches, batchTasks how many tasks of one class it offers a host, and
	// maxItems how many choices the knapsack gets for each class. Together they bound the knapsack's cost.
	batchJobs  = 64
	batchTasks = 512
	maxItems   = 16
	// These adjust an item's value enough to choose among ways to fill a host, and too little to leave room unused.
	complementBonus = 0.02
	mixWeight       = 0.2
)

// A replica that has failed waits firstBackoff, and twice as long after each further failure in a row, up to
// maxBackoff. So one crash costs little, and a broken service does not flood the log.
const (
	firstBackoff = time.Second
	maxBackoff   = 5 * time.Minute
)
