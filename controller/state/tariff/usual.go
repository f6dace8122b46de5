package tariff

// one is the unit of fixed-point shares.
const one = 1 << 20

// dailyDecay is the weight that a day keeps from one day to the next: half after two weeks.
const dailyDecay = one * 952 / 1000

// usualDay returns the usual rate of each slot of the day, with recent days weighing more. Its shape is taken from each
// value's difference from the 24 hours around it, so that a windy spell that ends at noon leaves no step at noon.
func usualDay(past []int64, phase int) (usual [slotsPerDay]int64) {
	var around, level int64
	var weights [slotsPerDay]int64
	for _, value := range past[:slotsPerDay] {
		around += value
	}
	for i, value := range past {
		if entering := i + slotsPerDay/2; entering >= slotsPerDay && entering < len(past) {
			around += past[entering] - past[entering-slotsPerDay]
		}
		at := (phase + i) % slotsPerDay
		usual[at] = Scale(usual[at], dailyDecay, one) + value - around/int64(slotsPerDay)
		weights[at] = weights[at]*dailyDecay/one + one
		level += around / int64(slotsPerDay)
	}
	for i := range usual {
		usual[i] = level/int64(len(past)) + Scale(usual[i], one, weights[i])
	}
	return usual
}

// usualWeek returns the usual rate of each slot of the week: that of its time of day, plus as much of its weekday's own
// difference as has repeated from week to week. past starts in the slot phase, and is at least a day long.
func usualWeek(past []int64, phase int) (usual [slotsInWeek]int64) {
	daily := usualDay(past, phase)
	for i := range usual {
		usual[i] = daily[i%slotsPerDay]
	}
	rest := make([]int64, len(past))
	var own, weeks [slotsInWeek]int64
	for i, value := range past {
		at := (phase + i) % slotsInWeek
		rest[i] = value - usual[at]
		// The first and the last day fade in and out, which would otherwise leave a step at this time of the week.
		weight := int64(min(i+1, len(past)-i, slotsPerDay)) * one / int64(slotsPerDay)
		own[at], weeks[at] = own[at]+Scale(rest[i], weight, one), weeks[at]+weight
	}
	repeated := repetition(normalised(rest))
	for i, count := range weeks {
		if count > 0 { // the share of a mean of count weeks that is not chance
			usual[i] += Scale(own[i], repeated, max(one-repeated+count*repeated/one, 1))
		}
	}
	return usual
}

// repetition returns the correlation of values with those of the same time in other weeks, or 0 if it is negative.
func repetition(values []int64) int64 {
	var products, squares int64
	for lag := slotsInWeek; lag < len(values); lag += slotsInWeek {
		early, late := values[:len(values)-lag], values[lag:]
		products += dot(early, late)
		squares += (dot(early, early) + dot(late, late)) / 2
	}
	return min(max(Scale(products, one, max(squares, 1)), 0), one)
}

// normalised returns values scaled to at most one, so that sums of their products cannot overflow.
func normalised(values []int64) []int64 {
	largest := int64(1)
	for _, value := range values {
		largest = max(largest, value, -value)
	}
	scaled := make([]int64, len(values))
	for i, value := range values {
		scaled[i] = value * one / largest
	}
	return scaled
}

// dot multiplies a by as much of b.
func dot(a, b []int64) (sum int64) {
	b = b[:len(a)]
	for i, value := range a {
		sum += value * b[i]
	}
	return sum
}
