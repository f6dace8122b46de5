package feasibility

import "time"

const (
	// MaxHorizon is how long before maintenance a job without a time limit may start, however long it is predicted to
	// run. Without a bound, one long prediction would keep a job waiting for weeks.
	MaxHorizon = 24 * time.Hour
	// replacementBoot is the time that is allowed for waking a host for a replica's replacement. It covers slow firmware.
	replacementBoot = 15 * time.Minute
	// spareGroups keeps the cache from being dropped again and again while the queue is short.
	spareGroups = 1024
)
