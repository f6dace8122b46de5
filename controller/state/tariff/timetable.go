package tariff

import (
	"slices"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

const (
	// maxLines allows a line for each half hour of the week.
	maxLines = 7 * 48
	// zoneYears is how far ahead a zone's changes of the clocks are kept. The last offset holds from then on.
	zoneYears = 50
)

// Offset is how far a zone is ahead of UTC from a Unix second on.
type Offset struct {
	From    int64 `json:"from"`
	Seconds int64 `json:"seconds"`
}

// OffsetsOf returns a zone's offsets from a week before now on. One controller looks them up for all, because their
// zone databases may differ.
func OffsetsOf(zone *time.Location, now time.Time) []Offset {
	var offsets []Offset
	last := now.AddDate(zoneYears, 0, 0)
	for at := now.AddDate(0, 0, -7).In(zone); at.Before(last); {
		if _, seconds := at.Zone(); len(offsets) == 0 || offsets[len(offsets)-1].Seconds != int64(seconds) {
			offsets = append(offsets, Offset{From: at.Unix(), Seconds: int64(seconds)})
		}
		_, end := at.ZoneBounds()
		if end.IsZero() {
			break
		}
		if !end.After(at) { // where a rule takes over from the table, a leap year's bounds end a day early
			end = at.Add(24 * time.Hour)
		}
		at = end
	}
	return offsets
}

// Planned returns the signal of a plan, with the offsets of its zone. An empty plan gives an unset signal.
func Planned(quantity protocol.Quantity, plan protocol.RatePlan, offsets []Offset) (Signal, error) {
	var constant float64
	if plan.Constant != nil {
		constant = *plan.Constant
	}
	if err := quantity.Check(constant); err != nil || plan.Constant == nil && len(plan.Timetable) == 0 {
		return Signal{}, err
	}
	if len(plan.Timetable) > maxLines {
		return Signal{}, protocol.Invalid.Errorf("a timetable may have %d lines, not %d", maxLines, len(plan.Timetable))
	}
	for _, line := range plan.Timetable {
		if err := quantity.Check(line.Value); err != nil {
			return Signal{}, protocol.Invalid.Errorf("%v: %v", line.When, err)
		}
	}
	if len(plan.Timetable) == 0 {
		plan, offsets = protocol.RatePlan{Constant: plan.Constant}, nil
	}
	weekly, err := weekOf(plan)
	return Signal{Plan: plan, Offsets: offsets, weekly: weekly}, err
}

func weekOf(plan protocol.RatePlan) (steps, error) {
	var weekly steps
	for second := int64(0); second < week; second += minute {
		local, value := time.Unix(second, 0).UTC(), plan.Constant
		for i, line := range slices.Backward(plan.Timetable) {
			if (protocol.Hours{line.When}).Contains(local) {
				value = &plan.Timetable[i].Value
				break
			}
		}
		if value == nil {
			return steps{}, protocol.Invalid.Errorf("the timetable has no value for %s; add a line, or a value for all "+
				"other hours", local.Format("Monday 15:04"))
		}
		weekly.add(second, rateOf(*value))
	}
	return weekly, nil
}
