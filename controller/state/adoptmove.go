package state

import (
	"slices"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// Halted is an attempt that had sent its task to another host, in a migration that began after the backup. It may go on
// only if the target has not.
type Halted struct {
	Host    protocol.HostName  `json:"host"`
	Attempt protocol.AttemptID `json:"attempt"`
}

// unknownMove returns the orders that keep a migration of which the state knows nothing from going on at both ends.
func (a *Attempt) unknownMove() wire.Move {
	// Receive changes nothing for an attempt that was not started with it.
	return wire.Move{To: a.SentTo, Receive: a.job.Placeholder && a.Started.IsZero()}
}

// haltSender handles an attempt that reports having sent its task to a target. It is ended if the target has been
// found, and otherwise stays halted until that one's host reports.
func (s *State) haltSender(host *Host, report *wire.AttemptReport) {
	r, attempt := s.Restoration, host.Attempt(report.ID)
	if attempt == nil || report.Sent == 0 || attempt.Stop != "" || attempt.Migration() != nil ||
		slices.Contains(r.Abandoned, report.Sent) {
		return
	}
	attempt.SentTo = report.Sent
	r.Halted = append(r.Halted, Halted{Host: host.Name, Attempt: attempt.ID})
	if slices.ContainsFunc(s.Hosts, func(other *Host) bool { return other.Attempt(report.Sent) != nil }) {
		s.resolveHalted(report.Sent, true)
		return
	}
	s.emitTaskEvent(protocol.EventMigrationHalted, attempt,
		"was moving to another host, and stays halted until that one reports; "+
			"if it never does, cancel the job")
}

// resolveHalted ends the halted attempt whose target has taken over, or lets it go on if the target has not.
func (s *State) resolveHalted(target protocol.AttemptID, takenOver bool) {
	r := s.Restoration
	r.Halted = slices.DeleteFunc(r.Halted, func(halted Halted) bool {
		host := s.Host(halted.Host)
		if host == nil || host.Attempt(halted.Attempt) == nil {
			return true
		}
		attempt := host.Attempt(halted.Attempt)
		switch {
		case attempt.SentTo != target:
			return false
		case takenOver:
			if job := attempt.job; job.Placeholder { // the task has not failed
				attempt.Stop, job.Cancelled = StopForGood, job.Cancelled || len(job.Tasks) == 1
			}
			s.loseElsewhere(attempt, "the task has moved to another host since the backup")
		default:
			attempt.SentTo = 0
			s.touchHost(host)
		}
		return true
	})
}
