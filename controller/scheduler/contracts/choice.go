package contracts

import (
	"math"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// Choice is a placement for one of a job's requests.
type Choice struct {
	Placement
	// Request is the index of the request that it meets.
	Request int
}

// Choose returns the placement that serves a goal best, among those for several requests of one job. The board's rates
// must be the goal's. For protocol.Balance, only placements that use less energy than limit are compared.
func (b *Board) Choose(requests []Request, goal protocol.Goal, limit protocol.Joules) (best Choice) {
	if goal == protocol.Balance {
		return b.balanced(requests, limit)
	}
	for i := range requests {
		if p := b.Cheapest(&requests[i]); p.Exists() && (!best.Exists() || p.score < best.score) {
			best = Choice{p, i}
		}
	}
	return best
}

func (b *Board) balanced(requests []Request, limit protocol.Joules) Choice {
	var choices []Choice
	var points []Point
	for i := range requests {
		for _, p := range b.find(&requests[i], paretoFront) {
			if energy := b.Energy(&p, nil); energy < limit*(1-1e-6) {
				choices, points = append(choices, Choice{p, i}), append(points, Point{p.Start.Sub(b.Now), energy})
			}
		}
	}
	if len(choices) == 0 {
		return Choice{}
	}
	return choices[Narrow(points)]
}

// Point is a candidate's delay and energy.
type Point struct {
	Delay  time.Duration
	Energy protocol.Joules
}

// Narrow returns the index of the point nearest to the origin, once each axis has been scaled to run from 0
// at its least value to 1 at its greatest. Of two that are equally near, it takes the one with less energy.
func Narrow(points []Point) (best int) {
	low, high := points[0], points[0]
	for _, p := range points {
		low = Point{min(low.Delay, p.Delay), min(low.Energy, p.Energy)}
		high = Point{max(high.Delay, p.Delay), max(high.Energy, p.Energy)}
	}
	nearest := math.Inf(1)
	for i, p := range points {
		distance := math.Hypot(scaled(p.Delay, low.Delay, high.Delay), scaled(p.Energy, low.Energy, high.Energy))
		if distance < nearest || distance == nearest && p.Energy < points[best].Energy {
			best, nearest = i, distance
		}
	}
	return best
}

func scaled[T time.Duration | protocol.Joules](value, low, high T) float64 {
	if high == low {
		return 0
	}
	return float64(value-low) / float64(high-low)
}
