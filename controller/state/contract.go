package state

import (
	"fmt"
	"slices"

	"github.com/heporcloud/hepor/predictors/scaling"
	"github.com/heporcloud/hepor/protocol"
)

// Contracts is what the state holds for execution contracts, besides each job's own.
type Contracts struct {
	// Quotes are the latest, oldest first.
	Quotes         []*Quote        `json:"quotes,omitempty"`
	Format1Scaling scaling.History `json:"durations"`
	Usual          UsualLoad       `json:"usual"`
}

// Terms are a contract as the scheduler computed it. Apply reads only the kind and the size from the Promise.
type Terms struct {
	Promise protocol.Contract `json:"promise"`
	// Slot is the room that is reserved for the job. In a job it is nil once the job has started or lost the booking.
	Slot *Booking `json:"slot,omitempty"`
	// StartBy is the last start that the owner allows. Aim is the last that is booked, which leaves time for a boot.
	StartBy Time `json:"start_by"`
	Aim     Time `json:"aim"`
	// TimeLimit and Estimate replace the job's if it is resized.
	TimeLimit protocol.Duration `json:"time_limit_s,omitempty"`
	Estimate  protocol.Duration `json:"estimate_s,omitempty"`
}

// Booking, also called a slot, reserves room on some hosts from Start until End.
type Booking struct {
	Start    Time              `json:"start"`
	End      Time              `json:"end"`
	Platform protocol.Platform `json:"platform"`
	// Seats is empty after one of the hosts has been removed, until the scheduler has booked others.
	Seats []Seat `json:"seats"`
}

// Seat is one host's part of a Booking.
type Seat struct {
	Share
	Held protocol.Resources `json:"held"`
}

// Contract is a flexible job's terms and what has become of them.
type Contract struct {
	// Terms are zero if none could be had.
	Terms
	// Change says why the job does not have the slot that it was promised. It is for people to read.
	Change string `json:"change,omitempty"`
}

// Booked reports whether room is kept for j.
func (j *Job) Booked() bool { return j.Contract != nil && j.Contract.Slot != nil }

// Booked returns what bookings hold of h. It must not be changed, and is valid until the next Apply.
func (h *Host) Booked() Calendar { return h.booked }

// Book gives a flexible job its contract, or with zero Terms lets it join the queue.
type Book struct {
	Job   protocol.JobID `json:"job"`
	Terms Terms          `json:"terms"`
	// Cause says why there are no terms.
	Cause string `json:"cause,omitempty"`
}

// Rebook gives a booked job another slot, or with none lets it join the queue.
type Rebook struct {
	Job  protocol.JobID `json:"job"`
	Slot *Booking       `json:"slot,omitempty"`
	// Cause is empty if the slot is merely cheaper, and no later. The owner is then not told.
	Cause string `json:"cause,omitempty"`
}

func (c *Book) apply(s *State) *protocol.Error {
	job := s.Jobs[c.Job]
	if job == nil || job.Contract != nil || !job.Started.IsZero() || job.Waiting != len(job.Tasks) {
		return protocol.Conflict.Errorf("job %d is not waiting for a contract", c.Job)
	}
	s.touchJob(job)
	if c.Terms.Slot == nil {
		job.Contract = &Contract{}
		s.changeContract(protocol.EventContractRefused, job, "gets no contract, and starts as soon as it can", c.Cause)
		return nil
	}
	if err := s.checkSlot(c.Terms.Slot); err != nil {
		return err
	}
	if c.Terms.Promise.Kind == protocol.ContractResized {
		job.Size = nil // what its tasks were expected to need was for the other size
		if tasks := c.Terms.Promise.Tasks; tasks != len(job.Tasks) {
			job.Tasks, job.Waiting = slices.Repeat([]Task{{State: protocol.Pending}}, tasks), tasks
		}
	}
	c.Terms.Resize(&job.Spec)
	job.Contract = &Contract{Terms: c.Terms}
	s.changeCalendars(job.Contract.Slot, Calendar.Plus)
	return nil
}

// Resize gives a job the size that t promises.
func (t *Terms) Resize(spec *protocol.JobSpec) {
	if t.Promise.Kind == protocol.ContractResized {
		spec.Cores, spec.Tasks = t.Promise.Cores, t.Promise.Tasks
		spec.TimeLimit, spec.Estimate = t.TimeLimit.Clamped(), t.Estimate.Clamped()
	}
}

