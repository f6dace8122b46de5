package contracts

import (
	"math"

	"github.com/heporcloud/hepor/internal/saturate"
	"github.com/heporcloud/hepor/protocol"
)

// Saving returns how much less one contract uses than another, to a tenth of a percent.
func Saving(contract, against *protocol.Contract) protocol.Saving {
	return protocol.Saving{
		Energy: percentBelow(&contract.Energy, &against.Energy), Cost: percentBelow(contract.Cost, against.Cost),
		CO2: percentBelow(contract.CO2, against.CO2),
	}
}

func percentBelow[T ~float64](value, base *T) float64 {
	if value == nil || base == nil || *base == 0 {
		return 0
	}
	// By way of an integer the result is finite, and never -0.
	const limit = 1e15
	tenths := saturate.FromFloat[int64](math.Round(1000 * float64(*base-*value) / math.Abs(float64(*base))))
	return float64(min(max(tenths, -limit), limit)) / 10
}

// MarkBest marks the contract that saves most, or of equals the first. One that is late counts only if all are.
func MarkBest(contracts []*protocol.Contract, goal protocol.Goal) {
	best := contracts[0]
	for _, other := range contracts {
		if best.Late && !other.Late || best.Late == other.Late && other.Saving.Of(goal) > best.Saving.Of(goal) {
			best = other
		}
	}
	best.Best = true
}
