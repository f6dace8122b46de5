package power

import (
	"cmp"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

const causeWithdrawn = "its agent withdrew its word that the host is empty"

// sleeper runs the sleep protocol, whose purpose is that no host is switched off under anybody's work. Each phase is
// committed to the host's state.Intent before anything is done in it, so that a new leader can carry on.
//
//  1. Asking. begin commits the intent. The host's scheduler is asked to drain it, and its agent to confirm, naming the
//     intent, that the host is empty and will accept no work. The sleep is cancelled if work arrives, the host is in
//     use, the drain is refused, or either answer takes longer than Settings.SilentAfter. No later phase is cancelled.
//  2. ShuttingDown. proceed commits this phase when the host is Drained, the agent's confirmation stands and the view
//     is fresh. That commit proves leadership, so the request for a graceful shutdown goes out right after it, with a
//     deadline of requestWindow. Where no BMC can shut the host down, the agent halts it.
//  3. Forcing. The power is cut if the shutdown outlasts Settings.ShutdownDeadline and Settings.ForceOff is set, or if
//     the host has halted behind a plain outlet.
//
// The sleep ends when the BMC reads off; its acceptance of a request proves nothing. Without a BMC it ends when the
// host has confirmed and then fallen silent. A sleep that fails leaves the host faulty and drained.
//
// Throughout, these hold:
//   - No request goes out unless the agent's confirmation stands and the view is fresh. A withdrawal is committed, so
//     that no later leader acts on the confirmation.
//   - A BMC cannot tell a deposed leader from the present one. So a new leader never cancels a shutdown that it
//     inherits, and the host gets no work until quarantinedUntil.
//   - Undrain is called only when no request to switch the host off can still take effect.
type sleeper struct {
	*env
	// proposed are the hosts whose Sleep commands are not committed yet.
	proposed []*Host
	tests    wakeTests
}

// sleepState is the sleeper's record of one host.
type sleepState struct {
	// proposed is set while the host is in sleeper.proposed.
	proposed bool
	// inherited is the sleep that an earlier leader began, or zero.
	inherited protocol.IntentID
	// inheritedQuarantine is set if the quarantine after Host.PendingShutdown had not ended under the earlier leader.
	// It then begins again, since engine time may leap at an election.
	inheritedQuarantine bool
	// mayBeDrained is set from the start of a term or a call of Demand.Drain until the call of Demand.Undrain.
	mayBeDrained bool
	// refusal is the scheduler's last refusal to drain the host. No other sleep begins before retryAt.
	refusal string
	retryAt state.Time
}

// inherit takes over what earlier leaders have left of a host's sleeps.
func (s *sleeper) inherit(h *Host) {
	h.sleep.mayBeDrained = true
	h.sleep.inheritedQuarantine = h.PendingShutdown != 0 && s.state.Clock.Time < h.PendingShutdown.Add(quarantine)
	if intent := h.Intent; intent != nil && intent.Phase != state.Waking {
		h.sleep.inherited = intent.ID
		if intent.Phase != state.Asking && !intent.Withdrawn {
			h.agent.confirmed = intent.ID
		}
	}
}

func (s *sleeper) remove(h *Host) {
	s.proposed = without(s.proposed, h)
	s.tests.remove(h)
}

// begin proposes a sleep of a host that is on and idle.
func (s *sleeper) begin(h *Host, cause string) {
	h.sleep.proposed, s.proposed = true, append(s.proposed, h)
	s.tests.record(h)
	h.Propose(&state.Sleep{Host: h.Name, Intent: s.nextIntent(), Cause: cause})
}

func (s *sleeper) committed() {
	for _, h := range s.proposed {
		h.sleep.proposed = false
	}
	s.proposed = s.proposed[:0]
}

// reconcile takes a host's sleep a step further, apart from the step that proceed takes.
func (s *sleeper) reconcile(h *Host) {
	/* rule:inherited-sleep */
	s.tests.record(h) // an earlier leader may have begun the test
	if h.Intent.Phase == state.Asking {
		s.reconcileAsking(h)
		return
	}
	confirmed := /* rule:confirmed */ h.agent.confirmed == h.Intent.ID
	s.sendCommitted(h, confirmed)
	if h.hasBMC() && h.bmc.readsOff() {
		s.learnShutdownTime(h)
		h.Propose(&state.Observe{Host: h.Name, Power: protocol.PowerOff, Cause: "its BMC says so"})
		return
	}
	if confirmed == h.Intent.Withdrawn {
		h.Propose(&state.Withdraw{Host: h.Name, Intent: h.Intent.ID, Undo: confirmed})
		return
	}
	if !h.hasBMC() && confirmed {
		h.RequeueAt(haltedAt(h))
		if s.now() >= haltedAt(h) {
			h.Propose(&state.Observe{
				Host: h.Name, Power: protocol.PowerOff, Inferred: true, Cause: "it confirmed the shutdown and fell silent",
			})
			return
		}
	}
	// The view becomes fresh without waiting for hosts that are stopping, so this one must have been heard of too.
	if s.view.fresh && h.agent.state != protocol.AgentUnheard {
		s.retryShutdown(h)
	}
}

// reconcileAsking cancels a sleep that can no longer go ahead, or whose answers are overdue.
func (s *sleeper) reconcileAsking(h *Host) {
	cause, drain := cmp.Or(s.state.WhyNoSleep(h.Host), sleepBlocker(h)), DrainPending
	if cause == "" {
		drain = s.drain(h)
	}
	if drain == DrainRefused {
		cause = h.sleep.refusal
	}
	if drain == Drained && s.agentConfirms(h) {
		return // proceed takes it from here, after the scheduler has had the chance to ask for the host
	}
	if end := s.began.Add(quarantine); h.sleep.inherited == h.Intent.ID && s.now() < end {
		h.RequeueAt(end)
		return
	}
	if cause != "" {
		cancelSleep(h, cause)
		return
	}
	timeout := h.Intent.Since.Add(s.state.Settings.SilentAfter.Std())
	h.RequeueAt(timeout)
	switch {
	case s.now() < timeout || !s.view.fresh:
	case drain == DrainPending:
		cancelSleep(h, "its scheduler did not drain it in time")
	default:
		cancelSleep(h, "its agent did not confirm that it is empty")
	}
}

// proceed moves a sleep from Asking to ShuttingDown, unless work has come for the host in the meantime.
func (s *sleeper) proceed(h *Host) {
	if h.Intent.Phase != state.Asking {
		return
	}
	s.requeueForNeed(h)
	if s.needed(h) && h.sleep.inherited != h.Intent.ID && !h.orderedOff() {
		cancelSleep(h, "work has arrived")
		return
	}
	if s.state.WhyNoSleep(h.Host) != "" || sleepBlocker(h) != "" {
		return
	}
	drain := s.drain(h)
	if drain == Drained && /* rule:confirmed */ s.agentConfirms(h) {
		advance(h, state.ShuttingDown, s.now())
	}
}

// agentConfirms reports whether the agent's confirmation of the host's sleep is known to stand at this moment.
func (s *sleeper) agentConfirms(h *Host) bool { return h.SleepConfirmed() && s.view.fresh }

// drain asks the host's scheduler to give it up, and remembers a refusal.
func (s *sleeper) drain(h *Host) DrainStatus {
	h.sleep.mayBeDrained = true
	result := h.demand.Drain(h)
	if result.Status == DrainRefused {
		h.sleep.refusal = "its scheduler refused to drain it: " + result.Cause
		h.sleep.retryAt = s.now().Add(s.state.Settings.SilentAfter.Std())
	}
	return result.Status
}

// undrain gives a host back to its scheduler once it is awake or waking, and no shutdown can still reach it. A host
// whose shutdown failed has Host.Drain set, and so waits for an administrator.
func (s *sleeper) undrain(h *Host) {
	if !h.sleep.mayBeDrained {
		return
	}
	awake := h.Power == protocol.PowerOn && h.Intent == nil || h.Power == protocol.PowerBooting
	if awake && h.Drain == "" && s.now() >= s.quarantinedUntil(h) {
		h.sleep.mayBeDrained = false
		h.demand.Undrain(h)
	}
}

// sendCommitted sends the request of a phase that this leader has just committed, if that is still safe.
func (s *sleeper) sendCommitted(h *Host, confirmed bool) {
	proposedAt, committed := h.request.takeCommitted(h.Intent)
	switch {
	case !committed || !h.hasBMC():
	case !confirmed:
		h.request.failure = causeWithdrawn
	case !s.view.fresh: // a withdrawal may have been missed
		h.request.failure = "the leader lost the bus before it could ask"
	case h.Intent.Phase == state.Forcing:
		s.send(Switch{Host: h.Name, Action: ForceOff, Deadline: proposedAt.Add(requestWindow)})
	default:
		s.send(Switch{Host: h.Name, Action: Shutdown, Deadline: proposedAt.Add(requestWindow)})
	}
}

// retryShutdown repeats a request that had no effect, moves on to Forcing, or fails the sleep. Without the agent's
// confirmation, or in a freeze, it only waits for the deadline.
func (s *sleeper) retryShutdown(h *Host) {
	intent := h.Intent
	allowed := h.agent.confirmed == intent.ID && s.state.Freeze == nil
	// An earlier leader may have died between its commit and its request.
	unsent := h.request.failure != "" || h.sleep.inherited == intent.ID && intent.Tries == 1 && h.Live()
	forcing := intent.Phase == state.Forcing
	retry := allowed && intent.Tries < maxTries && (unsent || forcing)
	switch retryAt := intent.Since.Add(s.retryPause()); {
	case !retry && !forcing:
		s.awaitShutdown(h, allowed)
	case s.now() < retryAt:
		h.RequeueAt(retryAt)
	case retry:
		advance(h, intent.Phase, s.now())
	default:
		failSleep(h, "it could not be forced off: "+cmp.Or(h.request.failure, "it does not read as off"))
	}
}

// awaitShutdown gives a graceful shutdown its time, and then cuts the power, if allowed, or fails the sleep.
func (s *sleeper) awaitShutdown(h *Host, allowed bool) {
	if allowed && h.Config.Control.IsOutlet() { // an outlet stays on after its host has halted
		h.RequeueAt(haltedAt(h))
		if s.now() >= haltedAt(h) {
			advance(h, state.Forcing, s.now())
			return
		}
	}
	settings := &s.state.Settings
	switch deadline := s.watchedSince(h).Add(settings.ShutdownDeadline.Std()); {
	case s.now() < deadline:
		h.RequeueAt(deadline)
	case allowed && settings.ForceOff && h.hasBMC() && h.bmc.power != protocol.PowerUnknown:
		advance(h, state.Forcing, s.now())
	case h.Intent.Withdrawn:
		failSleep(h, "it was not shut down: "+causeWithdrawn)
	default:
		failSleep(h, "it did not shut down within "+settings.ShutdownDeadline.String()+": "+
			cmp.Or(h.request.failure, h.bmc.failure, "the request was accepted"))
	}
}

// needed reports whether a waiting job counts on a host too soon for a sleep in between to pay.
func (s *sleeper) needed(h *Host) bool {
	from := h.demand.NeededFrom(h)
	if from == state.Never {
		return false
	}
	if s.now() < s.quarantinedUntil(h) {
		return true // only the quarantine keeps the job off it, and asleep it would be woken again at once
	}
	model := h.Model()
	return from.Sub(s.now()) < state.BreakEven(model)+model.Boot.Time.Std()+model.Shutdown.Time.Std()
}

// requeueForNeed sets a host's timer for when needed may become false without any event.
func (s *sleeper) requeueForNeed(h *Host) {
	if h.demand.NeededFrom(h) != state.Never {
		h.RequeueAt(s.quarantinedUntil(h))
	}
}

// quarantinedUntil returns until when a request to switch a host off may still be on its way, so that the host must
// get no work.
func (e *env) quarantinedUntil(h *Host) (until state.Time) {
	if h.PendingShutdown != 0 {
		until = h.PendingShutdown.Add(quarantine)
	}
	if /* rule:inherited-quiet */ h.sleep.inherited != 0 || h.sleep.inheritedQuarantine {
		until = max(until, e.began.Add(quarantine))
	}
	return until
}

// sleepBlocker says what makes it unsafe to switch a host off at this moment, or returns "".
func sleepBlocker(h *Host) string {
	switch conditions := h.Conditions(); {
	case len(conditions.Blockers) > 0:
		return "it is in use: " + conditions.Blockers[0].String()
	case conditions.OwnerActive:
		return "its owner is working at it"
	case h.hasBMC() && h.bmc.failure != "":
		return "its BMC cannot be read: " + h.bmc.failure
	case h.hasBMC() && h.bmc.power != protocol.PowerOn:
		return "its BMC does not read as on"
	case h.isLastRelay():
		return "Wake-on-LAN needs one awake host on its subnet"
	}
	return ""
}

// haltedAt returns when a host that was told to halt will have been silent for as long as a shutdown takes, or
// state.Never while it is not silent.
func haltedAt(h *Host) state.Time {
	if !h.agent.silent() {
		return state.Never
	}
	return h.agent.since.Add(h.Model().Shutdown.Time.Std())
}

func cancelSleep(h *Host, cause string) {
	h.Propose(&state.CancelSleep{Host: h.Name, Intent: h.Intent.ID, Cause: cause})
}

// failSleep also drains the host, since the shutdown may yet happen.
func failSleep(h *Host, cause string) {
	power := protocol.PowerUnknown
	if h.agent.state == protocol.AgentLive {
		power = protocol.PowerOn
	}
	failIntent(h, power, cause)
	if h.Drain == "" {
		h.Propose(&state.Drain{Host: h.Name, Cause: "it was told to shut down, and may still do so"})
	}
}
