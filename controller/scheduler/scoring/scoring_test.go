package scoring

import (
	"math"
	"testing"
	"time"

	"github.com/heporcloud/hepor/controller/scheduler/fleet"
	"github.com/heporcloud/hepor/controller/scheduler/internal/schedtest"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

func TestCostAgainstArithmetic(t *testing.T) {
	c := schedtest.New(t)
	n, empty := c.AddHost("a", schedtest.Cores(4)), NewScorer(0, 0.5, 0, 4*protocol.Core)
	full := NewScorer(0, 0.5, 4*protocol.Core, 4*protocol.Core)
	// One of four cores adds 25 W. Of the 95 W for being on it pays 0.15 + 0.25 x (0.5 + 2.5 x 0.75), or 70.65625 W.
	for name, test := range map[string]struct {
		scorer Scorer
		offer  fleet.Offer
		joules float64
	}{
		"stays on":     {empty, fleet.Offer{Availability: fleet.Ready, StaysOn: true}, 2500},
		"hot":          {empty, fleet.Offer{Availability: fleet.Ready, StaysOn: true, Heat: 1}, 3750},
		"full cluster": {full, fleet.Offer{Availability: fleet.Ready, StaysOn: true}, 3500},
		"could sleep":  {empty, fleet.Offer{Availability: fleet.Ready}, 9565.625},
		"asleep": {
			empty, fleet.Offer{Availability: fleet.Asleep},
			9565.625 + float64(state.SwitchingCost(n.Host.Model()).Joules()),
		},
	} {
		c.Offer(n, test.offer)
		got := test.scorer.Cost(&Candidate{Node: n, Slots: 4}, protocol.Core, 100*time.Second)
		if math.Abs(float64(got)-test.joules) > 1e-6 {
			t.Errorf("%s: got %f J, want %f", name, float64(got), test.joules)
		}
	}
}

func TestTheSpeedWeightTradesEnergyForTime(t *testing.T) {
	for weight, waitWins := range map[float64]bool{0: true, 0.4: true, 0.6: false, 1: false} {
		s := NewScorer(0, weight, 0, 1)
		now, halfTheEnergyInTwiceTheTime := s.Score(200, 0, time.Minute), s.Score(100, schedtest.Minute(1), time.Minute)
		if (halfTheEnergyInTwiceTheTime < now) != waitWins {
			t.Errorf("at the weight %v the scores are %v and %v", weight, now, halfTheEnergyInTwiceTheTime)
		}
	}
}
