package core

import (
	"slices"
	"time"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// Phase is how far an attempt has got. The values are stored.
type Phase uint8

// The phases, in order.
const (
	// Waiting has not been handed to the driver.
	Waiting Phase = iota
	// Starting has been recorded and handed to the driver, and so may be running.
	Starting
	Running
	// Exited has no process left, but its output is still on its way.
	Exited
	Done
)

// Order is how an attempt has been told to end. The values are stored, and a higher one overrides a lower.
type Order uint8

// The orders.
const (
	Run Order = iota
	Stop
	Kill
)

// Attempt is the persistent state of one attempt.
type Attempt struct {
	wire.Assignment
	Phase Phase `json:"phase"`
	Order Order `json:"order,omitempty"`
	// PriorBoot marks an attempt of an earlier boot, and Dropped one that the leader no longer lists. Neither is charged
	// energy.
	PriorBoot bool   `json:"earlier,omitempty"`
	Dropped   bool   `json:"dropped,omitempty"`
	Started   bool   `json:"started,omitempty"`
	PID       int    `json:"pid,omitempty"`
	Steps     string `json:"steps,omitempty"`
	// CPUTime is the reading up to which Energy has been shared.
	CPUTime  time.Duration    `json:"cpu_ns,omitempty"`
	Energy   protocol.Energy  `json:"energy"`
	LeaseEnd time.Duration    `json:"lease_end_ns,omitempty"`
	Result   *protocol.Result `json:"result,omitempty"`
	MoveState
	ReplicaState

	// issued is the highest Order that the driver has been given in this life.
	issued Order
	// limitChanged is set until the driver has heard of a new time limit.
	limitChanged bool
	// used is the CPU time of the interval that is being shared.
	used time.Duration
}

// Unfinished reports whether the driver has been handed a and still owes its result.
func (a *Attempt) Unfinished() bool { return a.Phase != Waiting && a.Phase != Done }

// Sharing reports whether a gets a share of the host's energy.
func (a *Attempt) Sharing() bool {
	return a.alive() && !a.PriorBoot && !a.Dropped && (!a.Receiving || a.Listening != "")
}

func (a *Attempt) alive() bool { return a.Phase == Starting || a.Phase == Running }

// search returns where id is or belongs. It does not use slices.BinarySearchFunc, which would copy each Attempt.
func (c *Core) search(id protocol.AttemptID) (index int, found bool) {
	attempts := c.memory.Attempts
	low, high := 0, len(attempts)
	for low < high {
		if middle := (low + high) / 2; attempts[middle].ID < id {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low, low < len(attempts) && attempts[low].ID == id
}

// assign replaces the list of attempts with the leader's. It never starts an unknown attempt from before a restore.
func (c *Core) assign(wanted []wire.Assignment, epoch wire.Epoch) {
	m := &c.memory
	for i := range m.Attempts {
		m.Attempts[i].Dropped = true
	}
	for w := range wanted {
		want := &wanted[w]
		i, known := c.search(want.ID)
		if !known {
			added := Attempt{Assignment: *want, MoveState: MoveState{Receiving: want.Move.Receive}}
			m.Attempts = slices.Insert(m.Attempts, i, added)
		}
		a := &m.Attempts[i]
		a.limitChanged = a.limitChanged || a.TimeLimit != want.TimeLimit
		a.Dropped, a.Move, a.TimeLimit = false, want.Move, want.TimeLimit
		if !known && want.Epoch < epoch {
			c.end(a, Kill, "it may have run since the backup from which the cluster was restored")
		}
		if want.Stop {
			c.end(a, Stop, "")
		}
	}
	c.removeDropped()
}

// removeDropped forgets the attempts that the leader no longer lists, and kills those of them that the driver still
// has.
func (c *Core) removeDropped() {
	attempts, kept := c.memory.Attempts, 0
	for i := range attempts {
		a := &attempts[i]
		if a.Dropped && !a.Unfinished() {
			c.forget = append(c.forget, a.ID)
			continue
		}
		if a.Dropped {
			a.Order = Kill
		}
		if kept != i {
			attempts[kept] = *a
		}
		kept++
	}
	clear(attempts[kept:])
	c.memory.Attempts = attempts[:kept]
}

// end orders an attempt's end. One that is still waiting gets its result at once, with the message.
func (c *Core) end(a *Attempt, order Order, message string) {
	switch {
	case a.Phase == Waiting && order == Stop:
		c.finish(a, protocol.Result{Outcome: protocol.Stopped, Message: message})
	case a.Phase == Waiting:
		c.finish(a, protocol.Result{Outcome: protocol.Lost, Message: message})
	case a.alive():
		a.Order = max(a.Order, order)
	}
}

// resultBlock is how many results are allocated together. None is ever reused, so Reports can share them.
const resultBlock = 64

func (c *Core) finish(a *Attempt, result protocol.Result) {
	if len(c.results) == 0 {
		c.results = make([]protocol.Result, resultBlock)
	}
	c.results[0] = result
	a.Phase, a.Result, c.results = Done, &c.results[0], c.results[1:]
	c.reporter.changed = true
}

// SetStepAddress tells the Core where an attempt accepts srun's steps. It must come before Started.
func (c *Core) SetStepAddress(id protocol.AttemptID, address string) {
	if i, known := c.search(id); known {
		c.memory.Attempts[i].Steps = address
	}
}

// Started tells the Core that an attempt's program runs, which for one that receives its task is after Effects.Resume.
func (c *Core) Started(id protocol.AttemptID, pid int) {
	i, known := c.search(id)
	if !known {
		return
	}
	if a := &c.memory.Attempts[i]; a.Phase != Done && !a.Started && !a.Receiving {
		a.Phase, a.Started, a.PID = max(a.Phase, Running), true, pid
		c.reporter.changed = true
	}
}

// Exited tells the Core that an attempt draws no more energy, though its output may still be on its way. A driver may
// go straight to Finished. Either way it first calls Account up to the attempt's end.
func (c *Core) Exited(id protocol.AttemptID) {
	if i, known := c.search(id); known && c.memory.Attempts[i].alive() {
		c.memory.Attempts[i].Phase = Exited
	}
}

// Finished tells the Core that an attempt has ended and that the controllers hold its output.
func (c *Core) Finished(id protocol.AttemptID, result protocol.Result) {
	if i, known := c.search(id); known && c.memory.Attempts[i].Unfinished() {
		c.finish(&c.memory.Attempts[i], result)
		if c.memory.Attempts[i].Dropped {
			c.removeDropped()
		}
	}
}

// stepAttempts adds starts, orders and lease renewals to the effects. It returns the shortest lease that needs
// renewing, or zero.
func (c *Core) stepAttempts(now time.Duration) (minLease time.Duration) {
	e := &c.effects
	for i := range c.memory.Attempts {
		a := &c.memory.Attempts[i]
		leased := a.Lease > 0 && a.Phase < Exited && a.Order != Kill
		if leased && (minLease == 0 || a.Lease.Std() < minLease) {
			minLease = a.Lease.Std()
		}
		if a.Phase == Waiting {
			c.start(a, now)
		} else if leased {
			c.keepLease(a, now)
		}
		if a.limitChanged && a.Unfinished() {
			a.limitChanged, e.Save, e.Renew = false, true, append(e.Renew, a.Launch())
		}
		if a.Receiving || a.Sending != 0 || a.Move.To != 0 {
			c.stepMove(a)
		}
		if a.Order > a.issued && a.Unfinished() {
			a.issued, e.Save = a.Order, true
			if a.Order == Kill {
				e.Kill = append(e.Kill, a.ID)
			} else {
				e.Stop = append(e.Stop, a.ID)
			}
		}
	}
	return minLease
}

func (c *Core) start(a *Attempt, now time.Duration) {
	m := &c.memory
	if m.SleepLocked {
		return
	}
	if lease := a.Lease.Std(); lease > 0 {
		// On a quiet host the newest Report is minutes old. Wait until the leader acknowledges a recent one, so that the
		// lease does not begin nearly expired.
		if m.AckedAt < 0 || now-m.AckedAt > lease/2 {
			return
		}
		a.LeaseEnd = m.AckedAt + lease
		c.wakeBy(a.LeaseEnd)
	}
	a.Phase, c.effects.Save = Starting, true
	c.effects.Start = append(c.effects.Start, a.Launch())
}

func (c *Core) keepLease(a *Attempt, now time.Duration) {
	if end := c.memory.AckedAt + a.Lease.Std(); end > a.LeaseEnd {
		a.LeaseEnd, c.effects.Save = end, true
		c.effects.Renew = append(c.effects.Renew, Launch{a.Assignment, end})
	}
	if now >= a.LeaseEnd {
		a.Order = Kill
	} else {
		c.wakeBy(a.LeaseEnd)
	}
}
