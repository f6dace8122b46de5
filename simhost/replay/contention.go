package replay

import (
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/trace"
)

// The contention model is an assumption, for no public trace says how its tasks slowed each other. It knows nothing of
// classes. docs/research/replay.md states it in words.
const (
	// A task that misses the cache this often, or without that figure holds this much for each core that it uses, depends
	// on the memory system by half.
	halfMPI     = 0.01
	halfPerCore = 2 * protocol.GiB
	// diskRate is what a host's disks move in a second. Its network moves gigabit.
	diskRate = 500 * protocol.MiB
)

// shared holds a figure for each thing that tasks share and cannot reserve: the memory system, disks and the network.
type shared [3]float64

// dependence returns how far a task depends on each shared thing, and how much of a host's it takes, both from 0 to 1.
func dependence(usage *trace.Usage, step trace.Step, capacity protocol.CPU) (depends, takes shared) {
	memory := usage.MPI / (usage.MPI + halfMPI)
	if usage.MPI == 0 && step.Memory > 0 {
		memory = float64(step.Memory) / (float64(step.Memory) + float64(halfPerCore)*step.CPU.Cores())
	}
	disk, network := min(float64(usage.Disk)/float64(diskRate), 1), min(float64(usage.Network)/float64(gigabit), 1)
	return shared{memory, disk, network}, shared{memory * float64(step.CPU) / float64(capacity), disk, network}
}

// contended returns how many times as long as by itself a task takes, where all tasks together take total.
func contended(strength float64, depends, takes, total shared) float64 {
	factor := 1.0
	for i := range total {
		factor += strength * depends[i] * max(total[i]-takes[i], 0)
	}
	return factor
}
