package power

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// waker switches hosts on. A wake is committed first, then sent to the BMC or to a Wake-on-LAN relay, up to maxTries
// times. It ends when the agent reports a new boot, and fails at the boot deadline, which leaves the host faulty.
type waker struct {
	*env
	budgets Budgets
	// demands are the schedulers of all hosts, each once.
	demands []Demand
	// booting counts the hosts that are booting, or whose wakes have been proposed.
	booting int
}

func (w *waker) addDemand(demand Demand) {
	if !slices.Contains(w.demands, demand) {
		w.demands = append(w.demands, demand)
	}
}

func (w *waker) countBoot(h *Host, booting bool) {
	if h.counted.booting && !booting {
		for _, demand := range w.demands {
			demand.RetryWakes()
		}
	}
	recount(&w.booting, &h.counted.booting, booting)
}

func (w *waker) wakeForDemand() {
	for _, demand := range w.demands {
		for _, wake := range demand.Wakes() {
			h := wake.Host
			if !h.Awaited() && h.Power == protocol.PowerOff && h.stage != Unavailable {
				w.wake(h, "job "+wake.Job+" needs it")
			}
		}
	}
}

// decide wakes a host that no job needs, for a wake test, a hold or its keep-awake hours.
func (w *waker) decide(h *Host) {
	var cause string
	switch {
	case h.Power != protocol.PowerOff && h.Power != protocol.PowerUnknown:
		return
	case h.Test.Stage == protocol.TestWake && wakeObstacle(h) != "":
		if w.view.fresh {
			h.Propose(&state.FailTest{Host: h.Name, Cause: wakeObstacle(h)})
		}
		return
	case h.Test.Stage == protocol.TestWake:
		cause = "a wake test"
	case h.Hold != nil && h.Hold.Goal == protocol.PowerOn && wakeObstacle(h) == "":
		cause = "it is held on: " + h.Hold.Cause
	default:
		w.requeueForKeepAwakeHours(h)
		if !w.inKeepAwakeHours(h) || automaticWakeObstacle(w.state, h) != "" {
			return
		}
		cause = "its keep-awake hours have begun"
	}
	if woken := w.wake(h, cause); !woken {
		h.RequeueAfter(w.retryPause())
	}
}

// wake is Manager.Wake.
func (w *waker) wake(h *Host, cause string) bool {
	if w.policy.SleepAfter == nil && w.booting >= w.state.Settings.BootsAtOnce {
		return false
	}
	if earliest := w.earliestWake(h); w.now() < earliest {
		h.RequeueAt(earliest)
		return false
	}
	if admitted := w.budgets.AdmitBoot(h); !admitted {
		return false
	}
	w.countBoot(h, true)
	id := w.nextIntent()
	h.request.proposed = step{intent: id, phase: state.Waking, tries: 1, at: w.now()}
	h.Propose(&state.Wake{Host: h.Name, Intent: id, Cause: cause})
	return true
}

// reconcile takes a host's wake a step further.
func (w *waker) reconcile(h *Host) {
	w.sendCommitted(h)
	if h.Live() {
		h.Propose(&state.Observe{Host: h.Name, Power: protocol.PowerOn, Cause: "its agent answers from the same boot"})
		return
	}
	deadline := w.bootDeadline(h)
	h.RequeueAt(deadline)
	if w.now() >= deadline && w.view.fresh {
		failIntent(h, protocol.PowerUnknown, fmt.Sprintf("its agent did not come up within %s of the wake",
			protocol.Duration(w.now().Sub(h.Since.Time)).About()))
		return
	}
	// Without a BMC nothing shows whether a request has had its effect, so it is always repeated.
	noEffect := !h.hasBMC() || h.bmc.readsOff() || h.bmc.power == protocol.PowerUnknown && h.request.failure != ""
	switch retryAt := h.Intent.Since.Add(w.retryPause()); {
	case !noEffect:
	case w.now() < retryAt:
		h.RequeueAt(retryAt)
	case h.Intent.Tries < maxTries:
		advance(h, state.Waking, w.now())
	case h.hasBMC():
		power := h.bmc.power
		if len(h.Attempts()) > 0 || h.HasFault(protocol.FaultBMC) { // the reading was not believed before the wake either
			power = protocol.PowerUnknown
		}
		failIntent(h, power, fmt.Sprintf("%d requests to switch it on had no effect: %s",
			h.Intent.Tries, cmp.Or(h.request.failure, "its BMC accepted them and still reads off")))
	}
}

// sendCommitted sends the request of a try that this leader has just committed.
func (w *waker) sendCommitted(h *Host) {
	_, committed := h.request.takeCommitted(h.Intent)
	if !committed {
		return
	}
	on := Switch{Host: h.Name, Action: On}
	if relay := h.findRelay(); relay != nil {
		on.Relay, on.MAC = relay.Name, cmp.Or(h.Config.Control.MAC, h.Facts.MAC)
	}
	if h.hasBMC() || on.Relay != "" {
		w.send(on)
	}
}

// wakeObstacle says why a host that is not on cannot be woken even at a person's request, or returns "".
func wakeObstacle(h *Host) string {
	switch driver := h.Config.Control.Driver; {
	case driver == protocol.NoDriver:
		return "it has no way to be woken"
	case slices.ContainsFunc(h.ActiveFaults(), preventsWake):
		return "it is faulty: " + h.Fault
	case h.hasBMC() && h.bmc.failure != "":
		return "its BMC cannot be read: " + h.bmc.failure
	case h.hasBMC() && h.Power == protocol.PowerUnknown && !h.bmc.readsOff():
		return "its power is unknown"
	case driver == protocol.WakeOnLAN && h.findRelay() == nil:
		return "no awake host on its subnet can send it a Wake-on-LAN packet"
	}
	return ""
}

// preventsWake holds for every fault but that of a BMC which may be another host's, since "on" harms no host.
func preventsWake(fault protocol.Fault) bool { return fault.Kind != protocol.FaultBMC }

// automaticWakeObstacle says why Hepor would not wake a host unless a person asks for it, or returns "".
func automaticWakeObstacle(s *state.State, h *Host) string {
	switch {
	case h.Hold != nil && h.Hold.Goal != protocol.PowerOn:
		return "it is held: " + h.Hold.Cause
	case h.Fault != "":
		return "it is faulty: " + h.Fault
	case h.Power == protocol.PowerUnknown:
		return "its power is unknown"
	case s.Settings.Mode == protocol.Advise:
		return "it is off, and advise mode wakes nothing"
	case s.Freeze != nil:
		return "it is off, and power is frozen"
	}
	return wakeObstacle(h)
}
