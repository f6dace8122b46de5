package scheduler

import (
	"slices"
	"sort"

	"github.com/heporcloud/hepor/controller/state"
)

// allUp returns when all listed hosts could be ready.
func (q *hostSearch) allUp() state.Time {
	at := q.round.Now
	for _, n := range q.nodes {
		at = max(at, n.From)
	}
	return at
}

// earliest returns the first time at which the listed hosts have room for need tasks, or state.Never, and whether that
// is no later than allUp. Only a job that may be the head of the queue looks beyond.
func (q *hostSearch) earliest(j *queuedJob, need int, allUp state.Time, mayBeHead bool) (at state.Time, soon bool) {
	if q.slotsAt(j, q.round.Now) >= need {
		return q.round.Now, true
	}
	limit := allUp
	soon = q.slotsAt(j, allUp) >= need
	if !soon {
		if !mayBeHead {
			return state.Never, false
		}
		limit = state.Never
	}
	times := q.releaseTimes(limit)
	if first := q.firstWithRoom(j, times, need); first < len(times) {
		return times[first], soon
	}
	return state.Never, false
}

// firstWithRoom returns the index of the first time at which need tasks fit, or len(times). It bisects, since room
// grows with time. That is not so where there are bookings, and the nearest times are then tried one by one.
func (q *hostSearch) firstWithRoom(j *queuedJob, times []state.Time, need int) int {
	near := 0
	for ; len(q.bookings.booked) > 0 && near < min(len(times), nearStarts); near++ {
		if q.slotsAt(j, times[near]) >= need {
			return near
		}
	}
	return near + sort.Search(len(times)-near, func(i int) bool { return q.slotsAt(j, times[near+i]) >= need })
}

// slotsAt counts the tasks that would fit on the listed hosts at a time, going by the clock of each.
func (q *hostSearch) slotsAt(j *queuedJob, start state.Time) (slots int) {
	span := q.backfill.span(j)
	for _, n := range q.nodes {
		end := start.Add(1) // only claims make the end matter
		if len(n.Claims) > 0 {
			end = start.Add(atClock(span, n))
		}
		slots += j.needs.Slots(n.Room(start, end), n)
	}
	return slots
}

// releaseTimes lists in order the times after now, up to a limit, at which a listed host gains room. The result is
// valid until the next call.
func (q *hostSearch) releaseTimes(limit state.Time) []state.Time {
	now := q.round.Now
	q.times = q.times[:0]
	note := func(at state.Time) {
		if at > now && at <= limit && (len(q.times) == 0 || at != q.times[len(q.times)-1]) {
			q.times = append(q.times, at)
		}
	}
	for _, n := range q.nodes {
		n.EachRelease(now, note)
	}
	slices.Sort(q.times)
	q.times = slices.Compact(q.times)
	return q.times
}

// needsWake reports whether the listed hosts that are on or on their way are too few, and a sleeping one has room.
func (q *hostSearch) needsWake(j *queuedJob, need int) bool {
	asleep := false
	for _, n := range q.nodes {
		slots := j.needs.Slots(n.Room(n.From, n.From.Add(atClock(q.backfill.span(j), n))), n)
		if n.Offer.Availability == Asleep && !n.Woken() {
			asleep = asleep || slots > 0
		} else if n.Offer.Availability != Stopping {
			need -= slots
		}
	}
	return need > 0 && asleep
}

// scoreLaterStarts tries a few starts after the earliest: when all hosts could be up, and at growing distances up to
// the latest. Each is moved back to the last time at which a host gains room.
func (q *hostSearch) scoreLaterStarts(j *queuedJob, left int, earliest, latest, allUp state.Time) {
	if latest == earliest {
		return
	}
	times, tried := q.releaseTimes(latest), earliest
	window := latest.Sub(earliest)
	marks := [...]state.Time{allUp, earliest.Add(window / 16), earliest.Add(window / 4), latest}
	slices.Sort(marks[:])
	for _, mark := range marks {
		at := sort.Search(len(times), func(i int) bool { return times[i] > mark })
		if at > 0 && times[at-1] > tried {
			tried = times[at-1]
			q.scoreStart(j, left, tried)
		}
	}
}
