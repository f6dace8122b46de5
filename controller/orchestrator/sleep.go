package orchestrator

import (
	"cmp"
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

const (
	// requestWindow is how long after a proof of leadership a shutdown may still be sent (rule 2).
	requestWindow = 10 * time.Second
	// inheritedQuiet is how long a new leader keeps work off a host that its predecessor was putting to sleep, in case
	// that one's request is still on its way.
	inheritedQuiet = 60 * time.Second

	withdrawn = "its agent withdrew its word that the host is empty"
)

// quietUntil returns until when a request to switch a host off may still be on its way, so that it must get no work.
func (o *Orchestrator) quietUntil(h *Host) (until state.Time) {
	if h.PendingShutdown != 0 {
		until = h.PendingShutdown.Add(inheritedQuiet)
	}
	if /* rule:inherited-quiet */ h.inherited != 0 || h.unheeded {
		until = max(until, o.began.Add(inheritedQuiet))
	}
	return until
}

// pursueSleep sees a sleep through its phases (rule 2).
func (o *Orchestrator) pursueSleep(h *Host) {
	/* rule:inherited-sleep */
	if h.shutsDownForTest() {
		o.tested = h // an earlier leader may have begun it
	}
	if h.Intent.Phase == state.Asking {
		o.pursueConfirmation(h)
		return
	}
	driver := h.Config.Control.Driver
	stands := /* rule:confirmed */ h.confirmed == h.Intent.ID
	switch at, ok := h.committed(); {
	case !ok || !driver.Senses():
	case !stands:
		h.switchFailure = withdrawn
	case !o.trust.fresh: // a withdrawal may have been missed (rule 4)
		h.switchFailure = "the leader lost the bus before it could ask"
	case h.Intent.Phase == state.Forcing:
		o.send(Switch{Host: h.Name, Action: ForceOff, Deadline: at.Add(requestWindow)})
	default:
		o.send(Switch{Host: h.Name, Action: Shutdown, Deadline: at.Add(requestWindow)})
	}
	switch {
	case driver.Senses() && h.sensed == protocol.PowerOff:
		o.learnShutdown(h)
		o.propose(h, &state.Observe{Host: h.Name, Power: protocol.PowerOff, Cause: "its BMC says so"})
	case stands == h.Intent.Withdrawn:
		o.propose(h, &state.Withdraw{Host: h.Name, Intent: h.Intent.ID, Undo: stands})
	case !driver.Senses() && stands && o.halted(h):
		o.propose(h, &state.Observe{
			Host: h.Name, Power: protocol.PowerOff, Inferred: true, Cause: "it confirmed the shutdown and fell silent",
		})
	case o.trust.fresh && h.agent != Unheard: // a fresh view has not waited for the hosts that are stopping
		o.press(h)
	}
}

// halted reports whether a host that was told to halt has been silent for as long as a shutdown takes.
func (o *Orchestrator) halted(h *Host) bool {
	return h.agent == Silent && o.reached(h, h.agentSince.Add(h.Model().Shutdown.Time.Std()))
}

// press repeats or sharpens a shutdown that has not happened, as long as the agent's confirmation stands.
func (o *Orchestrator) press(h *Host) {
	intent, settings := h.Intent, &o.state.Settings
	confirmed := h.confirmed == intent.ID && o.state.Freeze == nil
	// A predecessor may have died between its commit and its request.
	unsent := h.switchFailure != "" || h.inherited == intent.ID && intent.Tries == 1 && h.live()
	outlet := h.Config.Control.IsOutlet()
	switch {
	case intent.Phase == state.Forcing && !o.reached(h, intent.Since.Add(o.retryPause())):
	case confirmed && intent.Tries < maxTries && (unsent || intent.Phase == state.Forcing):
		if o.reached(h, intent.Since.Add(o.retryPause())) {
			o.advance(h, intent.Phase)
		}
	case intent.Phase == state.Forcing:
		o.abandonSleep(h, "it could not be forced off: "+cmp.Or(h.switchFailure, "it does not read as off"))
	case confirmed && outlet && o.halted(h):
		o.advance(h, state.Forcing)
	case !o.reached(h, o.watchedSince(h).Add(settings.ShutdownDeadline.Std())):
	case confirmed && settings.ForceOff && h.Config.Control.Driver.Senses() && h.sensed != protocol.PowerUnknown:
		o.advance(h, state.Forcing)
	case intent.Withdrawn:
		o.abandonSleep(h, "it was not shut down: "+withdrawn)
	default:
		o.abandonSleep(h, "it did not shut down within "+settings.ShutdownDeadline.String()+": "+
			cmp.Or(h.switchFailure, h.senseFailure, "the request was accepted"))
	}
}

// abandonSleep also drains the host, since the shutdown may yet happen.
func (o *Orchestrator) abandonSleep(h *Host, cause string) {
	power := protocol.PowerUnknown
	if h.agent == Live {
		power = protocol.PowerOn
	}
	o.giveUp(h, power, cause)
	if h.Drain == "" {
		o.propose(h, &state.Drain{Host: h.Name, Cause: "it was told to shut down, and may still do so"})
	}
}

func (o *Orchestrator) pursueConfirmation(h *Host) {
	patience := h.Intent.Since.Add(o.state.Settings.SilentAfter.Std())
	cause := cmp.Or(o.state.SleepBarred(h.Host), h.blocked())
	switch {
	case cause == "" && h.confirmed == h.Intent.ID && h.live() && o.trust.fresh:
		// Work that has just arrived gets its say in Decide first.
	case h.inherited == h.Intent.ID && !o.reached(h, o.began.Add(inheritedQuiet)):
	case cause != "":
		o.callOff(h, cause)
	case o.reached(h, patience) && o.trust.fresh:
		o.callOff(h, "its agent did not confirm that it is empty")
	}
}

// proceed takes a confirmed sleep to the BMC, unless work has come for the host in the meantime.
func (o *Orchestrator) proceed(h *Host) {
	switch {
	case h.Intent.Phase != state.Asking:
	case o.needed(h) && h.inherited != h.Intent.ID && !h.ordered():
		o.callOff(h, "work has arrived")
	case o.state.SleepBarred(h.Host) != "" || h.blocked() != "":
	case /* rule:confirmed */ h.confirmed == h.Intent.ID && h.live() && o.trust.fresh:
		o.advance(h, state.ShuttingDown)
	}
}

func (o *Orchestrator) callOff(h *Host, cause string) {
	o.propose(h, &state.CancelSleep{Host: h.Name, Intent: h.Intent.ID, Cause: cause})
}
