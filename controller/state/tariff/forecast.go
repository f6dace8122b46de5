package tariff

import (
	"cmp"
	"slices"
)

const (
	slot        = 30 * minute
	slotsPerDay = int(day / slot)
	slotsInWeek = 7 * slotsPerDay
	// slotsAhead is how long the latest deviations bear on the forecast. The usual week holds from then on.
	slotsAhead = 2 * slotsPerDay
)

// forecast extends Signal.line past the end of the series, and sets Signal.weekly: the usual week, plus what the latest
// deviations from it predict. It goes below zero only as far as the series has.
func (s *Signal) forecast() {
	last := s.end - modulo(s.end, slot)
	count := int(max(min(last-s.Series[0].From, retention), 0) / slot)
	first := last - int64(count)*slot
	past := make([]int64, count)
	for i, before := 0, s.line.area(max(first, s.Series[0].From)); i < count; i++ {
		after := s.line.area(first + int64(i+1)*slot)
		past[i], before = (after-before)/slot, after
	}
	latest := int64(s.Series[len(s.Series)-1].Rate)
	phase := int(modulo(first, week) / slot)
	if count < slotsPerDay { // too short to show a day's course
		s.weekly, s.horizon = newSteps(1), s.end
		s.weekly.add(0, Rate(latest))
		return
	}
	usual := usualWeek(past, phase)
	lowest := min(slices.MinFunc(s.Series, func(a, b Point) int { return cmp.Compare(a.Rate, b.Rate) }).Rate, 0)
	s.weekly = newSteps(slotsInWeek)
	for i, rate := range usual {
		s.weekly.add(int64(i)*slot, max(Rate(rate), lowest))
	}
	for i := range past {
		past[i] -= usual[(phase+i)%slotsInWeek]
	}
	if last == s.end { // the last point says more than the mean of its slot
		past[count-1] = latest - usual[(phase+count-1)%slotsInWeek]
	} else {
		past, last = slices.Insert(past, len(past), latest-usual[(phase+count)%slotsInWeek]), last+slot
		if s.end < last {
			s.line.add(s.end, Rate(latest))
		}
	}
	for i, deviation := range predictDeviations(past) {
		at := last + int64(i)*slot
		s.line.add(at, max(Rate(usual[modulo(at, week)/slot]+deviation), lowest))
	}
	s.horizon = last + int64(slotsAhead)*slot
}
