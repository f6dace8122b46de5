package tariff

import "slices"

// steps is a rate that changes at given seconds. The last one holds for ever.
type steps struct {
	starts []int64
	rates  []Rate
	// areas holds the integral up to each start. It may wrap around, which leaves differences right.
	areas []int64
}

func newSteps(size int) steps {
	return steps{starts: make([]int64, 0, size), rates: make([]Rate, 0, size), areas: make([]int64, 0, size)}
}

// add appends a step that starts after all the others.
func (s *steps) add(start int64, rate Rate) {
	var area int64
	if last := len(s.starts) - 1; last >= 0 {
		if s.rates[last] == rate {
			return
		}
		area = s.areas[last] + int64(s.rates[last])*(start-s.starts[last])
	}
	s.starts, s.rates, s.areas = append(s.starts, start), append(s.rates, rate), append(s.areas, area)
}

// area returns the integral from the first start up to a second that is not before it.
func (s *steps) area(until int64) int64 {
	at, exact := slices.BinarySearch(s.starts, until)
	if !exact {
		at--
	}
	return s.areas[at] + int64(s.rates[at])*(until-s.starts[at])
}

// weeklyArea is area for steps that begin at 0 and repeat every week.
func (s *steps) weeklyArea(until int64) int64 {
	into := modulo(until, week)
	return (until-into)/week*s.area(week) + s.area(into)
}

func modulo(n, by int64) int64 { return (n%by + by) % by }
