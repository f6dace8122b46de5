package scheduler

import "github.com/heporcloud/hepor/protocol"

// resize follows what a right-sized job's waiting tasks take, which changes as they start or must run again.
func (e *entry) resize() {
	e.each = e.job.Each()
	e.least = e.each.CPU * protocol.CPU(e.need(e.job.Spec.Tasks))
}
