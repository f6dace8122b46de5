package tariff

import (
	"cmp"
	"slices"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

const (
	// maxPoints bounds a series. It is enough for quarter hours, over the past that is kept and a year ahead.
	maxPoints = 42_000
	// retention is how much of the past a series keeps, for its forecast.
	retention = 8 * week
)

// Point is a rate from a Unix second on.
type Point struct {
	From int64 `json:"t"`
	Rate Rate  `json:"r"`
}

func byTime(p Point, at int64) int { return cmp.Compare(p.From, at) }

// Recent returns the points that a series would keep. They must be in order.
func Recent(points []protocol.RatePoint, now time.Time) []protocol.RatePoint {
	if len(points) == 0 {
		return nil
	}
	oldest := min(now.Unix(), points[len(points)-1].Time.Unix()) - retention
	for len(points) > 1 && points[1].Time.Unix() <= oldest {
		points = points[1:]
	}
	return points
}

// CheckPoints reports why points cannot extend a series.
func CheckPoints(quantity protocol.Quantity, points []protocol.RatePoint) error {
	if len(points) == 0 {
		return protocol.Invalid.Errorf("a series needs at least one point")
	}
	for i, point := range points {
		err := quantity.Check(point.Value)
		switch year := point.Time.UTC().Year(); {
		case year < 1970 || year > 2200:
			err = protocol.Invalid.Errorf("the year is not from 1970 to 2200")
		case i > 0 && point.Time.Unix() <= points[i-1].Time.Unix():
			err = protocol.Invalid.Errorf("it is not later than the point before it; sort them, and give each time once")
		}
		if err != nil {
			return protocol.Invalid.Errorf("the point at %s: %v", point.Time.UTC().Format(time.RFC3339), err)
		}
	}
	return nil
}

// Extended returns s with points in the place of those that it has over their span, and without its distant past.
// A plan is dropped.
func (s *Signal) Extended(quantity protocol.Quantity, points []protocol.RatePoint, now time.Time) (Signal, error) {
	if err := CheckPoints(quantity, points); err != nil {
		return Signal{}, err
	}
	before, _ := slices.BinarySearchFunc(s.Series, points[0].Time.Unix(), byTime)
	after, _ := slices.BinarySearchFunc(s.Series, points[len(points)-1].Time.Unix()+1, byTime)
	series := append(make([]Point, 0, before+len(points)+len(s.Series)-after), s.Series[:before]...)
	for _, point := range points {
		series = append(series, Point{From: point.Time.Unix(), Rate: rateOf(point.Value)})
	}
	series = append(series, s.Series[after:]...)
	old, _ := slices.BinarySearchFunc(series, min(now.Unix(), series[len(series)-1].From)-retention+1, byTime)
	extended := Signal{Series: series[max(old-1, 0):]}
	if len(extended.Series) > maxPoints {
		return Signal{}, protocol.TooLarge.Errorf("the series would have %d points from eight weeks ago on, and may "+
			"have %d; upload less of the future, or longer steps", len(extended.Series), maxPoints)
	}
	extended.derive()
	return extended, nil
}

// deriveSeries builds the step function of the series, finds its gaps and its end, and forecasts the rest.
func (s *Signal) deriveSeries() {
	s.line, s.gaps = newSteps(len(s.Series)+slotsAhead+1), nil
	// The last point holds as long as the shorter of the two before it did, so that a gap does not stretch it.
	step, earlier := hour, maxSpan
	for i, point := range s.Series {
		s.line.add(point.From, point.Rate)
		if i == 0 {
			continue
		}
		previous := s.Series[i-1].From
		length := point.From - previous
		if i > 1 && step <= hour && length > max(2*step, hour) {
			s.gaps = append(s.gaps, previous+step, point.From)
		}
		step, earlier = min(length, earlier), length
	}
	s.end = s.Series[len(s.Series)-1].From + step
	s.forecast()
}
