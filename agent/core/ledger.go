package core

import (
	"math/bits"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// Interval is what a host drew from Memory.Accounted until some later time.
type Interval struct {
	Until  time.Duration
	Energy protocol.Millijoules
	// Metered is set if a meter of the whole machine gave Energy.
	Metered bool
	// Idle is what the host draws with no load.
	Idle protocol.Milliwatts
	// Devices, if set, returns the part of Energy that went into some GPUs and FPGAs.
	Devices func(protocol.Grant) protocol.Millijoules
}

// Account shares an interval's energy among the attempts that are Sharing, after Eq. 11 of the HeporCloud paper: the
// idle part equally, devices' to their holders, the rest by CPU time. The share of foreign load goes to Report.Idle,
// and so does everything if there is no such attempt. Not a millijoule is lost or made up.
//
// A driver calls it before whatever changes who shares: Receive, a Step that may start work, Exited, Finished.
//
// cpuTime returns how much an attempt has used since its start. If it is nil, all count as equally busy.
func (c *Core) Account(interval Interval, cpuTime func(protocol.AttemptID) time.Duration) {
	m := &c.memory
	length := max(interval.Until-m.Accounted, 0)
	m.Accounted += length
	if interval.Energy <= 0 {
		return
	}
	sharers, used := c.readUse(cpuTime)
	if sharers == 0 {
		interval.credit(&m.Idle, interval.Energy)
		return
	}
	idle := min(max(interval.Idle.Over(length), 0), interval.Energy)
	for i := 0; interval.Devices != nil && i < len(m.Attempts); i++ {
		if a := &m.Attempts[i]; a.Sharing() {
			own := min(interval.Devices(a.Devices), interval.Energy-idle)
			interval.credit(&a.Energy, own)
			interval.Energy -= own
		}
	}
	if cores := c.conditions.Foreign.CPU.Cores(); cores > 0 && cpuTime != nil {
		foreign := time.Duration(cores * float64(length))
		share := part(interval.Energy-idle, foreign, foreign+used)
		interval.credit(&m.Idle, share)
		interval.Energy -= share
	}
	if used == 0 {
		idle = interval.Energy
	}
	each, left := idle/sharers, interval.Energy
	for i := range m.Attempts {
		if a := &m.Attempts[i]; a.Sharing() {
			share := each + part(interval.Energy-idle, a.used, used)
			interval.credit(&a.Energy, share)
			left -= share
		}
	}
	c.distributeRemainder(left, &interval)
}

// readUse notes what each sharing attempt has used since the last interval, and returns their number and the sum.
func (c *Core) readUse(cpuTime func(protocol.AttemptID) time.Duration) (protocol.Millijoules, time.Duration) {
	var sharers protocol.Millijoules
	var used time.Duration
	for i := range c.memory.Attempts {
		if a := &c.memory.Attempts[i]; a.Sharing() {
			a.used = 0
			if cpuTime != nil {
				a.used = max(cpuTime(a.ID)-a.CPUTime, 0)
			}
			a.CPUTime += a.used
			sharers, used = sharers+1, used+a.used
		}
	}
	return sharers, used
}

// distributeRemainder shares what rounding left over: first among attempts that have nothing yet, so that the shortest
// task gets a share, then round robin.
func (c *Core) distributeRemainder(left protocol.Millijoules, interval *Interval) {
	attempts := c.memory.Attempts
	for i := 0; i < len(attempts) && left > 0; i++ {
		if a := &attempts[i]; a.Sharing() && a.Energy.Total == 0 {
			interval.credit(&a.Energy, 1)
			left--
		}
	}
	for left > 0 {
		c.nextRemainder++
		if c.nextRemainder >= len(attempts) {
			c.nextRemainder = 0
		}
		if a := &attempts[c.nextRemainder]; a.Sharing() {
			interval.credit(&a.Energy, 1)
			left--
		}
	}
}

func (i *Interval) credit(counter *protocol.Energy, amount protocol.Millijoules) {
	counter.Total += amount
	if !i.Metered {
		counter.Estimated += amount
	}
}

// part returns whole * some / all, rounded down. The product can pass 64 bits within minutes.
func part(whole protocol.Millijoules, some, all time.Duration) protocol.Millijoules {
	if some == 0 {
		return 0
	}
	high, low := bits.Mul64(uint64(whole), uint64(some))
	quotient, _ := bits.Div64(high, low, uint64(all))
	return protocol.Millijoules(quotient)
}
