package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/scheduler/fleet"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/internal/saturate"
)

// bookings lists the flexible jobs and the hosts that they are booked on. Such a job is not in the queue: it requests a
// contract, is booked, and starts when its slot comes. Only one that gets no slot, or loses it, joins the queue.
type bookings struct {
	round *round

	// requested holds the jobs that want a contract, by ID, and booked those with a slot, by dueFirst.
	requested, booked []*queuedJob
	// hosts are those with bookings, in the order in which they got their first.
	hosts  []*Node
	byHost fleet.PerNode[hostBookings]
}

// jobBooking is the part of a job's record that concerns its contract.
type jobBooking struct {
	// requested is set while the job is in bookings.requested.
	requested bool
	// slot is the one by which it is sorted in bookings.booked, or nil.
	slot *state.Booking
	// reviewAfter is the end of its reviewCooldown.
	reviewAfter state.Time
	// rebookedIn is the last round that proposed another slot.
	rebookedIn uint64
}

type hostBookings struct {
	// listed is set while the host is in bookings.hosts.
	listed bool
	// inspectAt is when other hosts are next sought for its bookings, while it cannot take them.
	inspectAt state.Time
}

func (b *bookings) jobs() int { return len(b.requested) + len(b.booked) }

// update follows a change of a job, and reports whether it wants or has a slot. free says that it may start.
func (b *bookings) update(j *queuedJob, free bool) bool {
	job := j.job
	requests := free && job.Spec.Flexible() && job.Contract == nil && job.Waiting == job.Spec.Tasks && job.Started.IsZero()
	if requests != j.requested {
		j.requested, b.round.stale = requests, true
		b.requested = setMember(b.requested, j, requests, byID)
	}
	var slot *state.Booking
	if job.Booked() {
		slot = job.Contract.Slot
	}
	if slot != j.slot {
		if j.slot != nil {
			b.booked = setMember(b.booked, j, false, dueFirst)
		}
		j.slot, b.round.stale = slot, true
		if slot != nil {
			j.needs.UsesKeptCores = true // the cores kept for GPUs were taken into account when it was booked
			b.booked = setMember(b.booked, j, true, dueFirst)
		}
	}
	return requests || slot != nil
}

// due returns when a booked job must be looked at, which is at once if it has lost its hosts.
func (j *jobBooking) due() state.Time {
	if len(j.slot.Seats) == 0 {
		return 0
	}
	return j.slot.Start
}

func (j *jobBooking) bookedOn(n *Node) bool {
	return slices.ContainsFunc(j.slot.Seats, func(seat state.Seat) bool { return seat.Host == n.Host.Name })
}

func byID(a, b *queuedJob) int { return cmp.Compare(a.job.ID, b.job.ID) }

func dueFirst(a, b *queuedJob) int { return cmp.Or(cmp.Compare(a.due(), b.due()), byID(a, b)) }

// noteHost lists a host if it has gained bookings.
func (b *bookings) noteHost(n *Node) {
	if len(n.Calendar()) == 0 {
		return
	}
	if h := b.byHost.Of(n); !h.listed {
		h.listed, b.hosts = true, append(b.hosts, n)
	}
}

// pruneHosts drops the hosts that have no bookings left, committed or tentative.
func (b *bookings) pruneHosts() {
	b.hosts = slices.DeleteFunc(b.hosts, func(n *Node) bool {
		h := b.byHost.Of(n)
		h.listed = len(n.Host.Booked())+len(n.Calendar()) > 0
		return !h.listed
	})
}

// bootDelay returns how long a host that is woken now may wait before its boot begins, if only atOnce hosts boot at a
// time. It counts the hosts that are not up and have a booking soon.
func (b *bookings) bootDelay(atOnce int) time.Duration {
	if len(b.hosts) < atOnce {
		return 0
	}
	var longest time.Duration
	ahead, soon := 0, len(b.hosts)/atOnce+2
	for _, n := range b.hosts {
		boot, calendar := n.BootTime(), n.Calendar()
		down := n.Offer.Availability != Ready && n.Offer.Availability != Unavailable
		if down && len(calendar) > 0 && calendar[0].At <= b.round.Now.Add(saturate.Mul(boot, int64(soon))) {
			ahead, longest = ahead+1, max(longest, boot)
		}
	}
	return saturate.Mul(longest, int64(ahead/atOnce))
}
