package feasibility

import "github.com/heporcloud/hepor/controller/scheduler/fleet"

// DecideKeptCores sets UsesKeptCores if the eligible hosts could not run the job without those cores, even when empty.
func (r *Requirements) DecideKeptCores(f *fleet.Fleet) {
	r.UsesKeptCores = false
	if !f.AnyGPUs() {
		return
	}
	need := r.Together(r.spec.Tasks)
	for _, n := range f.Nodes {
		if !r.Eligible(n) {
			continue
		}
		need -= r.Slots(n.Host.Facts.Capacity.Minus(n.Offer.Foreign), n)
		if need <= 0 {
			return
		}
	}
	r.UsesKeptCores = true
}

// RefreshKeptCores is DecideKeptCores if the hosts have changed since its last call, or after ExpireKeptCores.
func (r *Requirements) RefreshKeptCores(f *fleet.Fleet) {
	if r.shapeVersion != f.ShapeVersion() {
		r.DecideKeptCores(f)
		r.shapeVersion = f.ShapeVersion()
	}
}

// ExpireKeptCores makes the next RefreshKeptCores decide again.
func (r *Requirements) ExpireKeptCores() { r.shapeVersion = 0 }
