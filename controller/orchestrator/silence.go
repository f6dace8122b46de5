package orchestrator

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// leaseMargin covers a deposed leader that goes on renewing leases for a moment, and the time that a kill takes.
const leaseMargin = 15 * time.Second

// silence is what is known about one spell of silence.
type silence struct {
	// unread is set until the BMC has been read since it began.
	unread bool
	// suspect marks a host that fell silent with many others, and dismissed one that an administrator has cleared.
	suspect, dismissed bool
	told               bool
	// graceUntil is when a host that was suspect has had its time to follow those that have returned.
	graceUntil state.Time
	// unseen is what the duplicates that were given up may still use, until the agent has answered again.
	unseen protocol.Resources
}

// trust is how far the leader may believe its own view (rule 4).
type trust struct {
	// since is when the engine began or last lost the bus.
	since state.Time
	// unsure counts the awake hosts that have not answered.
	unsure         int
	fresh, recount bool
}

func (t *trust) next(o *Orchestrator) state.Time {
	if t.fresh {
		return state.Never
	}
	return t.since.Add(o.state.Settings.SilentAfter.Std() + 2*o.state.Settings.Heartbeat.Std())
}

// BusLost says that messages may have been missed.
func (o *Orchestrator) BusLost() {
	o.trust.since, o.trust.fresh = o.now, false
	for _, h := range o.hosts {
		h.agent, h.agentSince, h.silence = Unheard, o.now, silence{unseen: h.silence.unseen}
		o.challenge(h)
		o.count(h, h.booting, h.known == protocol.PowerOn)
		o.touch(h)
	}
}

// Dismiss takes an administrator's word that the hosts that are silent now are no sign of a network fault.
func (o *Orchestrator) Dismiss() {
	for _, h := range o.hosts {
		if h.agent == Silent {
			h.silence.suspect, h.silence.dismissed = false, true
		}
	}
}

// tooMany reports whether so many of the awake hosts are affected that the cause must be a common one.
func tooMany(affected, awake int) bool { return affected >= 3 && affected*5 > awake }

// refresh reports whether the view has just become fresh: every awake host has answered or had time to fall silent.
func (o *Orchestrator) refresh() bool {
	t := &o.trust
	if t.fresh || t.unsure > 0 && o.now < t.next(o) {
		return false
	}
	t.fresh, t.recount = true, true
	for _, h := range o.hosts {
		o.touch(h)
	}
	return true
}

// watchedSince returns since when this leader has been able to follow a host's change of power. Deadlines run from
// then, for an election or a lost bus is no fault of the host.
func (o *Orchestrator) watchedSince(h *Host) state.Time { return max(h.Since.Time, o.trust.since) }

// weighSilence freezes power while many hosts are silent together.
func (o *Orchestrator) weighSilence() {
	t := &o.trust
	if !t.recount {
		return
	}
	t.recount = false
	var silent []*Host
	awake := 0
	for _, h := range o.hosts {
		if h.known != protocol.PowerOn {
			h.silence.suspect = false
			continue
		}
		awake++
		together := h.silence.suspect || o.now.Sub(h.agentSince) <= 2*o.state.Settings.SilentAfter.Std()
		if h.agent == Silent && together && !h.silence.dismissed {
			silent = append(silent, h)
		}
	}
	suspect := tooMany(len(silent), awake)
	for _, h := range silent {
		if h.silence.suspect && !suspect {
			h.silence.graceUntil = o.now.Add(o.state.Settings.SilentAfter.Std())
		}
		h.silence.suspect = suspect
	}
	switch freeze := o.state.Freeze; {
	case suspect && freeze == nil:
		o.orders.Commands = append(o.orders.Commands, &state.SetFreeze{Cause: fmt.Sprintf(
			`%d of %d awake hosts fell silent together, so the network is suspect; "hepor power thaw" overrides this`,
			len(silent), awake)})
	case !suspect && freeze != nil && freeze.By == "" && t.fresh:
		o.orders.Commands = append(o.orders.Commands, &state.Thaw{})
	}
}

// settled reports whether a silent host has been so for long enough that others that fell silent with it have shown.
// Hosts never return from a network fault all at once, so the last of them get time too.
func (o *Orchestrator) settled(h *Host) bool {
	return o.reached(h, max(h.agentSince.Add(2*o.state.Settings.Heartbeat.Std()), h.silence.graceUntil)) &&
		o.trust.fresh
}

// recordOrphaned keeps the state in step with silence.unseen, and reports whether it proposed anything.
func (o *Orchestrator) recordOrphaned(h *Host) bool {
	if h.silence.unseen == h.Orphaned || o.state.Format() < state.Format2 {
		return false
	}
	o.propose(h, &state.SetOrphaned{Host: h.Name, Resources: h.silence.unseen})
	return true
}

// giveUpAttempts runs again those attempts of a silent host whose jobs have opted for that (rule 5). All others wait
// for proof of the host's death, which observe and Booted find.
func (o *Orchestrator) giveUpAttempts(h *Host) bool {
	if h.agent != Silent || h.known != protocol.PowerOn || !o.settled(h) || h.silence.suspect || o.state.Freeze != nil {
		return false
	}
	var ids []protocol.AttemptID
	cause := "its host is silent, and the job allows duplicates"
	for _, attempt := range h.Attempts() {
		spec := &attempt.Job().Spec
		renewed := max(h.reportedAt, attempt.Placed.Time)
		if /* rule:no-duplicates */ spec.Duplicates || attempt.Stop == state.StopSpent { // a spent one never goes on, and would hold up its job
			ids, h.silence.unseen = append(ids, attempt.ID), h.silence.unseen.Plus(attempt.Reserved)
		} else if spec.Lease > 0 && /* rule:lease */ o.reached(h, renewed.Add(spec.Lease.Std()+leaseMargin)) {
			ids, cause = append(ids, attempt.ID), "its host is silent, and its lease has run out"
		}
	}
	switch {
	case len(ids) > 0:
		o.propose(h, &state.Lose{Host: h.Name, Attempts: ids, Cause: cause})
		o.recordOrphaned(h)
	case !h.silence.told:
		h.silence.told = true
		message := fmt.Sprintf("%s is silent", h.Name)
		if tasks := len(h.Attempts()); tasks > 0 {
			message += fmt.Sprintf(` with %s that may still be running; if it is dead, say so with `+
				`"hepor host confirm-dead %s"`, english.Plural(tasks, "task", ""), h.Name)
		}
		o.propose(h, &state.Note{Kind: protocol.EventAlert, Host: h.Name, Message: message})
	default:
		return false
	}
	return true
}
