package accounting

import (
	"maps"
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/internal/saturate"
	"github.com/heporcloud/hepor/protocol"
)

// Receipt sums what a job's attempts have used so far. It leaves Contract, Currency and Emulated to the caller.
func Receipt(job *state.Job) protocol.Receipt {
	receipt := protocol.Receipt{
		ID: job.ID, Name: job.Spec.Name, Owner: job.Owner, State: job.State, Hosts: []protocol.HostShare{},
		Energy: job.Energy.Total.Joules(), Source: job.Energy.Source(), Estimated: job.Energy.Estimated.Joules(),
		Sizes:   taskSizes(job),
		Charges: chargesOf(job.Energy, job.Bill),
	}
	attempts, energy := map[protocol.HostName]int{}, map[protocol.HostName]protocol.Millijoules{}
	for _, attempt := range job.Attempts() {
		attempts[attempt.Host]++
		energy[attempt.Host] = saturate.Add(energy[attempt.Host], attempt.Energy.Total)
		if arrival := attempt.Arrival; arrival != nil && arrival.Failure == "" && !attempt.Started.IsZero() {
			receipt.Moves++
		}
		if result := attempt.Result; result != nil && (attempt.Arrival == nil || !attempt.Arrival.Aborted) {
			receipt.Runtime = saturate.Add(receipt.Runtime, result.Runtime)
			receipt.CPUTime = saturate.Add(receipt.CPUTime, result.CPUTime)
			receipt.PeakMemory = max(receipt.PeakMemory, result.PeakMemory)
		}
	}
	addPrunedAttempts(job, &receipt, attempts, energy)
	for _, host := range slices.Sorted(maps.Keys(attempts)) {
		receipt.Hosts = append(receipt.Hosts,
			protocol.HostShare{Host: host, Attempts: attempts[host], Energy: energy[host].Joules()})
	}
	return receipt
}

// addPrunedAttempts adds to a receipt, and to its sums by host, the old attempts of which a service keeps only totals.
func addPrunedAttempts(job *state.Job, receipt *protocol.Receipt, attempts map[protocol.HostName]int,
	energy map[protocol.HostName]protocol.Millijoules,
) {
	if job.Service == nil {
		return
	}
	const second = protocol.Duration(time.Second)
	for host, used := range job.Service.Pruned {
		attempts[host] += used.Attempts
		energy[host] = saturate.Add(energy[host], used.Energy.Total)
		receipt.PeakMemory = max(receipt.PeakMemory, used.PeakMemory)
		receipt.Runtime = saturate.Add(receipt.Runtime, saturate.Mul(second, used.RunSeconds))
		receipt.CPUTime = saturate.Add(receipt.CPUTime, saturate.Mul(second, used.CPUSeconds))
	}
}

// taskSizes returns what one task asked for, and the most that any attempt had reserved and used.
func taskSizes(job *state.Job) protocol.TaskSizes {
	sizes := protocol.TaskSizes{Asked: job.Spec.Each()}
	raise := func(peak *protocol.Resources, by protocol.Resources) {
		peak.CPU, peak.Memory = max(peak.CPU, by.CPU), max(peak.Memory, by.Memory)
	}
	for _, attempt := range job.Attempts() {
		raise(&sizes.Reserved, attempt.Reserved)
		sizes.Reserved.GPUs, sizes.Reserved.FPGAs = attempt.Reserved.GPUs, attempt.Reserved.FPGAs
		raise(&sizes.Used, attempt.Used())
	}
	return sizes
}
