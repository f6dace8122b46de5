package state

import "github.com/heporcloud/hepor/protocol"

// RemovedEnergy sums the accounts of the hosts that have been removed, by use.
type RemovedEnergy struct {
	Tasks     protocol.Energy `json:"tasks"`
	Idle      protocol.Energy `json:"idle"`
	Off       protocol.Energy `json:"off"`
	Switching protocol.Energy `json:"switching"`
}

func (r *RemovedEnergy) add(host *HostEnergy) {
	r.Tasks, r.Idle = r.Tasks.Plus(host.Tasks), r.Idle.Plus(host.Idle)
	r.Off, r.Switching = r.Off.Plus(host.Off), r.Switching.Plus(host.Switching)
}

// Account returns r as if it were one host's.
func (r *RemovedEnergy) Account() HostEnergy {
	return HostEnergy{Tasks: r.Tasks, Idle: r.Idle, Off: r.Off, Switching: r.Switching}
}
