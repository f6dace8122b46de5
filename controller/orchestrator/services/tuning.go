package services

import "time"

const (
	// updateBatchDivisor lets an update replace a quarter of a service at once, after its first replica has proved itself.
	updateBatchDivisor = 4
	// releaseMargin is how long after its drain time a retired replica is expected to have ended.
	releaseMargin = time.Minute
	// maxGapRatio is how many times as long as a service's recorded load the gap since then may be. After a longer one
	// the forecast starts afresh.
	maxGapRatio = 4
	// maxLoad keeps a wild metric within the integers of the state.
	maxLoad = 1e15
)
