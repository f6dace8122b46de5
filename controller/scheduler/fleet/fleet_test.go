package fleet_test

import (
	"testing"
	"time"

	"github.com/heporcloud/hepor/controller/scheduler/fleet"
	"github.com/heporcloud/hepor/controller/scheduler/internal/schedtest"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

func TestRoomFollowsEndsClaimsAndBoots(t *testing.T) {
	c, at := schedtest.New(t), schedtest.Minute
	n := c.AddHost("a", schedtest.Cores(8))
	c.Run(n, 6, 10*time.Minute)
	c.Fleet.Claim(n, fleet.Claim{Start: at(20), End: at(30), Held: schedtest.Cores(5)})
	for _, want := range []struct{ start, end, cores int }{{0, 20, 2}, {10, 20, 8}, {10, 21, 3}, {30, 99, 8}} {
		if got := n.Room(at(want.start), at(want.end)).CPU; got != schedtest.Cores(want.cores).CPU {
			t.Errorf("%+v: got %v", want, got)
		}
	}
	asleep := c.AddHost("b", schedtest.Cores(8))
	c.Offer(asleep, fleet.Offer{Availability: fleet.Asleep})
	if before, after := asleep.Room(0, at(9)), asleep.Room(at(1), at(9)); before.CPU != 0 || after.CPU != 8*protocol.Core {
		t.Errorf("a sleeping host has %v before its boot, and %v after", before, after)
	}
	if c.Fleet.Capacity != 16*protocol.Core || c.Fleet.OpenCPU != 10*protocol.Core {
		t.Errorf("%v of %v cores are open", c.Fleet.OpenCPU, c.Fleet.Capacity)
	}
}

func TestOnlyNewClaimsArePublished(t *testing.T) {
	c := schedtest.New(t)
	n := c.AddHost("a", schedtest.Cores(8))
	for round, want := range []struct {
		from    state.Time
		changed int
	}{{5, 1}, {5, 0}, {state.Never, 1}} {
		c.Fleet.ClearClaims()
		if want.from != state.Never {
			c.Fleet.MarkNeeded(n, want.from)
		}
		if changed := c.Fleet.PublishClaims(nil); len(changed) != want.changed || n.NeededFrom() != want.from {
			t.Errorf("round %d: %d changed, and it is needed from %v", round, len(changed), n.NeededFrom())
		}
	}
}

func TestATentativeBookingHoldsRoomUntilItIsDropped(t *testing.T) {
	c, at := schedtest.New(t), schedtest.Minute
	n := c.AddHost("a", schedtest.Cores(8))
	c.Fleet.ReserveTentatively(&state.Booking{
		Start: at(10), End: at(20), Seats: []state.Seat{{Share: state.Share{Host: "a", Tasks: 1}, Held: schedtest.Cores(3)}},
	})
	if got := n.Room(0, at(11)).CPU; got != 5*protocol.Core || len(n.Host.Booked()) > 0 {
		t.Errorf("%v cores are left, and the state has the calendar %v", got, n.Host.Booked())
	}
	c.Fleet.DropTentative()
	if got := n.Room(0, at(11)).CPU; got != 8*protocol.Core {
		t.Errorf("afterwards %v cores are left", got)
	}
}
