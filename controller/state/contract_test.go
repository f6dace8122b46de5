package state

import (
	"testing"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// acceptance quotes a job, as number 4, an hour of one core on the host a.
func acceptance(spec protocol.JobSpec) (*AddQuote, *Accept) {
	submit := submission(4, spec)
	seat := Seat{Share: Share{Host: "a", Tasks: 1}, Held: submit.Spec.Each()}
	terms := Terms{Slot: &Booking{End: Time(time.Hour), Platform: protocol.Process, Seats: []Seat{seat}}}
	return &AddQuote{Quote: Quote{ID: "q", Submission: submit.Submission, Offers: []Terms{terms}}},
		&Accept{Quote: "q", Submit: *submit, Terms: terms}
}

func TestAnAcceptedJobThatCanNeverStartBooksNothing(t *testing.T) {
	s, spec := oneHost(t), protocol.JobSpec{}
	spec.After.List = []protocol.Dependency{{Kind: protocol.AfterOK, Job: 1, Index: new(99)}}
	quote, taken := acceptance(spec)
	accept(t, s, quote, taken)
	if s.Jobs[4] != nil || len(s.Host("a").Booked()) > 0 {
		t.Errorf("the job is %+v, and the host's calendar %v", s.Jobs[4], s.Host("a").Booked())
	}
}

func TestALossWithoutAMessageIsNoChangeOfContract(t *testing.T) {
	s := oneHost(t)
	quote, taken := acceptance(protocol.JobSpec{})
	accept(t, s, quote, taken, placement(4, 1, 1))
	events := s.Apply(Batch{At: s.Clock, Entries: []Entry{{Command: &Lose{Host: "a"}}}}).Records.Events
	if len(events) != 1 || s.Rebooked(events[0]) != nil {
		t.Errorf("want one event, and no change of contract, in %+v", events)
	}
}
