package tariff

const (
	slot        = 30 * minute
	slotsPerDay = int(day / slot)
	slotsInWeek = 7 * slotsPerDay
	// slotsAhead is how long the latest deviation bears on the forecast. The usual week holds from then on.
	slotsAhead = 3 * slotsPerDay
)

// forecast carries the line on past the end of the series: the usual week, plus as much of the latest deviation from
// it as deviations have kept over the same time in the past.
func (s *Signal) forecast() {
	last := s.end - modulo(s.end, slot)
	count := int(max(min(last-s.Series[0].From, kept), 0) / slot)
	first := last - int64(count)*slot
	past := make([]int64, count)
	for i := range past {
		at := first + int64(i)*slot
		past[i] = (s.line.area(at+slot) - s.line.area(at)) / slot
	}
	latest := int64(s.Series[len(s.Series)-1].Rate)
	phase := int(modulo(first, week) / slot)
	usual := usualWeek(past, phase, latest)
	s.weekly = newSteps(slotsInWeek)
	for i, rate := range usual {
		s.weekly.add(int64(i)*slot, Rate(rate))
	}
	for i := range past {
		past[i] -= usual[(phase+i)%slotsInWeek]
	}
	deviation := latest - usual[modulo(s.end-1, week)/slot]
	memory := persistence(past)
	for i := range slotsAhead {
		at := last + int64(i)*slot
		s.line.add(max(at, s.end), Rate(usual[modulo(at, week)/slot]+Scale(deviation, memory[i], one)))
	}
	s.horizon = last + int64(slotsAhead)*slot
}

const one = 1 << 16

func usualWeek(past []int64, phase int, latest int64) (usual [slotsInWeek]int64) {
	var sums, counts [slotsPerDay]int64
	for i, value := range past {
		at := (phase + i) % slotsPerDay
		sums[at], counts[at] = sums[at]+value, counts[at]+1
	}
	for i := range usual {
		if usual[i] = latest; counts[i%slotsPerDay] > 0 {
			usual[i] = sums[i%slotsPerDay] / counts[i%slotsPerDay]
		}
	}
	return usual
}

func persistence(deviations []int64) (memory [slotsAhead]int64) {
	var largest int64 = 1
	for _, deviation := range deviations {
		largest = max(largest, deviation, -deviation)
	}
	for i := range deviations {
		deviations[i] = deviations[i] * one / largest
	}
	product := func(lag int) (sum int64) {
		for i := lag; i < len(deviations); i++ {
			sum += deviations[i] * deviations[i-lag]
		}
		return sum
	}
	square := max(product(0), 1)
	for i := range memory {
		memory[i] = max(Scale(product(i+1), one, square), 0)
	}
	return memory
}
