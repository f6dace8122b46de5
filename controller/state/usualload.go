package state

import (
	"slices"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

const usualHours = 8 * 24

// UsualLoad records how much CPU the jobs without a contract held in each hour of the last week, as they end.
type UsualLoad struct {
	// Held is a ring of hours of engine time, each in millicore seconds.
	Held [usualHours]int64 `json:"held"`
	// Last is the hour in which the latest job ended.
	Last int64 `json:"last"`
}

func (u *UsualLoad) add(job *Job) {
	const hour = Time(time.Hour)
	now := int64(job.Ended.Time / hour)
	for u.Last = max(u.Last, now-usualHours); u.Last < now; u.Last++ {
		u.Held[(u.Last+1)%usualHours] = 0
	}
	tasks, each := job.Tasks, job.Spec.Cores
	if job.Spec.Gang {
		tasks, each = tasks[:1], job.Spec.Width()
	}
	for i := range tasks {
		attempt := tasks[i].Attempt
		if attempt == nil {
			continue
		}
		for from := max(attempt.Placed.Time, Time(now-usualHours+1)*hour); from < attempt.Ended.Time; {
			until := min((from/hour+1)*hour, attempt.Ended.Time)
			u.Held[from/hour%usualHours] += int64(each) * int64(until.Sub(from)/time.Second)
			from = until
		}
	}
}

// Expected returns the CPU that is usually held at the hour of the day in which a time falls: the median of the seven
// days before now.
func (u *UsualLoad) Expected(now, at Time) protocol.CPU {
	present, hour := int64(now/Time(time.Hour)), int64(at/Time(time.Hour))
	hour -= (hour - present) / 24 * 24
	var days [7]int64
	for i := range days {
		hour -= 24
		if hour >= 0 && hour <= u.Last && u.Last-hour < usualHours {
			days[i] = u.Held[hour%usualHours]
		}
	}
	slices.Sort(days[:])
	return protocol.CPU(days[3] / int64(time.Hour/time.Second))
}

// Peak returns the most CPU that was held in any hour.
func (u *UsualLoad) Peak() protocol.CPU {
	return protocol.CPU(slices.Max(u.Held[:]) / int64(time.Hour/time.Second))
}
