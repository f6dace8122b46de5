package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/scheduler/contracts"
	"github.com/heporcloud/hepor/controller/scheduler/estimate"
	"github.com/heporcloud/hepor/controller/scheduler/fleet"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/predictors"
	"github.com/heporcloud/hepor/protocol"
)

// drafter draws up contracts: the best one for a job that left the choice to Hepor, or offers for a person to choose
// from. It proposes nothing.
type drafter struct {
	state      *state.State
	predictors *predictors.Models
	round      *round
	fleet      *fleet.Fleet
	estimator  *estimate.Estimator
	queue      *jobQueue
	backlog    *backlog

	board board
}

// draft is the search for one job's contracts.
type draft struct {
	*queuedJob
	goal     protocol.Goal
	platform protocol.Platform
	// requests has one for each size, the job's own first, and specs the job at that size.
	requests []contracts.Request
	specs    []protocol.JobSpec
	// duration is the time to book at the job's own size.
	duration time.Duration
	now      state.Moment
	// opened and startBy are the ends of the window, and endBy the deadline or state.Never.
	opened, startBy, endBy state.Time
}

// draft begins the search for a job whose window opened at a time, with the request for its own size.
func (dr *drafter) draft(j *queuedJob, opened state.Time) *draft {
	spec, wish := &j.job.Spec, j.job.Spec.Flexibility
	d := &draft{
		queuedJob: j, goal: cmp.Or(wish.Minimise, protocol.LeastEnergy), now: dr.board.moment(), endBy: state.Never,
		opened: opened, startBy: opened.Add(cmp.Or(wish.Window, protocol.MaxWindow).Std()),
		duration: bookedDuration(&j.Estimate),
	}
	j.needs.DecideKeptCores(dr.fleet)
	if !wish.Deadline.IsZero() {
		d.endBy = dr.board.timeOf(wish.Deadline)
	}
	for _, platform := range spec.Platforms { // the first that some host has
		d.platform = platform
		if slices.ContainsFunc(dr.fleet.Nodes, d.eligible) {
			break
		}
	}
	dr.addRequest(d, spec, d.duration)
	return d
}

// bookedDuration returns the time for which a job's room is booked. For a predicted job that is the median: booking
// more fills the calendars with work that never comes, and other jobs then count on hosts that will be empty.
func bookedDuration(e *estimate.Estimate) time.Duration {
	if e.Declared > 0 {
		return e.Declared
	}
	if e.Prediction.Runs == 0 {
		return max(e.Prediction.Point, estimate.MinRuntime)
	}
	return max(e.Prediction.Quantile(0.5), estimate.MinRuntime)
}

func (d *draft) eligible(n *Node) bool {
	return d.needs.Eligible(n) && n.Host.Facts.Platforms.Has(d.platform)
}

// addSizes adds the requests for the next sizes down and up, and says where their durations come from.
func (dr *drafter) addSizes(d *draft) (source string) {
	job := &d.job.Submission
	if job.Spec.Slurm != nil { // its script has laid its ranks out for this size
		return ""
	}
	learnt := dr.predictors.Scaling.Of(string(job.Owner), job.Spec.Name)
	sizes, source := contracts.Neighbours(&job.Spec, d.duration, learnt)
	for _, size := range sizes {
		spec, factor := job.Spec, float64(size.Duration)/float64(d.duration)
		if spec.Gang {
			spec.Tasks = int(size.Cores / spec.Cores)
		} else {
			spec.Cores = size.Cores
		}
		resized := func(d protocol.Duration) protocol.Duration {
			return protocol.Duration(scale(d.Std(), factor).Round(time.Millisecond))
		}
		spec.Estimate, spec.TimeLimit = resized(spec.Estimate), max(resized(spec.TimeLimit), spec.TimeLimit)
		if dr.state.Admits(job.Owner, &spec) == nil {
			dr.addRequest(d, &spec, max(size.Duration.Std(), estimate.MinRuntime))
		}
	}
	return source
}

// addRequest adds the request for one size. Its bounds are tighter than the owner's, by margins for what may go wrong.
func (dr *drafter) addRequest(d *draft, spec *protocol.JobSpec, duration time.Duration) {
	now := dr.round.Now
	r := contracts.Request{
		Each: spec.Footprint(), Tasks: spec.Tasks, OnePerHost: spec.OnePerHost(), Exclusive: spec.Exclusive,
		Duration: duration, Earliest: now.Add(dr.queueDelay()), EndBy: d.endBy,
	}
	slots, boot := 0, time.Duration(0)
	for _, n := range dr.fleet.Nodes {
		if d.eligible(n) {
			fit := n.Host.Facts.Capacity.Holds(r.Each)
			if r.OnePerHost {
				fit = min(fit, 1)
			}
			slots, boot = slots+fit, max(boot, n.BootTime())
		}
	}
	if !spec.Gang { // an array is booked as waves of up to half the room, of which only the first starts by contract
		r.Tasks = min(spec.Tasks, cmp.Or(spec.Array.Limit(), spec.Tasks), max(slots/2, 1))
		r.Duration = min(duration, year/time.Duration(waves(spec, &r))) * time.Duration(waves(spec, &r))
	}
	// The booking leaves time to find that its room is not free after all, and to boot another host.
	margin := bookingGrace + 2*boot + dr.state.Settings.MinOff.Std()
	r.Latest = d.startBy.Add(-min(margin, max(d.startBy.Sub(now), 0)/4))
	if d.Declared == 0 {
		r.Latest = min(r.Latest, d.startBy.Add(-scale(d.startBy.Sub(d.opened), overrunShare)))
	}
	if d.endBy != state.Never {
		overrun := scale(max(d.LongSpan-d.duration, 0), float64(r.Duration)/float64(d.duration))
		r.EndBy = d.endBy.Add(-min(margin+overrun, max(d.endBy.Sub(now)-r.Duration, 0)/2))
		r.Latest = min(r.Latest, r.EndBy)
	}
	r.Window = r.Latest.Sub(d.opened)
	d.requests, d.specs = append(d.requests, r), append(d.specs, *spec)
}

