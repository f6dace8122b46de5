package state

import (
	"slices"
	"sort"

	"github.com/heporcloud/hepor/protocol"
)

// Calendar is what bookings hold of one host over time, as a step function. Its steps are sorted by time, each differs
// from the one before, and the last holds nothing. So the same bookings give the same calendar, in whatever order they
// were made.
type Calendar []Step

// Step is what is held from a time until the next step.
type Step struct {
	At   Time
	Held protocol.Resources
}

// After returns the index of the first step that is later than a time.
func (c Calendar) After(at Time) int {
	return sort.Search(len(c), func(i int) bool { return c[i].At > at })
}

// Before returns what is held just before the step with this index, which may be the calendar's length.
func (c Calendar) Before(index int) protocol.Resources {
	if index == 0 {
		return protocol.Resources{}
	}
	return c[index-1].Held
}

// CalendarChange is Calendar.Plus or Calendar.Minus.
type CalendarChange func(c Calendar, start, end Time, held protocol.Resources) Calendar

// Plus returns c with more held from start until end. Like append, it may reuse c.
func (c Calendar) Plus(start, end Time, held protocol.Resources) Calendar {
	c, first := c.split(start)
	c, last := c.split(end)
	for i := first; i < last; i++ {
		c[i].Held = c[i].Held.Plus(held)
	}
	for _, i := range [...]int{last, first} {
		if c[i].Held == c.Before(i) {
			c = slices.Delete(c, i, i+1)
		}
	}
	return c
}

// Minus undoes Plus.
func (c Calendar) Minus(start, end Time, held protocol.Resources) Calendar {
	return c.Plus(start, end, protocol.Resources{}.Minus(held))
}

// split makes sure that a step begins at a time, and returns its index.
func (c Calendar) split(at Time) (_ Calendar, index int) {
	index = c.After(at)
	if index > 0 && c[index-1].At == at {
		return c, index - 1
	}
	return slices.Insert(c, index, Step{At: at, Held: c.Before(index)}), index
}

// admits reports whether a host of this capacity has room for more all the way from start until end.
func (c Calendar) admits(start, end Time, held, capacity protocol.Resources) bool {
	for i := c.After(start); ; i++ {
		if capacity.Minus(c.Before(i)).Holds(held) == 0 {
			return false
		}
		if i == len(c) || c[i].At >= end {
			return true
		}
	}
}
