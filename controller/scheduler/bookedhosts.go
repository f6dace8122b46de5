package scheduler

import (
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/internal/saturate"
)

// inspectEvery is how often other hosts are sought for the bookings of one that is in trouble.
const inspectEvery = time.Minute

// keepBookedHosts has each host with bookings kept on or woken for the first, and moves those of hosts in trouble.
func (s *Scheduler) keepBookedHosts() {
	s.desk.hosts = slices.DeleteFunc(s.desk.hosts, func(n *Node) bool {
		n.hasBooked = len(n.Host.Booked())+len(n.calendar()) > 0
		return !n.hasBooked
	})
	inspect, turn := false, s.bootQueue()
	for _, n := range s.desk.hosts { // a booking that is moved here adds its host, for the next round
		calendar := n.calendar()
		if len(calendar) == 0 {
			continue
		}
		first := calendar[0]
		if s.needFrom(n, first.At); n.offer.Availability == Asleep && n.offer.Ineligible == "" {
			s.wakeForBooking(n, first, turn)
		}
		closing := n.offer.Closes != 0 && n.offer.Closes < calendar[len(calendar)-1].At
		if n.offer.Ineligible == "" && !closing {
			n.inspectAt = 0
			continue
		}
		if s.now >= n.inspectAt {
			n.inspectAt, inspect = s.now.Add(inspectEvery), true
		}
		s.plan.Again = min(s.plan.Again, n.inspectAt)
	}
	if inspect {
		s.moveBroken()
	}
	s.review()
}

// wakeForBooking asks for a host in time for its first booking, although it may have to wait its turn to boot.
func (s *Scheduler) wakeForBooking(n *Node, first state.Step, turn time.Duration) {
	if at := wakeTime(n, first.At.Add(-turn)); at > s.now {
		// The queue shows only as its bookings come near, so look again by the time that all could be in it.
		waves := len(s.desk.hosts) / s.state.Settings.BootsAtOnce
		if look := wakeTime(n, first.At.Add(-saturate.Mul(n.Host.Model().Boot.Time.Std(), int64(waves)))); look > s.now {
			at = min(at, look)
		}
		s.plan.Again = min(s.plan.Again, at)
		return
	}
	if s.spareBoot(n, first.At) {
		return
	}
	at := slices.IndexFunc(s.desk.booked, func(e *entry) bool { return e.changed != s.round && e.seatedOn(n) })
	if s.ledger.beginTrial(); at >= 0 && s.ledger.afford(n, first.Held.CPU, 1) > 0 {
		s.ledger.spend(n, first.Held.CPU)
		s.wakeFor(s.desk.booked[at], n, first.At.Add(-turn))
	}
}

// bootQueue returns how long a host that is woken now may have to wait its turn, since only so many boot at once. It
// counts the hosts that are not up and have a booking soon.
func (s *Scheduler) bootQueue() (wait time.Duration) {
	atOnce := s.state.Settings.BootsAtOnce
	if len(s.desk.hosts) < atOnce {
		return 0
	}
	ahead, soon := 0, len(s.desk.hosts)/atOnce+2
	for _, n := range s.desk.hosts {
		boot, calendar := n.Host.Model().Boot.Time.Std(), n.calendar()
		down := n.offer.Availability != Ready && n.offer.Availability != Unavailable
		if down && len(calendar) > 0 && calendar[0].At <= s.now.Add(saturate.Mul(boot, int64(soon))) {
			ahead, wait = ahead+1, max(wait, boot)
		}
	}
	return saturate.Mul(wait, int64(ahead/atOnce))
}

// moveBroken finds other slots for the bookings to come whose hosts cannot take them. One for which there is none
// stays, since its host may yet recover.
func (s *Scheduler) moveBroken() {
	tried := 0
	for _, e := range s.desk.booked {
		if e.due() <= s.now || e.changed == s.round {
			continue
		}
		if cause := s.broken(e); cause != "" {
			if slot := s.replacement(e); slot != nil {
				s.rebook(e, slot, cause)
			}
			if tried++; tried == s.maxBookings() {
				return
			}
		}
	}
}