func waves(spec *protocol.JobSpec, r *contracts.Request) int {
	return (spec.Tasks + r.Tasks - 1) / r.Tasks
}

// queueDelay returns how long the cluster needs for the jobs that wait for room. A booking outranks them, so it must
// not begin before that, or a window would be a way to pass the queue.
func (dr *drafter) queueDelay() time.Duration {
	if !dr.backlog.blocked {
		return 0
	}
	var work float64
	for _, j := range dr.queue.sorted[:min(len(dr.queue.sorted), maxDeferred)] {
		work += j.each.CPU.Cores() * float64(j.job.Waiting) * j.Mean.Seconds()
	}
	return time.Duration(min(work/max(dr.fleet.Capacity.Cores(), 1), year.Seconds()) * float64(time.Second))
}

// missed says how a choice falls outside what the job's owner allows, or returns "".
func (d *draft) missed(c *contracts.Choice) string {
	switch {
	case c.End > d.endBy:
		return fmt.Sprintf("it is expected to end %s after its deadline", protocol.Duration(c.End.Sub(d.endBy)).About())
	case c.Start > d.startBy:
		return fmt.Sprintf("it cannot start until %s after its window", protocol.Duration(c.Start.Sub(d.startBy)).About())
	}
	return ""
}

func (d *draft) booking(p *contracts.Placement) *state.Booking {
	slot := &state.Booking{Start: p.Start, End: p.End, Platform: d.platform, Seats: make([]state.Seat, len(p.Seats))}
	for i, seat := range p.Seats {
		slot.Seats[i] = state.Seat{Share: state.Share{Host: seat.Host.Name, Tasks: seat.Tasks}, Held: seat.Held}
	}
	return slot
}

// terms turns a choice into a contract, with its saving against the soonest start.
func (dr *drafter) terms(d *draft, c, soonest *contracts.Choice) state.Terms {
	spec, r := &d.specs[c.Request], &d.requests[c.Request]
	t := state.Terms{Slot: d.booking(&c.Placement), StartBy: d.startBy, Aim: r.Latest, Promise: dr.promise(d, c)}
	if duration := c.End.Sub(c.Start); d.endBy != state.Never {
		t.StartBy, t.Aim = min(t.StartBy, d.endBy.Add(-duration)), min(t.Aim, r.EndBy.Add(-duration))
	}
	switch {
	case c.Request > 0:
		t.Promise.Kind, t.TimeLimit, t.Estimate = protocol.ContractResized, spec.TimeLimit, spec.Estimate
	case c.Start != soonest.Start:
		t.Promise.Kind = protocol.ContractDelayed
	default:
		return t
	}
	t.Promise.Saving = contracts.Saving(&t.Promise, new(dr.promise(d, soonest)))
	return t
}

// promise returns a choice's figures, with the kind ContractNow.
func (dr *drafter) promise(d *draft, c *contracts.Choice) protocol.Contract {
	spec, r, tariff := &d.specs[c.Request], &d.requests[c.Request], &dr.state.Tariff
	p := protocol.Contract{
		Kind: protocol.ContractNow, Late: d.missed(c) != "", Start: d.now.WallAt(c.Start), End: d.now.WallAt(c.End),
		Cores: spec.Cores, Tasks: spec.Tasks,
	}
	for _, seat := range c.Seats {
		p.Hosts = append(p.Hosts, seat.Host.Name)
	}
	// The last wave of an array may be smaller than the room that is booked.
	share := protocol.Joules(spec.Tasks) / protocol.Joules(waves(spec, r)*r.Tasks)
	var cost protocol.Money
	var co2 protocol.Grams
	p.Energy = share * dr.board.Energy(&c.Placement, func(part protocol.Joules, from, until state.Time) {
		money, grams := tariff.Expect(share*part, d.now.WallAt(from), d.now.WallAt(until))
		cost, co2 = cost+money, co2+grams
	})
	if tariff.Price.IsSet() {
		p.Cost = &cost
	}
	if tariff.Carbon.IsSet() {
		p.CO2 = &co2
	}
	return p
}
