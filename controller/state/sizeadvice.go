package state

import (
	"github.com/heporcloud/hepor/internal/saturate"
	"github.com/heporcloud/hepor/protocol"
)

// Suggestions are rounded up to these.
const (
	coreStep   = protocol.Core / 10
	memoryStep = 64 * protocol.MiB
)

// Advice compares a kind's request with its use. It has no Verdict if the request is about right, or has been seen only
// once.
func (k *Kind) Advice() protocol.SizeAdvice {
	tally, asked := &k.Tally, k.Tally.Asked
	advice := protocol.SizeAdvice{
		Owner: k.Owner, Name: k.Name, Jobs: tally.Jobs, Asked: asked, Suggested: asked, Killed: tally.Killed,
		Barred: k.WhyNotShrunk,
	}
	used := &advice.Used
	for _, job := range tally.Used {
		used.CPU, used.Memory = max(used.CPU, job.CPU), max(used.Memory, job.Memory)
	}
	need := withMargin(*used)
	need.CPU, need.Memory = (need.CPU/coreStep+1)*coreStep, saturate.Mul(need.Memory/memoryStep+1, int64(memoryStep))

	// Use can pass a request on a host without cgroups, and memory that is not asked for is not limited.
	overCPU := used.CPU > asked.CPU+max(asked.CPU/4, coreStep)
	overMemory := used.Memory > asked.Memory+max(asked.Memory/4, 4*memoryStep)
	spareCPU := 3*need.CPU <= 2*asked.CPU
	spareMemory := used.Memory > 0 && saturate.Mul(need.Memory, 3) <= 2*asked.Memory
	if overCPU || spareCPU && len(tally.Used) > 0 {
		advice.Suggested.CPU = need.CPU
	}
	if tally.Killed > 0 {
		advice.Suggested.Memory = max(2*asked.Memory, need.Memory)
	} else if overMemory || spareMemory {
		advice.Suggested.Memory = need.Memory
	}
	switch {
	case tally.Killed > 0 || overCPU || overMemory:
		advice.Verdict, advice.AtStake = protocol.TooLittle, tally.Wasted.Joules()
	case len(tally.Used) > 1 && (spareCPU || spareMemory):
		advice.Verdict, advice.AtStake, advice.Freed = protocol.TooMuch, tally.Unneeded.Joules(), tally.Freed.Joules()
	}
	return advice
}
