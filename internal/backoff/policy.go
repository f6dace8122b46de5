// Package backoff is Hepor's one exponential back-off. A [Policy] is a plain value that computes delays, which is all
// that the pure packages may use. [Policy.Until], [Policy.Tries] and [Sleep] wait on the real clock.
//
// There is no jitter, so that the same failures give the same delays in a replay.
package backoff

import (
	"iter"
	"time"
)

// Policy is a series of delays that starts at First and grows up to Max. Both must be positive.
type Policy struct {
	First, Max time.Duration
	// Slow makes each delay half as long again as the last, where it would be twice as long.
	Slow bool
}

// After returns the delay that follows last. After(0) is the first delay.
func (p Policy) After(last time.Duration) time.Duration {
	increase := last
	if p.Slow {
		increase = last / 2
	}
	if increase > p.Max-last {
		return p.Max
	}
	return min(max(last+increase, p.First), p.Max)
}

// Delay returns the nth delay, counted from 0.
func (p Policy) Delay(n int) time.Duration {
	delay := p.After(0)
	for ; n > 0 && delay < p.Max; n-- {
		delay = p.After(delay)
	}
	return delay
}

// Delays yields the delays without end, for a loop that does its own waiting.
func (p Policy) Delays() iter.Seq[time.Duration] {
	return func(yield func(time.Duration) bool) {
		for delay := p.After(0); yield(delay); {
			delay = p.After(delay)
		}
	}
}
