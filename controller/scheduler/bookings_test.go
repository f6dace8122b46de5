package scheduler

import (
	"slices"
	"testing"
	"time"

	"github.com/heporcloud/hepor/controller/scheduler/internal/schedtest"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

func TestBookingsListJobsByWhatIsDueFirst(t *testing.T) {
	c := schedtest.New(t)
	c.AddHost("a", schedtest.Cores(4))
	b := bookings{round: &round{}}
	flexible := protocol.JobSpec{Flexibility: &protocol.Flexibility{Window: protocol.Duration(time.Hour)}}
	early, late := queuedFor(c, "ada", flexible, time.Hour), queuedFor(c, "ada", flexible, time.Hour)
	if b.update(late, false) || !b.update(late, true) || len(b.requested) != 1 || !b.round.stale {
		t.Fatal("a job should request a contract once it is free to start")
	}
	book := func(j *queuedJob, minute int, seats ...state.Seat) {
		j.job.Contract = &state.Contract{}
		j.job.Contract.Slot = &state.Booking{Start: schedtest.Minute(minute), Seats: seats}
		b.update(j, true)
	}
	book(late, 20, state.Seat{})
	book(early, 10, state.Seat{})
	if len(b.requested) > 0 || !slices.Equal(b.booked, []*queuedJob{early, late}) {
		t.Error("the bookings are not in the order of their starts")
	}
	book(late, 20)
	if !slices.Equal(b.booked, []*queuedJob{late, early}) {
		t.Error("a booking that has lost its hosts does not come first")
	}
}

func TestBookedHostsThatBootTogetherDelayEachOther(t *testing.T) {
	c, b := schedtest.New(t), bookings{round: &round{}}
	for _, name := range []protocol.HostName{"a", "b", "c", "d"} {
		n := c.AddHost(name, schedtest.Cores(4))
		c.Offer(n, Offer{Availability: Asleep})
		seat := state.Seat{Share: state.Share{Host: name}, Held: schedtest.Cores(1)}
		c.Fleet.ReserveTentatively(&state.Booking{
			Start: schedtest.Minute(3), End: schedtest.Minute(9), Seats: []state.Seat{seat},
		})
		b.noteHost(n)
		b.noteHost(n)
	}
	if b.bootDelay(2) != 2*time.Minute || b.bootDelay(5) != 0 {
		t.Errorf("two at a time, four boots take %v", b.bootDelay(2))
	}
	c.Fleet.DropTentative()
	b.pruneHosts()
	if len(b.hosts) > 0 {
		t.Errorf("%d hosts are listed without bookings", len(b.hosts))
	}
}
