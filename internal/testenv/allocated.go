package testenv

import "runtime"

// Allocated returns the bytes that the process allocates while work runs. The test must not be parallel.
func Allocated(work func()) int64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return int64(after.TotalAlloc - before.TotalAlloc)
}
