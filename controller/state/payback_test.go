package state_test

import (
	"math"
	"testing"
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

func TestAMoveCostsWhatEquation5SaysUntilOneHasBeenMeasured(t *testing.T) {
	var moves state.Moves
	cost, _ := moves.Estimate(1e9)
	if math.Abs(float64(cost)-532.165) > 1e-6 {
		t.Errorf("1,000 MB cost %g J", cost)
	}
	moves.EnergyPerGiB, moves.PerGiB = 100_000, protocol.Duration(3*time.Second)
	cost, takes := moves.Estimate(2 * protocol.GiB)
	if cost != 200 || takes != 6*time.Second {
		t.Errorf("2 GiB cost %g J and take %v", cost, takes)
	}
}
