package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/heporcloud/hepor/controller/scheduler/contracts"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// desk is the scheduler's record of contracts. A flexible job stands outside the queue: it asks for a contract, is
// booked, and starts when its slot comes. Only one that gets no slot, or loses it, joins the queue.
type desk struct {
	// asking holds the jobs that want a contract, by ID, and booked those with a slot, by its start.
	asking, booked []*entry
	// hosts are those with bookings, and pencilled those with changes that have not been committed.
	hosts, pencilled []*Node
	board            contracts.Board
	// nodes are the hosts of the board.
	nodes []*Node
	// reviewAt is the time of the next review, and reviewed where in booked the last one ended.
	reviewAt state.Time
	reviewed int
}

func (d *desk) jobs() int { return len(d.asking) + len(d.booked) }

// filing is a job's place at the desk.
type filing struct {
	asking bool
	// slot is the one under which it stands in desk.booked.
	slot *state.Booking
	// restUntil keeps a booking from being weighed again and again at one moment.
	restUntil state.Time
	// changed is the last round that proposed another slot.
	changed uint64
	// declared is how long the job says that it takes, or 0.
	declared time.Duration
}

// diary is a host's part of the desk.
type diary struct {
	// pencil is the host's calendar with the changes in flight, if pencilled is set.
	pencil               state.Calendar
	pencilled, hasBooked bool
	// inspectAt is when the bookings of a host in trouble are next looked at.
	inspectAt state.Time
}

// atDesk files a job that may start, or takes out one that may not, and reports whether it stays out of the queue.
func (s *Scheduler) atDesk(e *entry, free bool) bool {
	job, d := e.job, &s.desk
	if job.Spec.Flexibility == nil || s.policy.Order != nil {
		return false
	}
	if job.Booked() && job.Contract.Promise.Kind == protocol.ContractResized && e.slot == nil {
		e.each, e.least = job.Spec.Footprint(), job.Spec.Width()
		s.predict(e)
	}
	asking := free && job.Spec.Flexible() && job.Contract == nil && job.Waiting == job.Spec.Tasks && job.Started.IsZero()
	if asking != e.asking {
		e.asking, s.stale = asking, true
		d.asking = refile(d.asking, e, asking, func(a, b *entry) int { return cmp.Compare(a.job.ID, b.job.ID) })
	}
	var slot *state.Booking
	if job.Booked() {
		slot = job.Contract.Slot
	}
	if slot != e.slot {
		if e.slot != nil {
			d.booked = refile(d.booked, e, false, dueFirst)
		}
		if e.slot, s.stale = slot, true; slot != nil {
			e.crowds = true // the cores kept for GPUs were weighed when it was booked
			d.booked = refile(d.booked, e, true, dueFirst)
		}
	}
	return asking || slot != nil
}

func refile(sorted []*entry, e *entry, in bool, order func(a, b *entry) int) []*entry {
	at, _ := slices.BinarySearchFunc(sorted, e, order)
	if in {
		return slices.Insert(sorted, at, e)
	}
	return slices.Delete(sorted, at, at+1)
}

// due returns when a booked job must be looked at. One that has lost a host must be at once.
func (e *entry) due() state.Time {
	if len(e.slot.Seats) == 0 {
		return 0
	}
	return e.slot.Start
}

func dueFirst(a, b *entry) int {
	return cmp.Or(cmp.Compare(a.due(), b.due()), cmp.Compare(a.job.ID, b.job.ID))
}

// noteBookings lists a host that has gained bookings.
func (s *Scheduler) noteBookings(n *Node) {
	if !n.hasBooked && len(n.calendar()) > 0 {
		n.hasBooked, s.desk.hosts = true, append(s.desk.hosts, n)
	}
}

// Committed says that all that was proposed has been applied or refused.
func (s *Scheduler) Committed() {
	for _, n := range s.desk.pencilled {
		n.pencilled = false
	}
	s.desk.pencilled = s.desk.pencilled[:0]
}

// calendar returns what bookings hold of the host, counting those in flight.
func (n *Node) calendar() state.Calendar {
	if n.pencilled {
		return n.pencil
	}
	return n.Host.Booked()
}

// pencil enters a slot that is about to be proposed, or takes out one that is about to go.
func (s *Scheduler) pencil(slot *state.Booking, change state.CalendarChange) {
	for _, seat := range slot.Seats {
		n := s.byName[seat.Host]
		if !n.pencilled {
			n.pencil, n.pencilled = append(n.pencil[:0], n.Host.Booked()...), true
			s.desk.pencilled = append(s.desk.pencilled, n)
		}
		n.pencil = change(n.pencil, slot.Start, slot.End, seat.Held)
	}
}

// besideBookings returns what is left of some room at a start once the bookings until an end have theirs. A booking may
// count on tasks that end after that start, and so takes only what they do not free.
func (n *Node) besideBookings(room protocol.Resources, start, end state.Time) protocol.Resources {
	calendar, least := n.calendar(), room
	for i, at := calendar.After(start), start; at < end; i++ {
		if left := room.Minus(calendar.Before(i)); lesser(left, least) != least {
			for _, stay := range n.stays {
				if stay.end > start && stay.end <= at {
					left = left.Plus(stay.held)
				}
			}
			least = lesser(left, least)
		}
		if i == len(calendar) || least.CPU <= 0 {
			break
		}
		at = calendar[i].At
	}
	return least
}

func lesser(a, b protocol.Resources) protocol.Resources {
	a.CPU, a.Memory = min(a.CPU, b.CPU), min(a.Memory, b.Memory)
	a.GPUs, a.FPGAs = min(a.GPUs, b.GPUs), min(a.FPGAs, b.FPGAs)
	return a
}

// bookingEnds tells of the next few times at which bookings give room back, and of the last.
func (n *Node) bookingEnds(now state.Time, note func(state.Time)) {
	const few = 16
	calendar := n.calendar()
	if len(calendar) == 0 {
		return
	}
	for i, left := calendar.After(now), few; i < len(calendar) && left > 0; i++ {
		if calendar[i].Held.CPU < calendar.Before(i).CPU {
			note(calendar[i].At)
			left--
		}
	}
	note(calendar[len(calendar)-1].At)
}

// firstWithRoom returns the index of the first moment at which enough tasks fit, or the number of moments. Room only
// grows with time unless there are bookings, so with them the nearest moments are tried one by one.
func (s *Scheduler) firstWithRoom(e *entry, moments []state.Time, need int) int {
	const nearest = 32
	near := 0
	for ; len(s.desk.booked) > 0 && near < min(len(moments), nearest); near++ {
		if s.slotsAt(e, moments[near]) >= need {
			return near
		}
	}
	return near + sort.Search(len(moments)-near, func(i int) bool { return s.slotsAt(e, moments[near+i]) >= need })
}

// awaitingSlot says what a job at the desk waits for.
func (e *entry) awaitingSlot(now state.Time) protocol.WaitReason {
	if e.slot == nil {
		return because(protocol.WaitContract, "waiting for a contract")
	}
	text := "booked on " + e.slot.Where() + ", and about to start"
	if wait := e.slot.Start.Sub(now); wait > overdue {
		text = fmt.Sprintf("booked on %s, to start in about %s", e.slot.Where(), protocol.Duration(wait).About())
	}
	if change := e.job.Contract.Change; change != "" {
		text += "; it was placed again, since " + change
	}
	return because(protocol.WaitBooked, text)
}
