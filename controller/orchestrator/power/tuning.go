package power

import "time"

// The sleep protocol and wakes.
const (
	// maxTries is how often one request goes to a BMC before the host counts as faulty. BMCs drop a request now and then.
	maxTries = 3
	// retriesPerBootGrace spaces those tries, so that all of them fit well within Settings.BootGrace.
	retriesPerBootGrace = 8
	// requestWindow is how long after a proof of leadership a shutdown may still be sent. Later, another controller may
	// lead and have given the host work.
	requestWindow = 10 * time.Second
	// quarantine is how long a host gets no work after a shutdown request that may still be on its way to the BMC: one of
	// an earlier leader, or one that had no visible effect. It is several times requestWindow.
	quarantine = 60 * time.Second
	// wakeTestPoll is how often a wake test that waits for another one checks again.
	wakeTestPoll = 2 * time.Second
)

// Lost hosts. At least minCommonCause hosts, and more than one in commonCauseShare, are too many to have failed or been
// switched separately, so their network or their power supply is suspected.
const (
	minCommonCause   = 3
	commonCauseShare = 5
	// leaseMargin covers a deposed leader that goes on renewing leases for a moment, and the time that a kill takes.
	leaseMargin = 15 * time.Second
)

const (
	// sparePeriod is how often the number of spares is recomputed, and how far ahead it looks for arrivals.
	sparePeriod = 5 * time.Minute
	// capSlack is the fraction by which a host's cap may lag below its share before it is raised, which saves requests to
	// slow BMCs. A cap is lowered at once.
	capSlack = 0.03
	// smoothing is the divisor of the moving average of boot and shutdown times, so that one slow boot counts for a third.
	smoothing = 3
)
