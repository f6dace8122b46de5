package power

import (
	"fmt"

	"github.com/dustin/go-humanize/english"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// silenceDetector decides what follows from agents that have fallen silent. Silence never proves a host dead: if many
// fall silent together the network is suspected and power is frozen, and otherwise only those attempts are given up
// whose jobs allow it.
type silenceDetector struct {
	*env
	// stale is set when the silent hosts must be counted again.
	stale bool
}

// silence is what is known about a host's present period of silence.
type silence struct {
	// awaitsReading is set until the BMC has been read since the silence began.
	awaitsReading bool
	// suspect marks a host that fell silent with many others, and dismissed one that an administrator has cleared.
	suspect, dismissed bool
	alerted            bool
	// graceUntil is how long a host that was suspect is given to come back after the others.
	graceUntil state.Time
}

// commonCause reports whether so many of some hosts are affected that they must share a cause.
func commonCause(affected, all int) bool {
	return affected >= minCommonCause && affected*commonCauseShare > all
}

// silenceSettledAt returns when a host has been silent for long enough that any others which fell silent with it have
// shown. Hosts never return from a network fault all at once, so the last of them get time too.
func silenceSettledAt(h *Host, settings *protocol.Settings) state.Time {
	return max(h.agent.since.Add(2*settings.Heartbeat.Std()), h.silence.graceUntil)
}

// check is Manager.CheckSilence. It never thaws a freeze that a person has set.
func (d *silenceDetector) check(hosts []*Host) {
	if !d.stale {
		return
	}
	d.stale = false
	silentAfter := d.state.Settings.SilentAfter.Std()
	var silent []*Host
	awake := 0
	for _, h := range hosts {
		if h.known != protocol.PowerOn {
			h.silence.suspect = false
			continue
		}
		awake++
		together := h.silence.suspect || d.now().Sub(h.agent.since) <= 2*silentAfter
		if h.agent.silent() && together && !h.silence.dismissed {
			silent = append(silent, h)
		}
	}
	suspect := commonCause(len(silent), awake)
	for _, h := range silent {
		if h.silence.suspect && !suspect {
			h.silence.graceUntil = d.now().Add(silentAfter)
		}
		h.silence.suspect = suspect
	}
	switch freeze := d.state.Freeze; {
	case suspect && freeze == nil:
		d.queue.Propose(&state.SetFreeze{Cause: fmt.Sprintf(
			`%d of %d awake hosts fell silent together, so the network is suspect; "hepor power thaw" overrides this`,
			len(silent), awake)})
	case !suspect && freeze != nil && freeze.By == "" && d.view.fresh:
		d.queue.Propose(&state.Thaw{})
	}
}

// recordOrphaned keeps the state's copy of Host.orphaned up to date, for later leaders.
func (d *silenceDetector) recordOrphaned(h *Host) {
	if h.orphaned != h.Orphaned && d.state.Format() >= state.Format2 {
		h.Propose(&state.SetOrphaned{Host: h.Name, Resources: h.orphaned})
	}
}

// loseAttempts gives up those attempts of a silent host whose jobs allow duplicates or whose leases have run out. All
// others wait for proof of the host's death: an off from its BMC, a new boot, or an administrator's word.
func (d *silenceDetector) loseAttempts(h *Host) {
	if !h.agent.silent() || h.known != protocol.PowerOn {
		return
	}
	settled := silenceSettledAt(h, &d.state.Settings)
	h.RequeueAt(settled)
	if d.now() < settled || !d.view.fresh || h.silence.suspect || d.state.Freeze != nil {
		return
	}
	var lost []protocol.AttemptID
	cause := "its host is silent, and the job allows duplicates"
	for _, attempt := range h.Attempts() {
		spec := &attempt.Job().Spec
		// A spent attempt never goes on, and would only hold up its job.
		if /* rule:no-duplicates */ spec.Duplicates || attempt.Stop == state.StopSpent {
			lost, h.orphaned = append(lost, attempt.ID), h.orphaned.Plus(attempt.Reserved)
		} else if spec.Lease > 0 {
			expiry := max(h.agent.reportedAt, attempt.Placed.Time).Add(spec.Lease.Std() + leaseMargin)
			h.RequeueAt(expiry)
			if /* rule:lease */ d.now() >= expiry {
				lost, cause = append(lost, attempt.ID), "its host is silent, and its lease has run out"
			}
		}
	}
	if len(lost) > 0 {
		h.Propose(&state.Lose{Host: h.Name, Attempts: lost, Cause: cause})
		d.recordOrphaned(h)
	} else if !h.silence.alerted {
		h.silence.alerted = true
		h.Propose(&state.Note{
			Kind: protocol.EventAlert, Code: protocol.EventHostSilent, Host: h.Name,
			Message: silenceAlert(h),
		})
	}
}

func silenceAlert(h *Host) string {
	message := fmt.Sprintf("%s is silent", h.Name)
	if tasks := len(h.Attempts()); tasks > 0 {
		message += fmt.Sprintf(` with %s that may still be running; if it is dead, say so with `+
			`"hepor host confirm-dead %s"`, english.Plural(tasks, "task", ""), h.Name)
	}
	return message
}
