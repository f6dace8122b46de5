package state

import (
	"slices"
	"time"
)

// ArrivalSlot is the resolution of an ArrivalProfile.
const ArrivalSlot = 30 * time.Minute

const (
	slotsPerDay  = int64(24 * time.Hour / ArrivalSlot)
	arrivalSlots = 8 * slotsPerDay
)

// ArrivalProfile records at what times of day work arrived in the last week.
type ArrivalProfile struct {
	// Minutes counts, for each slot of a ring, the minutes in which a job was submitted. A burst counts once.
	Minutes [arrivalSlots]uint8 `json:"minutes"`
	// Last is the Unix minute of the latest submit.
	Last int64 `json:"last"`
}

func slotOf(minute int64) int64 { return minute / int64(ArrivalSlot/time.Minute) }

func (r *ArrivalProfile) add(at Moment) {
	minute := at.UnixMilli / time.Minute.Milliseconds()
	if minute == r.Last || minute < 0 {
		return
	}
	slot, last := slotOf(minute), slotOf(r.Last)
	if slot < last || slot-last >= arrivalSlots { // the clock was set
		r.Minutes, last = [arrivalSlots]uint8{}, slot
	}
	for ; last < slot; last++ {
		r.Minutes[(last+1)%arrivalSlots] = 0
	}
	r.Minutes[slot%arrivalSlots] = min(r.Minutes[slot%arrivalSlots]+1, uint8(ArrivalSlot/time.Minute))
	r.Last = minute
}

// Expected returns in how many minutes of the slot around a time work usually arrives: the median of the last seven
// days, and no more than on the same day of last week, so that weekends stay quiet.
func (r *ArrivalProfile) Expected(at time.Time) int {
	slot, last := slotOf(at.Unix()/60), slotOf(r.Last)
	count := func(slot int64) int {
		if slot < 0 || slot > last || last-slot >= arrivalSlots {
			return 0
		}
		return int(r.Minutes[slot%arrivalSlots])
	}
	var days [7]int
	for i := range days {
		days[i] = count(slot - int64(i+1)*slotsPerDay)
	}
	weekAgo := days[6]
	slices.Sort(days[:])
	return min(days[3], weekAgo)
}

// Arrivals returns in how many minutes of an hour work has arrived, on average over the last week.
func (r *ArrivalProfile) Arrivals(now time.Time) float64 {
	last, minutes := slotOf(r.Last), 0
	for slot := max(slotOf(now.Unix()/60), last, arrivalSlots) - arrivalSlots + 1; slot <= last; slot++ {
		minutes += int(r.Minutes[slot%arrivalSlots])
	}
	return float64(minutes) / (time.Duration(arrivalSlots) * ArrivalSlot).Hours()
}
