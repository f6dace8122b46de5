package scheduler

import (
	"fmt"
	"slices"

	"github.com/heporcloud/hepor/controller/scheduler/budget"
	"github.com/heporcloud/hepor/controller/scheduler/contracts"
	"github.com/heporcloud/hepor/controller/scheduler/fleet"
	"github.com/heporcloud/hepor/controller/state"
)

// booker carries contracts out. It books the jobs that want one, has their hosts up in time, starts them when their
// slots come, and books them again when a slot is lost or a better one appears.
//
// The causes that its methods return are for people: they go into a command, and are only ever tested for being empty.
type booker struct {
	state        *state.State
	round        *round
	fleet        *fleet.Fleet
	ledger       *budget.Ledger
	quotas       *quotas
	planner      *planner
	bookings     *bookings
	drafter      *drafter
	board        *board
	interference *interference

	// reviewAt is the time of the next review, and reviewed the index in bookings.booked at which the last one ended.
	reviewAt state.Time
	reviewed int
}

// full reports whether the plan has as many bookings as it may, and if so asks for another round.
func (b *booker) full() bool {
	full := len(b.round.plan.Bookings) >= maxBookings(len(b.fleet.Nodes))
	b.round.stale = b.round.stale || full
	return full
}

// bookRequested gives each job that wants one the contract that serves its goal best, or sends it to the queue.
func (b *booker) bookRequested() {
	for _, j := range b.bookings.requested {
		if b.full() {
			return
		}
		book := &state.Book{Job: j.job.ID}
		book.Terms, book.Cause = b.drafter.best(j)
		if book.Terms.Slot != nil {
			b.hold(book.Terms.Slot)
		}
		b.round.plan.Bookings = append(b.round.plan.Bookings, book)
	}
}

// startDue starts the jobs whose slots have come.
func (b *booker) startDue() {
	for _, j := range b.bookings.booked {
		if j.due() > b.round.Now {
			b.round.againAt(j.due())
			return
		}
		if b.planner.full() || b.full() {
			return
		}
		if cause, permanent := b.start(j); cause != "" {
			b.startFailed(j, cause, permanent)
		}
	}
}

// startFailed waits a little for a job's slot, and then finds it another or lets it join the queue.
func (b *booker) startFailed(j *queuedJob, cause string, permanent bool) {
	switch at := j.slot.Start.Add(bookingGrace); {
	case !permanent && b.round.Now < at:
		b.round.againAt(at)
	case b.quotas.allowed(j) == 0:
		b.rebook(j, nil, cause)
	default:
		b.rebook(j, b.replacement(j), cause)
	}
}

// start starts a job in its slot, or says why it cannot, and whether waiting a little would be useless.
func (b *booker) start(j *queuedJob) (cause string, permanent bool) {
	defer j.attribute()
	slot, left := j.slot, b.quotas.allowed(j)
	if left == 0 {
		return "it is held, or its owner is at their quota", false
	}
	if cause := b.slotLost(j); cause != "" {
		return cause, true
	}
	j.needs.RefreshKeptCores(b.fleet)
	choice := option{start: b.round.Now, platform: slot.Platform, span: slot.End.Sub(slot.Start)}
	b.ledger.BeginTrial()
	for _, seat := range slot.Seats {
		n, tasks := b.fleet.Node(seat.Host), min(seat.Tasks, left)
		b.fleet.Refresh(n)
		switch {
		case tasks == 0:
			continue
		case n.Offer.Availability != Ready:
			return fmt.Sprintf("%s was not ready in time", seat.Host), false
		case !j.needs.Fits(n, b.round.Now) || j.needs.Slots(n.Free(), n) < tasks:
			return fmt.Sprintf("other work on %s has not ended as predicted", seat.Host), false
		case b.ledger.Afford(n, j.each.CPU, tasks) < tasks:
			return "the watt budget has no room for it", false
		}
		choice.shares, left = append(choice.shares, share{n, tasks}), left-tasks
	}
	choice.runtime, choice.energy = choice.span, j.job.Contract.Promise.Energy
	b.fleet.ReleaseTentatively(slot)
	b.planner.start(j, &choice, state.Reason{
		Rule: "by contract", Neighbours: b.interference.neighbours(j, &choice),
		Hosts: state.Census{Weighed: len(choice.shares), Passed: len(b.fleet.Nodes) - len(choice.shares)},
	})
	return "", false
}

