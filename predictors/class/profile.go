package class

import (
	"math/bits"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// feature is something that is measured of a run. All but those of the counters are for each core that it asked for,
// so that a job does not become intensive by being large.
type feature int

const (
	// busy is in thousandths of the time, held in bytes, and the rates in bytes a second.
	busy feature = iota
	held
	diskRate
	networkRate
	// cycles and misses are those of a million instructions. cycles is 0 without counters.
	cycles
	misses
	features
)

// profile holds each feature. Its layout is stored.
type profile [features]int64

func profileOf(cores protocol.CPU, result *protocol.Result) (p profile) {
	perCore := func(amount int64) int64 { return ratio(amount, int64(protocol.Core), int64(cores)) }
	rate := func(moved protocol.Bytes) int64 {
		if rate := ratio(int64(moved), int64(time.Second), int64(result.Runtime)); rate >= int64(minRate) {
			return perCore(rate)
		}
		return 0
	}
	p[busy] = perCore(ratio(int64(result.CPUTime), Whole, int64(result.Runtime)))
	p[held] = perCore(int64(result.PeakMemory))
	if a := result.Activity; a != nil {
		p[diskRate], p[networkRate] = rate(a.Disk), rate(a.Network)
		if a.Instructions >= minInstructions {
			p[cycles], p[misses] = ratio(a.Cycles, 1e6, a.Instructions), ratio(a.CacheMisses, 1e6, a.Instructions)
		}
	}
	return p
}

// ratio returns a*b/c, at most 2^56, or 0 unless all three are positive.
func ratio(a, b, c int64) int64 {
	const most = 1 << 56
	if min(a, b, c) <= 0 {
		return 0
	}
	high, low := bits.Mul64(uint64(a), uint64(b))
	if high >= uint64(c) {
		return most
	}
	quotient, _ := bits.Div64(high, low, uint64(c))
	return int64(min(quotient, most))
}

// update moves p towards a run's profile. A run on a host without hardware counters leaves those features as they are.
func (p *profile) update(run profile) {
	for f := range cycles {
		p[f] = smooth(p[f], run[f])
	}
	if p[cycles] == 0 {
		p[cycles], p[misses] = run[cycles], run[misses]
	} else if run[cycles] > 0 {
		p[cycles], p[misses] = smooth(p[cycles], run[cycles]), smooth(p[misses], run[misses])
	}
}

// smooth gives the latest value a quarter of the weight. It rounds down, so that a mean can reach 0.
func smooth(mean, latest int64) int64 { return (3*mean + latest) / 4 }

// classify compares p with the medians, by the counters if it has them.
func (p *profile) classify(medians *profile) Class {
	by := [...]feature{busy, held, diskRate, networkRate}
	if p[cycles] > 0 && medians[cycles] > 0 {
		by[0], by[1] = cycles, misses
	}
	c := Normal
	for i, f := range by {
		if p[f] > 0 && p[f] >= medians[f] {
			c |= 1 << i
		}
	}
	return c
}
