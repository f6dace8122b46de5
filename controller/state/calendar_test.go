package state

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/heporcloud/hepor/protocol"
)

// A replica that has seen bookings come and go must have the calendar of one that loads only those that are left.
func TestACalendarDependsOnlyOnItsBookings(t *testing.T) {
	type booking struct {
		start, end Time
		held       protocol.Resources
	}
	rapid.Check(t, func(t *rapid.T) {
		all := rapid.SliceOf(rapid.Custom(func(t *rapid.T) booking {
			start := Time(rapid.IntRange(0, 9).Draw(t, "start"))
			held := protocol.Resources{CPU: protocol.CPU(rapid.IntRange(1, 2).Draw(t, "held"))}
			return booking{start, start + Time(rapid.IntRange(1, 5).Draw(t, "length")), held}
		})).Draw(t, "bookings")
		gone := rapid.IntRange(0, len(all)).Draw(t, "gone")
		var lived, loaded Calendar
		for _, b := range all {
			lived = lived.Plus(b.start, b.end, b.held)
		}
		for _, b := range all[:gone] {
			lived = lived.Minus(b.start, b.end, b.held)
		}
		for _, b := range slices.Backward(all[gone:]) {
			loaded = loaded.Plus(b.start, b.end, b.held)
		}
		if !slices.Equal(lived, loaded) || gone == len(all) && len(lived) > 0 {
			t.Fatalf("%v differs from %v", lived, loaded)
		}
	})
}

func TestUsualLoadIsTheMedianOfTheSameHourOnEarlierDays(t *testing.T) {
	const hour, day = Time(time.Hour), Time(24 * time.Hour)
	var usual UsualLoad
	for d := range Time(10) {
		attempt := &Attempt{Placed: Moment{Time: d*day + 9*hour}, Ended: Moment{Time: d*day + 10*hour + hour/2}}
		job := &Job{Tasks: []Task{{Attempt: attempt}}, Ended: attempt.Ended}
		job.Spec.Cores = 8 * protocol.Core
		if d == 8 { // one busy day is not the usual
			job.Spec.Cores *= 100
		}
		usual.add(job)
	}
	for at, want := range map[Time]protocol.CPU{8 * hour: 0, 9 * hour: 8000, 10 * hour: 4000, 3*day + 9*hour: 8000} {
		if got := usual.Expected(10*day, 10*day+at); got != want {
			t.Errorf("%v into the day it expects %v cores, want %v", time.Duration(at), got, want)
		}
	}
}

func TestQuotesAreBounded(t *testing.T) {
	s := New()
	add := func(at time.Duration, owner protocol.UserName, id int) {
		quote := Quote{ID: protocol.QuoteID(owner) + protocol.QuoteID(rune('a'+id)), Submission: Submission{Owner: owner}}
		s.Apply(Batch{At: Moment{Time: Time(at)}, Entries: []Entry{{Command: &AddQuote{Quote: quote}}}})
	}
	add(0, "bob", 0)
	for i := range maxQuotesEach + 5 {
		add(time.Minute, "ada", i)
	}
	if got := len(s.Contracts.Quotes); got != maxQuotesEach+1 || s.Contracts.Quote("boba") == nil {
		t.Errorf("one user's flood leaves %d quotes, or has pushed out another's", got)
	}
	add(2*quoteRetention, "bob", 1)
	if len(s.Contracts.Quotes) != 1 {
		t.Errorf("%d quotes are left long after", len(s.Contracts.Quotes))
	}
}
