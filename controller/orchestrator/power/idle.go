package power

import (
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// idlePolicy decides when a host that is on and has no work should sleep. The sleeper then sees to it that the sleep is
// safe.
type idlePolicy struct {
	*env
	sleeper *sleeper
	spares  *spares
}

// idleState is the idle policy's record of one host.
type idleState struct {
	// staysOn says what last kept the idle host from sleeping.
	staysOn       string
	reservedUntil state.Time
	releasedUntil state.Time
}

// StaysOn says what kept the host from sleeping when it was last idle and decided about, or returns "".
func (h *Host) StaysOn() string { return h.idle.staysOn }

// Reserve keeps the host on until a time, for tasks that are to migrate to it.
func (h *Host) Reserve(until state.Time) { h.idle.reservedUntil = until }

// ReservedUntil returns the time of the last Reserve.
func (h *Host) ReservedUntil() state.Time { return h.idle.reservedUntil }

// Release says that a forecast has found the host unneeded for a whole Settings.ScaleWindow. If the host becomes idle
// before until, that window counts towards its break-even time.
func (h *Host) Release(until state.Time) { h.idle.releasedUntil = until }

// decide begins the sleep of a host that is on, if it should sleep. In advise mode it only records whether it would.
func (p *idlePolicy) decide(h *Host, hosts []*Host) {
	h.idle.staysOn = ""
	if h.demand.Busy(h) {
		return
	}
	advising := p.state.Settings.Mode == protocol.Advise && !h.orderedOff()
	cause, stays := p.evaluate(h, advising, hosts)
	if stays {
		h.idle.staysOn = cause
	}
	if stays && h.Test.Stage == protocol.TestSleep && p.view.fresh {
		// The test fails only when the agent and the BMC have both been heard.
		readAt := p.bmcReadAt(h)
		h.RequeueAt(readAt)
		if h.agent.silent() || h.Live() && p.now() >= readAt {
			h.Propose(&state.FailTest{Host: h.Name, Cause: cause})
			return
		}
	}
	switch {
	case h.AdvisedOff && !advising:
		h.Propose(&state.Advise{Host: h.Name, Cause: "advise mode has ended for it"})
	case advising && h.AdvisedOff == stays && (!stays || h.Live() && p.view.fresh):
		h.Propose(&state.Advise{Host: h.Name, Off: !stays, Cause: cause})
	case advising || stays:
	case p.sleeper.tests.mustWait(h):
		h.idle.staysOn = "its wake test waits its turn"
		h.RequeueAfter(wakeTestPoll)
	default:
		p.sleeper.begin(h, cause)
	}
}

// bmcReadAt returns from when the BMC's reading of a host that is on is final, or state.Never without a reading. After
// a boot, a reading other than on may only be lagging behind.
func (p *idlePolicy) bmcReadAt(h *Host) state.Time {
	switch {
	case !h.hasBMC() || h.bmc.power == protocol.PowerOn || h.bmc.failure != "":
		return p.now()
	case h.bmc.power == protocol.PowerUnknown:
		return state.Never
	}
	return h.Since.Time.Add(p.state.Settings.SilentAfter.Std())
}

// evaluate returns why an idle host stays on, or why it sleeps, and sets its timer for when that may change. Advice
// leaves aside whether sleep has been enabled and tested, since it is there to show whether that is worth doing.
func (p *idlePolicy) evaluate(h *Host, advising bool, hosts []*Host) (cause string, stays bool) {
	switch must := p.state.MustStayOn(h.Host, h.Test.Stage == protocol.TestSleep); {
	case must != "" && (!advising || p.state.Cluster.RunsController(h.Host)):
		return must, true
	case p.state.Freeze != nil:
		return "power is frozen", true
	case !p.view.fresh:
		return "the leader has not yet heard from every host", true
	case !h.Live():
		return "its agent has not answered", true
	}
	switch blocker := sleepBlocker(h); {
	case blocker != "" && (!advising || h.agent.inUse()):
		return blocker, true
	case p.now() < h.sleep.retryAt:
		h.RequeueAt(h.sleep.retryAt)
		return h.sleep.refusal, true
	case h.Test.Stage == protocol.TestSleep:
		return "a wake test", false
	case h.Hold != nil:
		return "it is held: " + h.Hold.Cause, !h.heldOff()
	}
	p.requeueForKeepAwakeHours(h)
	switch unready := h.Conditions().Unready; {
	case p.inKeepAwakeHours(h):
		return "it is within its keep-awake hours", true
	case len(unready) > 0: // asleep it would look healthy, and be woken in vain for every job
		return "it is not ready: " + unready[0], true
	case p.now() < h.idle.reservedUntil:
		h.RequeueAt(h.idle.reservedUntil)
		return "tasks are to move there", true
	}
	p.sleeper.requeueForNeed(h)
	if p.sleeper.needed(h) {
		return "a waiting job will need it", true
	}
	return p.evaluateIdleTime(h, hosts)
}

// evaluateIdleTime applies the waits and limits that make a sleep worth its boot. Sleeping once the idle energy equals
// that of a shutdown and a boot never costs more than twice what knowing the future would.
func (p *idlePolicy) evaluateIdleTime(h *Host, hosts []*Host) (cause string, stays bool) {
	settings := &p.state.Settings
	idleSince := max(h.IdleSince, h.demand.IdleSince(h), h.agent.inUseUntil)
	wait, notBefore := settings.SleepAfter.Std(), idleSince
	switch {
	case p.policy.SleepAfter != nil:
		wait = p.policy.SleepAfter(h.Host, p.queue.Wall())
	case wait == 0:
		wait, notBefore = p.breakEven(h), h.Since.Time.Add(settings.MinOn.Std())
		if until := p.bootLimitUntil(h); p.now() < until {
			h.RequeueAt(until)
			return "it has reached its limit of boots for a day", true
		}
	}
	if wait < 0 || wait >= state.NeverPays {
		return "sleeping would not pay", true
	}
	switch sleepAt := max(idleSince.Add(wait), notBefore); {
	case p.now() < sleepAt:
		h.RequeueAt(sleepAt)
		return "not idle for long enough", true
	case p.spares.includes(h, hosts):
		h.RequeueAt(p.spares.at)
		return "it is a spare", true
	}
	return "it has been idle for " + protocol.Duration(p.now().Sub(idleSince)).About(), false
}

// bootLimitUntil returns from when a host may boot again within Settings.BootsPerDay.
func (p *idlePolicy) bootLimitUntil(h *Host) state.Time {
	if oldest := len(h.Wakes) - p.state.Settings.BootsPerDay; oldest >= 0 {
		return h.Wakes[oldest].Add(24 * time.Hour)
	}
	return p.now()
}

// breakEven returns how long a host must idle before it sleeps.
func (p *idlePolicy) breakEven(h *Host) time.Duration {
	wait := state.BreakEven(h.Model())
	if h.idle.releasedUntil > h.IdleSince && wait < state.NeverPays {
		return max(wait-p.state.Settings.ScaleWindow.Std(), 0)
	}
	return wait
}
