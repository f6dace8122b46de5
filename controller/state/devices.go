package state

import "github.com/heporcloud/hepor/protocol"

// grant picks the lowest devices that no attempt on h has. The caller has checked that there are enough.
func (h *Host) grant(spec *protocol.JobSpec) protocol.Grant {
	if spec.GPUs+spec.FPGAs == 0 {
		return protocol.Grant{}
	}
	var taken protocol.Grant
	/* rule:devices-taken */
	for _, attempt := range h.attempts {
		taken.GPUs, taken.FPGAs = taken.GPUs|attempt.Devices.GPUs, taken.FPGAs|attempt.Devices.FPGAs
	}
	return protocol.Grant{GPUs: lowest(^taken.GPUs, spec.GPUs), FPGAs: lowest(^taken.FPGAs, spec.FPGAs)}
}

func lowest(free protocol.DeviceSet, count protocol.Devices) (chosen protocol.DeviceSet) {
	for range count {
		chosen, free = chosen|free&-free, free&(free-1)
	}
	return chosen
}

// KeptPerGPU returns the cores that are kept free on h for each GPU that no task has.
func (s *State) KeptPerGPU(h *Host) protocol.CPU {
	capacity := h.Facts.Capacity
	if capacity.GPUs == 0 {
		return 0
	}
	return min(s.Settings.CoresPerGPU, capacity.CPU/2/protocol.CPU(capacity.GPUs))
}
