package core

import (
	"hash/crc32"
	"slices"
	"time"

	"github.com/heporcloud/hepor/internal/backoff"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

const (
	// counterPeriod is how often a Report is sent only for its energy counters. Each machine subtracts its own part of
	// counterSpread, so that hosts that once reported together, as to a new leader, drift apart.
	counterPeriod = 5 * time.Minute
	counterSpread = 25 * time.Second
	// maxUnacked bounds the sending times that are kept. Losing one can only shorten a lease.
	maxUnacked = 64
)

// resendBackoff paces the resends of a Report that the leader has not acknowledged.
var resendBackoff = backoff.Policy{First: wire.MinTimeout.Std() / 8, Max: 4 * time.Second}

// reporter is the state of sending Reports.
type reporter struct {
	report wire.Report
	// changed asks for a new Report, and again for a resend of the last.
	changed, again        bool
	built, period         time.Duration
	resendAt, resendDelay time.Duration
	// firstAfterConnect is the count of the first Report since the bus connected, until that or a later one is
	// acknowledged. Until then Reports carry the Assignments, from which a restored leader adopts the attempts.
	firstAfterConnect uint64
	// sent are the unacknowledged Reports of this life and boot, oldest first.
	sent []sentReport
}

type sentReport struct {
	count uint64
	at    time.Duration
}

func periodOf(machine protocol.MachineID) time.Duration {
	return counterPeriod - time.Duration(crc32.ChecksumIEEE([]byte(machine)))*time.Millisecond%counterSpread
}

// Connected tells the Core that the bus is there, for the first time or again.
func (c *Core) Connected() {
	c.reporter.changed, c.reporter.firstAfterConnect = true, c.reporter.report.Serial.Count+1
}

// responseTimeout returns how long a controller may take to answer.
func (c *Core) responseTimeout() time.Duration {
	return max(c.memory.Config.Timeout, wire.MinTimeout).Std()
}

func (c *Core) acknowledge(serial wire.Serial) {
	r := &c.reporter
	if serial.Life != c.memory.Life {
		return
	}
	if serial.Count >= r.firstAfterConnect && serial.Count <= r.report.Serial.Count {
		r.firstAfterConnect = 0
	}
	n := 0
	for ; n < len(r.sent) && r.sent[n].count <= serial.Count; n++ {
		c.memory.AckedAt = r.sent[n].at
	}
	r.sent = slices.Delete(r.sent, 0, n)
}

func (c *Core) stepReport(now, minLease time.Duration) {
	r := &c.reporter
	period := r.period
	if c.options.Reliable {
		period = Never
	}
	if minLease > 0 {
		period = min(period, minLease/3)
	}
	switch {
	case r.changed || now-r.built >= period:
		c.build(now)
		// Whatever is reported is stored first, so that no restart takes back a counter, a result or a confirmation.
		c.effects.Save, c.effects.Report = true, &r.report
		r.resendDelay = c.responseTimeout() / 8
		r.resendAt = now + r.resendDelay
	case r.again || !c.options.Reliable && len(r.sent) > 0 && now >= r.resendAt:
		c.effects.Report = &r.report
		r.resendDelay = resendBackoff.After(r.resendDelay)
		r.resendAt = now + r.resendDelay
	}
	r.changed, r.again = false, false
	if period != Never {
		c.wakeBy(r.built + period)
	}
	if !c.options.Reliable && len(r.sent) > 0 {
		c.wakeBy(r.resendAt)
	}
}

func (c *Core) build(now time.Duration) {
	m, r := &c.memory, &c.reporter
	report := &r.report
	report.Version, report.Machine, report.Facts = wire.Version, c.options.Machine, c.options.Facts
	report.Serial = wire.Serial{Life: m.Life, Count: report.Serial.Count + 1}
	report.Boot, report.Obeyed, report.Idle, report.Conditions = m.Boot, m.Obeyed, m.Idle, c.conditions
	report.Confirmed, report.Attempts, report.Assignments = 0, report.Attempts[:0], nil
	if m.Confirmed {
		report.Confirmed = m.Sleep
	}
	for i := range m.Attempts {
		if a := &m.Attempts[i]; !a.Dropped {
			if r.firstAfterConnect != 0 {
				report.Assignments = append(report.Assignments, a.Assignment)
			}
			listening := a.Listening
			if !a.Receiving { // to a restored leader, listening means that the task has not resumed here
				listening = ""
			}
			report.Attempts = append(report.Attempts, wire.AttemptReport{
				ID: a.ID, Started: a.Started, PID: a.PID, Energy: a.Energy, Result: a.Result,
				Steps: a.Steps, Listening: listening, Sent: a.Sent, Unsent: a.Unsent, Failure: a.Failure, Replica: a.Replica,
			})
		}
	}
	if len(r.sent) == maxUnacked {
		r.sent = slices.Delete(r.sent, 0, 1)
	}
	r.built, r.sent = now, append(r.sent, sentReport{report.Serial.Count, now})
}
