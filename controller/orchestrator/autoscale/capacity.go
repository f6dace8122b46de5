package autoscale

// CapacityEstimator learns the capacity of a service's replicas on one model of host: the load at which one would use
// all its cores. It fits a line through zero, so the busiest samples count most and idle use hardly at all.
type CapacityEstimator struct {
	loads, uses float64
	atLeast     Load
}

// InheritCapacity starts from what an earlier leader learnt.
func InheritCapacity(capacity Load) *CapacityEstimator {
	return &CapacityEstimator{loads: inheritedWeight * float64(capacity), uses: inheritedWeight}
}

// Add takes in a replica's load, and the share of its cores that it used meanwhile.
func (e *CapacityEstimator) Add(load Load, use float64) {
	if use < minUse {
		e.atLeast = max(e.atLeast, load/minUse)
		return
	}
	if load <= 0 { // it is busy with something else, such as its start
		return
	}
	e.loads, e.uses = e.loads+float64(load)*use, e.uses+use*use
	if e.uses > capacityMemory {
		e.loads, e.uses = e.loads*capacityMemory/e.uses, capacityMemory
	}
}

// Capacity returns the estimate. Until a replica has been busy it is not sure, and only a lower bound.
func (e *CapacityEstimator) Capacity() (capacity Load, sure bool) {
	if e.uses == 0 {
		return e.atLeast, false
	}
	return Load(e.loads / e.uses), true
}
