package migration

import "time"

// When rounds run.
const (
	// roundPeriod is the time between rounds when nothing asks for one. It is about that of the samples of load.
	roundPeriod = 5 * time.Minute
	// roundGap is the least time between rounds, however many thresholds are crossed.
	roundGap = 5 * time.Second
	// postponement is how long a round waits when other decisions are on their way to the state.
	postponement = time.Second
)

// A round's work grows with the square of its hosts. So a fleet of more than maxWholeFleet hosts has each round in
// sectors of about sectorSize hosts, sectorGap apart, which lets placements happen in between. Tasks move only within
// their sector, and those that are left after sectorSearches searches for a target wait for the next round.
const (
	maxWholeFleet  = 1000
	sectorSize     = 400
	sectorSearches = 200
	sectorGap      = 100 * time.Millisecond
)

// What a round may move, and where to.
const (
	// maxAsleepTargets is how many sleeping hosts a round considers, the most efficient first.
	maxAsleepTargets = 16
	// maintenanceLead is how long before its maintenance a host takes no more migrations, which would soon be undone.
	maintenanceLead = 24 * time.Hour
	// failureBackoff is the least pause of a task whose move failed. It doubles with each failure, up to
	// maxBackoffDoublings times, which is about a day and a half.
	failureBackoff      = 30 * time.Second
	maxBackoffDoublings = 12
	// busyShare is the part of its cores from which a task counts as bound by CPU, so that a slower clock slows it.
	busyShare = 0.9
	// reservedRounds is for how many of the closest rounds a host that was woken as a target stays on after its boot.
	reservedRounds = 4
)
