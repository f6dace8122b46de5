package shim

import (
	"os"
	"strconv"
)

// FirstToDie is the oom_score_adj of a task that has less reserved than it asked for.
const FirstToDie = 1000

// giveWay gives a shrunk task's cgroup a low weight, and makes the children that are started before the call of restore
// the kernel's first choice when the host runs out of memory. They inherit the score, so none is ever without it.
//
// Failures are let pass, for the leader still stops a task that outgrows its host, a heartbeat later.
func giveWay(plan Plan) (restore func()) {
	const file = "/proc/self/oom_score_adj"
	// A container gets both from Docker, and its monitor must outlive it to tell of a kill.
	if plan.Task.Shrunk == 0 || plan.Places.Container != nil {
		return func() {}
	}
	_ = plan.Places.Group.Yield(plan.Task.Shrunk)
	before, err := os.ReadFile(file)
	if err != nil || os.WriteFile(file, []byte(strconv.Itoa(FirstToDie)), 0) != nil {
		return func() {}
	}
	return func() { _ = os.WriteFile(file, before, 0) }
}