func (c *Rebook) apply(s *State) *protocol.Error {
	job := s.Jobs[c.Job]
	if job == nil || !job.Booked() {
		return protocol.Conflict.Errorf("job %d has no booking", c.Job)
	}
	s.touchJob(job)
	s.changeCalendars(job.Contract.Slot, Calendar.Minus)
	if c.Slot == nil {
		job.Contract.Slot = nil
		s.changeContract(protocol.EventBookingLost, job, "has lost its booking, and starts as soon as it can", c.Cause)
		return nil
	}
	if err := s.checkSlot(c.Slot); err != nil {
		s.changeCalendars(job.Contract.Slot, Calendar.Plus)
		return err
	}
	job.Contract.Slot = c.Slot
	s.changeCalendars(c.Slot, Calendar.Plus)
	if c.Cause != "" {
		start := s.Clock.WallAt(c.Slot.Start).Format("2006-01-02 15:04:05 MST")
		predicate := fmt.Sprintf("is booked again, for %s on %s", start, c.Slot.Where())
		s.changeContract(protocol.EventBookingChanged, job, predicate, c.Cause)
	}
	return nil
}

// ContractChange says that a job does not get the slot that it asked for or was promised.
type ContractChange struct {
	Job *Job
	// Event says what happened, and why.
	Event protocol.Event
}

// changeContract stores the cause of a ContractChange, and reports that in history and in the result.
func (s *State) changeContract(code protocol.EventCode, job *Job, predicate, cause string) {
	job.Contract.Change = cause
	s.emitJobEvent(code, job, predicate+": "+cause)
	if r := &s.result; cause != "" {
		r.ContractChanges = append(r.ContractChanges, ContractChange{job, r.Records.Events[len(r.Records.Events)-1]})
	}
}

// Where names a slot's hosts briefly.
func (slot *Booking) Where() string {
	switch len(slot.Seats) {
	case 0:
		return "no host"
	case 1:
		return string(slot.Seats[0].Host)
	}
	return fmt.Sprintf("%s and %d more", slot.Seats[0].Host, len(slot.Seats)-1)
}

// Hosts lists a slot's hosts.
func (slot *Booking) Hosts() []protocol.HostName {
	hosts := make([]protocol.HostName, len(slot.Seats))
	for i, seat := range slot.Seats {
		hosts[i] = seat.Host
	}
	return hosts
}

// checkSlot checks a booking against the calendars as they are now, so that two never get the same capacity.
func (s *State) checkSlot(slot *Booking) *protocol.Error {
	if slot == nil || slot.End <= slot.Start || len(slot.Seats) == 0 {
		return protocol.Invalid.Errorf("the booking is empty")
	}
	for _, seat := range slot.Seats {
		host := s.Host(seat.Host)
		if host == nil || seat.Held.CPU <= 0 || !host.booked.admits(slot.Start, slot.End, seat.Held, host.Facts.Capacity) {
			return protocol.Conflict.Errorf("its room on %s has been booked by another job", seat.Host)
		}
	}
	return nil
}

// changeCalendars adds a slot to its hosts' calendars, or takes it out.
func (s *State) changeCalendars(slot *Booking, change CalendarChange) {
	for _, seat := range slot.Seats {
		host := s.Host(seat.Host)
		host.booked = change(host.booked, slot.Start, slot.End, seat.Held)
		s.touchHost(host)
	}
}

func (s *State) indexBookings() {
	for _, job := range s.Jobs {
		if job.Booked() {
			slot := job.Contract.Slot
			for _, seat := range slot.Seats {
				host := s.Host(seat.Host)
				host.booked = host.booked.Plus(slot.Start, slot.End, seat.Held)
			}
		}
	}
}

// unbook frees the slot of a job that has started or been given up.
func (s *State) unbook(job *Job) {
	if job.Booked() {
		s.changeCalendars(job.Contract.Slot, Calendar.Minus)
		job.Contract.Slot = nil
	}
}

// removeFromBookings empties the bookings that include a host, before it is removed.
func (s *State) removeFromBookings(host *Host) {
	if len(host.booked) == 0 {
		return
	}
	for _, job := range s.JobsInOrder() {
		if job.Booked() && slices.Contains(job.Contract.Slot.Hosts(), host.Name) {
			slot := *job.Contract.Slot
			s.changeCalendars(&slot, Calendar.Minus)
			slot.Seats = nil
			job.Contract.Slot, job.Contract.Change = &slot, string(host.Name)+" has been removed"
			s.touchJob(job)
		}
	}
}

// closeContract frees an ended job's booking, and records what later contracts are planned from.
func (s *State) closeContract(job *Job) {
	s.unbook(job)
	s.observeScale(job)
	if job.Contract == nil {
		s.Contracts.Usual.add(job)
	}
}
