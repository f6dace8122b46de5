package power

import (
	"time"

	"github.com/heporcloud/hepor/controller/orchestrator/workqueue"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// env is what all parts of a Manager share: their inputs, and the effects that they have asked for.
type env struct {
	state  *state.State
	queue  *workqueue.Queue
	policy Policy
	// began is the start of the leader's term.
	began      state.Time
	view       viewFreshness
	lastIntent protocol.IntentID

	switches []Switch
	resyncs  []*Host
}

func (e *env) now() state.Time { return e.queue.Now() }

func (e *env) send(request Switch) { e.switches = append(e.switches, request) }

// resync has a host's agent sent its desired state again.
func (e *env) resync(h *Host) { e.resyncs = append(e.resyncs, h) }

// challenge makes a host's earlier reports stop counting, until its agent has answered again.
func (e *env) challenge(h *Host) {
	h.agent.newChallenge(e.now())
	e.resync(h)
}

func (e *env) nextIntent() protocol.IntentID {
	e.lastIntent = max(e.lastIntent, e.state.LastIntent) + 1
	return e.lastIntent
}

// retryPause returns the time between the tries of a request to a BMC.
func (e *env) retryPause() time.Duration {
	return e.state.Settings.BootGrace.Std() / retriesPerBootGrace
}

// fixedTimeout reports whether a plain idle timeout replaces the minimum times, the break-even time and the spares.
func (e *env) fixedTimeout() bool {
	return e.policy.SleepAfter != nil || e.state.Settings.SleepAfter > 0
}

// watchedSince returns since when this leader has been able to follow a host's change of power. Deadlines run from
// then, because an election or a lost bus is no fault of the host.
func (e *env) watchedSince(h *Host) state.Time { return max(h.Since.Time, e.view.since) }

// bootDeadline returns when the agent of a booting host must have reported.
func (e *env) bootDeadline(h *Host) state.Time {
	return e.watchedSince(h).Add(2*h.Model().Boot.Time.Std() + e.state.Settings.BootGrace.Std())
}

// earliestWake returns the end of a host's minimum time off.
func (e *env) earliestWake(h *Host) state.Time {
	if e.fixedTimeout() {
		return h.Since.Time
	}
	return h.Since.Time.Add(e.state.Settings.MinOff.Std())
}

// inKeepAwakeHours reports whether the cluster's or the host's keep-awake hours contain the present.
func (e *env) inKeepAwakeHours(h *Host) bool {
	cluster, own := e.state.Settings.KeepAwake, h.Config.KeepAwake
	return len(cluster) > 0 && cluster.Contains(e.queue.Wall()) || len(own) > 0 && own.Contains(e.queue.Wall())
}

// requeueForKeepAwakeHours sets a host's timer for when inKeepAwakeHours may change.
func (e *env) requeueForKeepAwakeHours(h *Host) {
	if len(e.state.Settings.KeepAwake) > 0 || len(h.Config.KeepAwake) > 0 {
		h.RequeueNextMinute()
	}
}

// recount keeps a total over hosts in step with whether one of them is to be counted.
func recount(total *int, counted *bool, is bool) {
	if is && !*counted {
		*total++
	} else if !is && *counted {
		*total--
	}
	*counted = is
}