// slotLost says why a job's hosts cannot take it in its slot, or returns "".
func (b *booker) slotLost(j *queuedJob) string {
	if len(j.slot.Seats) == 0 {
		return j.job.Contract.Change
	}
	for _, seat := range j.slot.Seats {
		if cause := b.board.hostUnusable(j, b.fleet.Node(seat.Host), j.slot); cause != "" {
			return cause
		}
	}
	return ""
}

// replacement returns another slot for a job, or nil. It leaves the calendars as they were.
func (b *booker) replacement(j *queuedJob) *state.Booking {
	defer j.attribute()
	b.fleet.ReleaseTentatively(j.slot)
	defer b.fleet.ReserveTentatively(j.slot)
	d, find := b.drafter.draft(j, eligibleSince(b.state, j.job)), b.replaceBeforeDue
	if j.slot.Start <= b.round.Now {
		find = b.replaceAfterDue
	}
	d.requests[0].Earliest, d.requests[0].EndBy = b.round.Now, state.Never
	if p := find(d, d.requests[0]); p.Exists() {
		return d.booking(&p)
	}
	return nil
}

// replaceBeforeDue keeps the booked start if it can, or else takes the next within the window, or else an earlier one.
func (b *booker) replaceBeforeDue(d *draft, r contracts.Request) contracts.Placement {
	b.board.load(d, nil)
	r.Latest = max(d.job.Contract.Aim, d.slot.Start)
	same := r
	same.Earliest = d.slot.Start
	if p := b.board.Soonest(&same); p.Exists() {
		return p
	}
	return b.board.Cheapest(&r)
}

// replaceAfterDue is for a job whose slot was not free as predicted. One that left the choice to Hepor tries for a
// cheap slot within half of the time that it has left. Otherwise it starts as soon as it can, if possible counting on
// no prediction and on no host that is overdue from a boot.
func (b *booker) replaceAfterDue(d *draft, r contracts.Request) contracts.Placement {
	j, now := d.queuedJob, b.round.Now
	usable := func(p *contracts.Placement) bool { return p.Exists() && b.couldStart(j, p) }
	notOverdue := func(n *Node) bool { return n.Offer.Availability != Starting || n.From > now.Add(fleet.MinWait) }
	if left := j.job.Contract.Aim.Sub(now); movable(j.job) && left > scale(r.Window, retryShare) {
		b.board.load(d, notOverdue)
		r.Latest = now.Add(left / 2)
		if p := b.board.Cheapest(&r); usable(&p) {
			return p
		}
	}
	r.Latest = max(j.job.Contract.StartBy, now)
	b.board.load(d, notOverdue)
	b.board.ignorePredictedEnds()
	if p := b.board.Soonest(&r); usable(&p) {
		return p
	}
	b.board.load(d, nil)
	if p := b.board.Soonest(&r); usable(&p) {
		return p
	}
	return contracts.Placement{}
}

// couldStart checks a placement that begins as soon as its hosts are up against the watt budgets and the ports in use,
// which the board does not know. A later placement always passes.
func (b *booker) couldStart(j *queuedJob, p *contracts.Placement) bool {
	b.ledger.BeginTrial()
	return !slices.ContainsFunc(p.Seats, func(seat contracts.Seat) bool {
		n := b.fleet.Node(seat.Host.Name)
		return p.Start <= n.From && (!j.needs.Fits(n, b.round.Now) ||
			b.ledger.Afford(n, j.each.CPU, seat.Tasks) < seat.Tasks || j.needs.Slots(n.Free(), n) < seat.Tasks)
	})
}

// rebook proposes another slot for a job. A nil slot sends it to the queue.
func (b *booker) rebook(j *queuedJob, slot *state.Booking, cause string) {
	b.fleet.ReleaseTentatively(j.slot)
	j.rebookedIn = b.round.Round
	if slot != nil {
		b.hold(slot)
	}
	b.round.plan.Bookings = append(b.round.plan.Bookings, &state.Rebook{Job: j.job.ID, Slot: slot, Cause: cause})
}

// hold keeps a slot's room from other jobs, and its hosts from being put to sleep, until it is committed.
func (b *booker) hold(slot *state.Booking) {
	b.fleet.ReserveTentatively(slot)
	for _, seat := range slot.Seats {
		n := b.fleet.Node(seat.Host)
		b.bookings.noteHost(n)
		b.fleet.MarkNeeded(n, slot.Start)
	}
}
