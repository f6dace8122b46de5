// Package core holds every decision of an agent: what to start, stop and report, when to confirm a sleep, and how the
// host's energy is shared. Real and simulated hosts use the same Core.
//
// Its caller, the "driver", tells the Core what happened by any number of calls, then calls Step and carries out the
// Effects. Times are readings of a clock that never runs backwards within a boot, even across a restart of the agent. A
// "life" is one run of the agent's process.
//
// It is pure: no I/O, goroutines, clock or encoding. It allocates only while its slices grow.
package core

import (
	"math"
	"time"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// Never is the Effects.Wake of a Core that waits for no time.
const Never time.Duration = math.MaxInt64

// Options are fixed when a Core is created.
type Options struct {
	Machine protocol.MachineID
	Facts   protocol.HostFacts
	// Reliable turns off resends and the periodic Report of counters, for a bus that loses nothing.
	Reliable bool
	// Recheck makes the Core ask for fresh conditions before it confirms a sleep or halts.
	Recheck bool
}

// Memory is the agent's persistent state. The zero value is that of an agent that has never run.
type Memory struct {
	Life   uint64           `json:"life"`
	Boot   protocol.BootID  `json:"boot"`
	Obeyed wire.Stamp       `json:"obeyed"`
	Config wire.AgentConfig `json:"config"`
	// Attempts are sorted by ID.
	Attempts []Attempt `json:"attempts,omitempty"`
	// AckedAt is when the newest Report that the leader has acknowledged was first sent, or -1. Leases run from it.
	AckedAt time.Duration `json:"vouched_ns"`

	Sleep protocol.IntentID `json:"sleep,omitempty"`
	Halt  wire.Halt         `json:"halt,omitempty"`
	// SleepLocked is set once Sleep has been confirmed. No attempt starts then, even after the confirmation is retracted,
	// because the shutdown may already have been requested. Confirmed is set until a retraction.
	SleepLocked bool `json:"bound,omitempty"`
	Confirmed   bool `json:"confirmed,omitempty"`

	Idle protocol.Energy `json:"idle"`
	// Accounted is the time up to which energy has been shared.
	Accounted time.Duration `json:"accounted_ns"`
}

// Effects is what a driver must do, in the order of the fields. It is valid until the next Step.
type Effects struct {
	// Save asks for Core.Memory to be on disk before anything else is done.
	Save bool
	// Kill ends attempts at once, as Lost. Stop asks them to end, as Stopped. Finished must follow either.
	Kill, Stop []protocol.AttemptID
	// Start begins attempts. Finished must follow for each. One with Move.Receive runs nothing yet: Listening follows.
	Start []Launch
	// Resume lets paused tasks run: one that was received, for which Started follows, or one whose sending was cancelled.
	Resume []protocol.AttemptID
	// Send sends tasks to their Move.To. Sent or Unsent follows, unless Resume, Stop or Kill comes first.
	Send []Launch
	// Renew passes on new lease ends and time limits.
	Renew []Launch
	// Forget names attempts whose files can be deleted.
	Forget []protocol.AttemptID
	// Report, if set, is to be sent. It points into the Core, so a driver that delays it must copy it and its Attempts.
	// What its Results and Conditions point to never changes.
	Report *wire.Report
	// Recheck asks for a call of Rechecked, with conditions that were found after this Step.
	Recheck bool
	Halt    wire.Halt
	// Wake is when to call Step again if nothing happens.
	Wake time.Duration
}

// Launch is an attempt with the time at which its lease ends, which is zero if it has none.
type Launch struct {
	wire.Assignment
	LeaseEnd time.Duration
}

// Core is one agent's state machine. It is not safe for concurrent use.
type Core struct {
	options    Options
	memory     Memory
	conditions protocol.Conditions
	reporter   reporter
	recheck    recheckState
	halted     bool
	// nextRemainder is the index of the attempt that last got a millijoule left over by rounding.
	nextRemainder int
	results       []protocol.Result
	forget        []protocol.AttemptID
	effects       Effects
}

// New starts a Core from the Memory that an earlier run saved. The driver must find each attempt in it that is
// Unfinished, and eventually call Finished for it.
func New(options Options, memory Memory, boot protocol.BootID, now time.Duration) *Core {
	c := &Core{options: options, memory: memory}
	c.memory.Life++
	c.reporter.changed, c.reporter.period = true, periodOf(options.Machine)
	c.Boot(boot, now)
	return c
}

// Memory returns what Effects.Save asks to have stored. The caller must not change it.
func (c *Core) Memory() *Memory { return &c.memory }

// Boot tells the Core that its host has booted or resumed, unless it knows that boot already. Whatever ran before is
// killed, since the leader takes a new boot as proof of its death.
func (c *Core) Boot(boot protocol.BootID, now time.Duration) {
	m := &c.memory
	if boot == m.Boot {
		return
	}
	*m = Memory{Life: m.Life, Boot: boot, Config: m.Config, Attempts: m.Attempts, AckedAt: -1, Accounted: now}
	for i := range m.Attempts {
		m.Attempts[i].PriorBoot = true
		c.end(&m.Attempts[i], Kill, "its host restarted")
	}
	c.halted, c.recheck = false, noRecheck
	c.reporter.sent, c.reporter.changed = c.reporter.sent[:0], true
}

// Facts returns the host's facts. The caller must not change them.
func (c *Core) Facts() *protocol.HostFacts { return &c.options.Facts }

// Describe replaces the host's facts.
func (c *Core) Describe(facts protocol.HostFacts) {
	if facts != c.options.Facts {
		c.options.Facts, c.reporter.changed = facts, true
	}
}

// Receive takes the leader's desired state. It ignores one that is older than the last, or meant for another boot. It
// keeps the slices in d.Config, and nothing else of d.
func (c *Core) Receive(d *wire.Desired) {
	m := &c.memory
	order := d.Stamp.Compare(m.Obeyed)
	if /* rule:newest-orders */ order < 0 || d.Version > wire.Version {
		return
	}
	if d.Seen.Life > m.Life {
		// The leader has seen a later life, so the state folder was rolled back. Skip ahead, or it would drop every Report.
		m.Life, c.reporter.sent, c.reporter.changed = d.Seen.Life+1, c.reporter.sent[:0], true
	}
	if d.Boot != m.Boot {
		c.reporter.again = true
		return
	}
	c.acknowledge(d.Seen)
	if order == 0 {
		return
	}
	if d.Sleep != m.Sleep {
		m.SleepLocked, m.Confirmed, c.halted = false, false, false
	}
	if d.Sleep != m.Sleep || d.Halt != m.Halt {
		c.recheck.invalidate()
	}
	m.Obeyed, m.Config, m.Sleep, m.Halt = d.Stamp, d.Config, d.Sleep, d.Halt
	c.assign(d.Attempts, d.Stamp.Epoch)
	c.reporter.changed = true
}

// Step decides what follows from all that the Core has been told.
func (c *Core) Step(now time.Duration) *Effects {
	e := &c.effects
	e.Forget, c.forget = c.forget, e.Forget[:0]
	e.Kill, e.Stop, e.Start, e.Renew = e.Kill[:0], e.Stop[:0], e.Start[:0], e.Renew[:0]
	e.Resume, e.Send = e.Resume[:0], e.Send[:0]
	e.Save, e.Report, e.Recheck, e.Halt, e.Wake = len(e.Forget) > 0, nil, false, "", Never
	minLease := c.stepAttempts(now)
	c.stepSleep()
	c.stepReport(now, minLease)
	return e
}

func (c *Core) wakeBy(t time.Duration) { c.effects.Wake = min(c.effects.Wake, t) }
