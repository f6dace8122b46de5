package core

import (
	"hash/crc32"
	"slices"
	"time"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

const (
	// counterPeriod is how often a Report is sent for its energy counters alone. Each machine takes off its own part of
	// counterSpread, or a fleet that has once reported together, as to a new leader, would do so for ever.
	counterPeriod = 5 * time.Minute
	counterSpread = 25 * time.Second
	slowestResend = 4 * time.Second
	// maxUnseen bounds the sending times that are kept. Losing one can only shorten a lease.
	maxUnseen = 64
)

type reporter struct {
	report wire.Report
	// changed asks for a new Report, and again for the last one once more.
	changed, again  bool
	built, period   time.Duration
	resendAt, pause time.Duration
	// introduced is the count of the first Report since the bus connected, until that or a later one is seen.
	introduced uint64
	// sent are the Reports of this life and boot that have not been seen, oldest first.
	sent []sending
}

type sending struct {
	count uint64
	at    time.Duration
}

func periodOf(machine protocol.MachineID) time.Duration {
	return counterPeriod - time.Duration(crc32.ChecksumIEEE([]byte(machine)))*time.Millisecond%counterSpread
}

// Connected tells the Core that the bus is there, for the first time or again.
func (c *Core) Connected() {
	c.reporter.changed, c.reporter.introduced = true, c.reporter.report.Serial.Count+1
}

// patience returns how long a controller may take to answer.
func (c *Core) patience() time.Duration {
	return max(c.memory.Config.Timeout, wire.MinTimeout).Std()
}

func (c *Core) seen(serial wire.Serial) {
	r := &c.reporter
	if serial.Life != c.memory.Life {
		return
	}
	if serial.Count >= r.introduced && serial.Count <= r.report.Serial.Count {
		r.introduced = 0
	}
	n := 0
	for ; n < len(r.sent) && r.sent[n].count <= serial.Count; n++ {
		c.memory.Vouched = r.sent[n].at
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
		r.pause = c.patience() / 8
		r.resendAt = now + r.pause
	case r.again || !c.options.Reliable && len(r.sent) > 0 && now >= r.resendAt:
		c.effects.Report = &r.report
		r.pause = min(2*r.pause, slowestResend)
		r.resendAt = now + r.pause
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
			if r.introduced != 0 {
				report.Assignments = append(report.Assignments, a.Assignment)
			}
			listening := a.Listening
			if !a.Receiving { // to a restored leader, listening means that the task has not gone on here
				listening = ""
			}
			report.Attempts = append(report.Attempts, wire.AttemptReport{
				ID: a.ID, Started: a.Started, PID: a.PID, Energy: a.Energy, Result: a.Result,
				Steps: a.Steps, Listening: listening, Sent: a.Sent, Unsent: a.Unsent, Failure: a.Failure, Replica: a.Replica,
			})
		}
	}
	if len(r.sent) == maxUnseen {
		r.sent = slices.Delete(r.sent, 0, 1)
	}
	r.built, r.sent = now, append(r.sent, sending{report.Serial.Count, now})
}
