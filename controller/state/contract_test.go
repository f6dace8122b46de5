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
	result := s.Apply(Batch{At: s.Clock, Entries: []Entry{{Command: &Lose{Host: "a"}}}})
	if len(result.Records.Events) != 1 || len(result.ContractChanges) > 0 {
		t.Errorf("want one event, and no change of contract, in %+v", result)
	}
}

func TestAChangeOfContractIsReportedInEveryFormat(t *testing.T) {
	for format, code := range map[Format]protocol.EventCode{Format1: "", Format2: protocol.EventBookingLost} {
		s := oneHostIn(t, format)
		quote, taken := acceptance(protocol.JobSpec{})
		accept(t, s, quote, taken)
		cheaper, lost := &Rebook{Job: 4, Slot: taken.Terms.Slot}, &Rebook{Job: 4, Cause: "a is faulty"}
		changes := s.Apply(Batch{At: s.Clock, Entries: []Entry{{Command: cheaper}, {Command: lost}}}).ContractChanges
		if len(changes) != 1 || changes[0].Job != s.Jobs[4] || changes[0].Event.Code != code ||
			changes[0].Event.Message != "job 4 has lost its booking, and starts as soon as it can: a is faulty" {
			t.Errorf("format %d reports %+v", format, changes)
		}
	}
}
