package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/scheduler/contracts"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// best returns the contract that serves a job's goal best. If the job is better off in the queue, the terms have no
// slot, and cause says why.
func (dr *drafter) best(j *queuedJob) (terms state.Terms, cause string) {
	defer j.attribute()
	d, b := dr.draft(j, eligibleSince(dr.state, j.job)), &dr.board
	kind := j.job.Spec.Flexibility.Contract
	if kind != protocol.ContractNow && kind != protocol.ContractDelayed {
		dr.addSizes(d)
	}
	b.load(d, nil)
	soonest := dr.soonest(d)
	if !soonest.Exists() {
		return terms, "no host that suits it can be had"
	}
	choice, first := contracts.Choice{}, 0
	if kind == protocol.ContractResized && len(d.requests) > 1 {
		first = 1
	}
	if kind != protocol.ContractNow {
		choice = b.Choose(d.requests[first:], d.goal, b.Energy(&soonest.Placement, nil))
		choice.Request += first
	}
	if !choice.Exists() || choice.Request == 0 && choice.Start == soonest.Start ||
		dr.gainTooUncertain(d, &choice, &soonest) || dr.backfillAsGood(d, &choice, &soonest) {
		choice = soonest
	}
	if cause := cmp.Or(d.missed(&choice), dr.tooRisky(d, &choice)); cause != "" {
		return terms, cause
	}
	return dr.terms(d, &choice, &soonest), ""
}

// backfillAsGood reports whether a choice waits behind the queue for no gain over a backfilled start.
func (dr *drafter) backfillAsGood(d *draft, c, soonest *contracts.Choice) bool {
	r := &d.requests[0]
	return c.Request == 0 && soonest.Start < r.Earliest && dr.board.Gain(r, &soonest.Placement, &c.Placement) < minGain
}

// soonest returns the first start at the job's own size, against which the others are measured. It ignores the window.
func (dr *drafter) soonest(d *draft) contracts.Choice {
	if p := dr.backfilled(d); p.Exists() {
		return contracts.Choice{Placement: p}
	}
	r := d.requests[0]
	r.Latest, r.EndBy = dr.round.Now.Add(protocol.MaxWindow.Std()), state.Never
	return contracts.Choice{Placement: dr.board.Soonest(&r)}
}

// backfilled returns a start ahead of the jobs that wait for room, if there is one that takes nothing from them: at
// once or after a boot, in room that is free now and that they have not claimed for as long as the job may take.
func (dr *drafter) backfilled(d *draft) contracts.Placement {
	r, b, now := d.requests[0], &dr.board, dr.round.Now
	if r.Earliest <= now {
		return contracts.Placement{}
	}
	overrun := max(float64(d.LongSpan)/float64(d.duration), 1)
	r.Earliest, r.Latest, r.EndBy, r.Duration = now, now, state.Never, scale(r.Duration, overrun)
	for i := range b.Hosts {
		r.Latest = max(r.Latest, b.Hosts[i].From)
	}
	p := b.Soonest(&r)
	if !p.Exists() || slices.ContainsFunc(p.Seats, func(seat contracts.Seat) bool {
		n := dr.fleet.Node(seat.Host.Name)
		return d.needs.Slots(n.Free(), n) < seat.Tasks
	}) {
		return contracts.Placement{}
	}
	p.End = p.Start.Add(max(scale(p.End.Sub(p.Start), 1/overrun), time.Millisecond))
	return p
}

// delayed returns the best later start at the job's own size. Where none gains anything it takes the last, which has
// the best chance of sharing its host with jobs that are submitted meanwhile.
func (dr *drafter) delayed(d *draft, soonest *contracts.Choice, limit protocol.Joules) contracts.Choice {
	choice := dr.board.Choose(d.requests[:1], d.goal, limit)
	if choice.Exists() && choice.Start > soonest.Start {
		return choice
	}
	r := d.requests[0]
	last := min(r.Latest, r.EndBy.Add(-soonest.End.Sub(soonest.Start)))
	for _, earliest := range [...]state.Time{last, soonest.Start.Add(last.Sub(soonest.Start) / 2)} {
		r.Earliest = earliest
		if p := dr.board.Cheapest(&r); p.Exists() && p.Start > soonest.Start {
			return contracts.Choice{Placement: p}
		}
	}
	return contracts.Choice{}
}
