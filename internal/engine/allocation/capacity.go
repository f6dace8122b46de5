package allocation

const (
	// leastUse is how busy a replica must be for its load to say anything of its capacity.
	leastUse = 0.1
	// yieldMemory is the weight at which older samples begin to fade: that of 200 samples of a fully busy replica.
	yieldMemory = 200
	// leastWeight is that of a few samples at moderate use.
	leastWeight = 1
)

// Yield learns the capacity of a service's replicas on one kind of host: the load at which one would use all its
// cores. It fits a line through zero, so the busiest samples count most and a replica's idle use hardly at all.
type Yield struct{ loads, uses float64 }

// Add takes in a replica's load, and the share of its cores that it used meanwhile.
func (y *Yield) Add(load Load, use float64) {
	if use < leastUse || load <= 0 {
		return
	}
	y.loads, y.uses = y.loads+float64(load)*use, y.uses+use*use
	if y.uses > yieldMemory {
		y.loads, y.uses = y.loads*yieldMemory/y.uses, yieldMemory
	}
}

// Capacity returns zero until there have been enough samples.
func (y *Yield) Capacity() Load {
	if y.uses < leastWeight {
		return 0
	}
	return Load(y.loads / y.uses)
}
