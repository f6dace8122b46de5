package shim

import (
	"os"
	"strconv"
)

// ShrunkOOMScore is the oom_score_adj of a task that has less reserved than it asked for.
const ShrunkOOMScore = 1000

// deprioritise gives a shrunk task's cgroup a low CPU weight, and makes the children started before restore is called
// the OOM killer's first choice. They inherit the score, so they have it from their start.
//
// Failures are ignored, because the leader still stops a task that outgrows its host, a heartbeat later.
func deprioritise(plan Plan) (restore func()) {
	const file = "/proc/self/oom_score_adj"
	// A container gets both from Docker, and its monitor must outlive it to tell of a kill.
	if plan.Task.Shrunk == 0 || plan.Places.Container != nil {
		return func() {}
	}
	_ = plan.Places.Group.LowerWeight(plan.Task.Shrunk)
	before, err := os.ReadFile(file)
	if err != nil || os.WriteFile(file, []byte(strconv.Itoa(ShrunkOOMScore)), 0) != nil {
		return func() {}
	}
	return func() { _ = os.WriteFile(file, before, 0) }
}
