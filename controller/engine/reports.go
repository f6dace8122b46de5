package engine

import (
	"fmt"
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// countersDue is a little under the shortest period of an agent's reports, so that jitter never skips one.
const countersDue = settlePeriod - 30*time.Second

// reported turns a report into commands, and passes on to the orchestrator what is not replicated.
func (e *Engine) reported(a *agent, report *wire.Report) {
	host := a.host
	if !e.acceptable(a, report) {
		return
	}
	a.ackDue = true
	e.agents.mark(a)
	if report.Serial.Compare(a.seen) <= 0 || report.Serial.Compare(host.BootSerial) < 0 {
		// The answer tells an agent whose state folder was set back where its serials must go on.
		a.seen = later(a.seen, host.BootSerial)
		e.orchestrator.Heard(host)
		return
	}
	a.seen, a.obeyed = report.Serial, report.Obeyed

	before := len(e.out.Batch.Entries)
	if report.Facts.MHz == 0 {
		report.Facts.MHz = state.ReferenceMHz
	}
	if report.Facts != host.Facts {
		e.propose(&state.Describe{Host: host.Name, Facts: report.Facts})
	}
	// Results come before the boot, which would count their attempts as lost.
	if e.hasProgress(a, report) {
		e.propose(&state.Progress{Host: host.Name, Boot: report.Boot, Idle: report.Idle, Attempts: report.Attempts})
	}
	if report.Boot != host.Boot && report.Boot != a.boot {
		e.propose(&state.Boot{Host: host.Name, Boot: report.Boot, Serial: report.Serial})
		e.orchestrator.Booted(host)
	}
	a.boot = report.Boot
	if e.state.Unreconciled(host.Name) {
		e.adopt(host.Host, report)
	} else if e.state.Restoration != nil {
		e.cancelReceivers(host.Host, report)
	}
	if len(e.out.Batch.Entries) > before {
		e.orchestrator.Await(host)
	}
	answered := report.Boot == host.Boot && a.challenge == host.Challenge() && report.Obeyed.Compare(a.challenged) >= 0
	e.orchestrator.Reported(host, report, answered)
}

func later(a, b wire.Serial) wire.Serial {
	if a.Compare(b) > 0 {
		return a
	}
	return b
}

// acceptable refuses a report from a clone of the host's disk, or one that cannot be understood, and says so once.
func (e *Engine) acceptable(a *agent, report *wire.Report) bool {
	var cause string
	switch identity := a.host.Identity; {
	case report.Version > wire.Version:
		cause = fmt.Sprintf("its agent speaks version %d of the protocol; upgrade the controllers first", report.Version)
	case identity == nil || identity.Machine != report.Machine:
		cause = "it comes from another machine than was enrolled; a cloned disk must join under a name of its own"
	case report.Boot == "" || report.Facts.Capacity.CPU <= 0:
		cause = "it names no boot or no cores"
	default:
		return true
	}
	if a.refused != cause {
		a.refused = cause
		message := fmt.Sprintf("ignoring a report in the name of %s: %s", a.host.Name, cause)
		e.propose(&state.Note{
			Kind: protocol.EventAlert, Code: protocol.EventHostReportRefused, Host: a.host.Name, Message: message,
		})
	}
	return false
}

// hasProgress reports whether a report tells of a start or an end, or its counters are due.
func (e *Engine) hasProgress(a *agent, report *wire.Report) bool {
	host := a.host
	progressed := report.Boot == host.Boot && (report.Confirmed != 0 && host.Power == protocol.PowerOn ||
		e.now.Sub(host.Energy.Settled) >= countersDue)
	for i := range report.Attempts {
		progress := &report.Attempts[i]
		attempt := host.Attempt(progress.ID)
		switch {
		case attempt == nil:
		case progress.Result != nil:
			e.orchestrator.Ended(host, attempt, progress.Result)
			progressed = true
		case progress.Started && attempt.Started.IsZero() || attempt.AdvancesMigration(progress) ||
			attempt.HealthChanges(progress):
			progressed = true
		}
	}
	return progressed
}
