package autoscale

const (
	// minUse is how busy a replica must be for its load to say more of its capacity than a lower bound.
	minUse = 0.1
	// Weights are in samples of a fully busy replica: that at which older ones fade, and that of an inherited figure.
	yieldMemory    = 200
	inheritedYield = 10
)

// Yield learns the capacity of a service's replicas on one model of host: the load at which one would use all its
// cores. It fits a line through zero, so the busiest samples count most and a replica's idle use hardly at all.
type Yield struct {
	loads, uses float64
	atLeast     Load
}

// InheritYield starts from what an earlier leader learnt.
func InheritYield(capacity Load) *Yield {
	return &Yield{loads: inheritedYield * float64(capacity), uses: inheritedYield}
}

// Add takes in a replica's load, and the share of its cores that it used meanwhile.
func (y *Yield) Add(load Load, use float64) {
	if use < minUse {
		y.atLeast = max(y.atLeast, load/minUse)
		return
	}
	if load <= 0 { // it is busy with something else, such as its start
		return
	}
	y.loads, y.uses = y.loads+float64(load)*use, y.uses+use*use
	if y.uses > yieldMemory {
		y.loads, y.uses = y.loads*yieldMemory/y.uses, yieldMemory
	}
}

// Capacity is zero while no replica has had any load, and is not sure until one has been busy.
func (y *Yield) Capacity() (capacity Load, sure bool) {
	if y.uses == 0 {
		return y.atLeast, false
	}
	return Load(y.loads / y.uses), true
}
