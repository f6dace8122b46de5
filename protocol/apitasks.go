package protocol

import (
	"slices"
	"time"
)

// LiveTasks are those of a job that have not ended, by their indexes in its array.
type LiveTasks struct {
	Pending Array         `json:"pending"`
	Running []RunningTask `json:"running"`
}

// RunningTask is one that has been given a host.
type RunningTask struct {
	Task   int       `json:"task"`
	Index  int       `json:"index"`
	Host   HostName  `json:"host"`
	Placed time.Time `json:"placed"`
}

// Only returns the indexes of those among a job's first count tasks that keep accepts, with the same limit.
func (a Array) Only(count int, keep func(task int) bool) Array {
	var some Array
	for task := range count {
		if keep(task) {
			some.indexes, some.limit = append(some.indexes, a.Index(task)), a.limit
		}
	}
	return some
}

// Has reports whether a lists an index.
func (a Array) Has(index int) bool {
	_, found := slices.BinarySearch(a.indexes, index)
	return found
}

// SingleIndex returns the array of one index.
func SingleIndex(index int) Array { return Array{indexes: []int{index}} }
