package tariff

import (
	"cmp"
	"slices"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// Times are Unix seconds, so weeks begin on Thursday.
const (
	minute int64 = 60
	hour         = 60 * minute
	day          = 24 * hour
	week         = 7 * day
	// maxSpan keeps the integral of the largest rate within 63 bits.
	maxSpan = 2 * 365 * day
)

// Signal is one quantity over time: a plan, a series, a plan until a series begins, or nothing. A change replaces it
// and never writes to its slices, so a copy stays valid.
type Signal struct {
	Plan protocol.RatePlan `json:"plan,omitzero"`
	// Offsets are those of the plan's zone.
	Offsets []Offset `json:"offsets,omitempty"`
	Series  []Point  `json:"series,omitempty"`

	// line is the series, which is known up to end, and its forecast up to horizon. weekly holds at all other times.
	line         steps
	end, horizon int64
	weekly       steps
	// gaps holds the start and the end of each span within the series for which it has no data.
	gaps []int64
	// before is the plan by itself, if there is a series too.
	before *Signal
}

// IsSet reports whether s has rates.
func (s *Signal) IsSet() bool { return s.weekly.starts != nil }

func (s *Signal) derive() {
	switch {
	case len(s.Series) > 0:
		s.deriveSeries()
		s.deriveBefore()
	case s.hasPlan():
		s.weekly, _ = weekOf(s.Plan) // it was checked when it was set
	}
}

func (s *Signal) hasPlan() bool { return s.Plan.Constant != nil || len(s.Plan.Timetable) > 0 }

func (s *Signal) deriveBefore() {
	if s.hasPlan() {
		s.before = &Signal{Plan: s.Plan, Offsets: s.Offsets}
		s.before.derive()
	}
}

// After returns the series s with the plan of an earlier signal, if that has one and the series has not begun.
func (s *Signal) After(earlier *Signal, now time.Time) Signal {
	both := *s
	if s.Series[0].From > now.Unix() {
		both.Plan, both.Offsets = earlier.Plan, earlier.Offsets
		both.deriveBefore()
	}
	return both
}

// Planned reports whether a plan gives the rate at a time.
func (s *Signal) Planned(at time.Time) bool {
	return s.hasPlan() && (s.Series == nil || at.Unix() < s.Series[0].From)
}

// Mean returns the mean rate that is expected over a span, or at from if the span is empty. It is 0 if s is unset.
func (s *Signal) Mean(from, until time.Time) Rate {
	if !s.IsSet() {
		return 0
	}
	start := from.Unix()
	end := min(max(until.Unix(), start+1), start+maxSpan)
	switch {
	case s.Series == nil:
		return Rate(s.localArea(start, end) / (end - start))
	case s.Planned(from):
		begins := min(s.Series[0].From, end)
		return Rate((s.before.localArea(start, begins) + s.seriesArea(begins, end)) / (end - start))
	default:
		return Rate(s.seriesArea(start, end) / (end - start))
	}
}

// seriesArea integrates the series and its forecast.
func (s *Signal) seriesArea(start, end int64) int64 {
	area := s.weekly.weeklyArea(end) - s.weekly.weeklyArea(start)
	if low, high := max(start, s.Series[0].From), min(end, s.horizon); low < high {
		area += s.line.area(high) - s.line.area(low) - s.weekly.weeklyArea(high) + s.weekly.weeklyArea(low)
	}
	return area
}

// localArea integrates the timetable piece by piece between changes of the clocks, so that an hour that is skipped
// counts for nothing and one that is repeated counts twice.
func (s *Signal) localArea(start, end int64) (area int64) {
	next, _ := slices.BinarySearchFunc(s.Offsets, start+1, func(o Offset, at int64) int {
		return cmp.Compare(o.From, at)
	})
	for ; start < end; next++ {
		stop, offset := end, int64(0)
		if next < len(s.Offsets) {
			stop = min(end, s.Offsets[next].From)
		}
		if len(s.Offsets) > 0 {
			offset = s.Offsets[max(next-1, 0)].Seconds
		}
		area += s.weekly.weeklyArea(stop+offset) - s.weekly.weeklyArea(start+offset)
		start = stop
	}
	return area
}

// Known reports whether the rates over a span were given rather than forecast.
func (s *Signal) Known(from, until time.Time) bool {
	if s.Series == nil {
		return s.IsSet()
	}
	start := from.Unix()
	end := max(until.Unix(), start+1)
	passed, _ := slices.BinarySearch(s.gaps, start+1)
	inGap := passed%2 == 1 || passed < len(s.gaps) && s.gaps[passed] < end
	return (start >= s.Series[0].From || s.before != nil) && end <= s.end && !inGap
}

// Extent returns the span that the series covers, or zero times without one.
func (s *Signal) Extent() (from, until time.Time) {
	if s.Series == nil {
		return from, until
	}
	return time.Unix(s.Series[0].From, 0).UTC(), time.Unix(s.end, 0).UTC()
}
