package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/scheduler/contracts"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// draft is the search for one job's contracts.
type draft struct {
	e        *entry
	goal     protocol.Goal
	platform protocol.Platform
	// requests has one for each size, the job's own first, and specs the job at that size.
	requests []contracts.Request
	specs    []protocol.JobSpec
	// takes is the job's duration at its own size.
	takes time.Duration
	// now is the present, startBy the end of the window and endBy the deadline, or state.Never.
	now                    state.Moment
	opened, startBy, endBy state.Time
}

func (s *Scheduler) clock() state.Moment {
	return state.At(s.now, s.state.Clock.WallAt(s.now).Add(s.skew))
}

func (s *Scheduler) timeOf(wall time.Time) state.Time {
	return s.state.TimeOf(wall.Add(-s.skew).UnixMilli())
}

// draft begins the search for a job whose window opened at a time.
func (s *Scheduler) draft(e *entry, opened state.Time) *draft {
	spec, wish := &e.job.Spec, e.job.Spec.Flexibility
	d := &draft{
		e: e, goal: cmp.Or(wish.Minimise, protocol.LeastEnergy), now: s.clock(), endBy: state.Never,
		opened: opened, startBy: opened.Add(cmp.Or(wish.Window, protocol.MaxWindow).Std()), takes: e.bookedSpan(),
	}
	if e.crowds = s.crowds(e); !wish.Deadline.IsZero() {
		d.endBy = s.timeOf(wish.Deadline)
	}
	for _, d.platform = range spec.Platforms {
		if slices.ContainsFunc(s.nodes, func(n *Node) bool { return d.suits(n) }) {
			break
		}
	}
	s.addRequest(d, spec, d.takes)
	return d
}

// bookedSpan returns the time for which a job's room is booked. For a predicted job that is the median: booking more
// fills the calendars with work that never comes, and other jobs then count on hosts that will be empty.
func (e *entry) bookedSpan() time.Duration {
	if e.declared > 0 {
		return e.declared
	}
	if e.prediction.Runs == 0 {
		return max(e.prediction.Point, shortest)
	}
	return max(e.prediction.Quantile(0.5), shortest)
}

func (d *draft) suits(n *Node) bool { return d.e.suits(n) && n.Host.Facts.Platforms.Has(d.platform) }

// addSizes adds the requests for the next sizes down and up, and returns where their durations come from.
func (s *Scheduler) addSizes(d *draft) (source string) {
	job := &d.e.job.Submission
	if job.Spec.Slurm != nil { // its script has laid its ranks out for this size
		return ""
	}
	sizes, source := contracts.Neighbours(&job.Spec, d.takes, s.predictors.Scaling.Of(string(job.Owner), job.Spec.Name))
	for _, size := range sizes {
		spec, factor := job.Spec, float64(size.Duration)/float64(d.takes)
		if spec.Gang {
			spec.Tasks = int(size.Cores / spec.Cores)
		} else {
			spec.Cores = size.Cores
		}
		resized := func(d protocol.Duration) protocol.Duration {
			return protocol.Duration(protocol.ScaleDuration(d.Std(), factor).Round(time.Millisecond))
		}
		spec.Estimate, spec.TimeLimit = resized(spec.Estimate), max(resized(spec.TimeLimit), spec.TimeLimit)
		if s.state.Admits(job.Owner, &spec) == nil {
			s.addRequest(d, &spec, max(size.Duration.Std(), shortest))
		}
	}
	return source
}

func (s *Scheduler) addRequest(d *draft, spec *protocol.JobSpec, takes time.Duration) {
	r := contracts.Request{
		Each: spec.Footprint(), Tasks: spec.Tasks, OnePerHost: spec.OnePerHost(), Exclusive: spec.Exclusive,
		Duration: takes, Earliest: s.now.Add(s.queueAhead()), EndBy: d.endBy,
	}
	slots, boot := 0, time.Duration(0)
	for _, n := range s.nodes {
		if d.suits(n) {
			fit := n.Host.Facts.Capacity.Holds(r.Each)
			if r.OnePerHost {
				fit = min(fit, 1)
			}
			slots, boot = slots+fit, max(boot, n.Host.Model().Boot.Time.Std())
		}
	}
	if !spec.Gang { // an array is booked in waves of up to half the room, and the first wave is the one that is kept to
		r.Tasks = min(spec.Tasks, cmp.Or(spec.Array.Limit(), spec.Tasks), max(slots/2, 1))
		r.Duration = min(takes, year/time.Duration(waves(spec, &r))) * time.Duration(waves(spec, &r))
	}
	// The booking leaves time to find that its room is not free after all, and to boot another host.
	margin := bookingGrace + 2*boot + s.state.Settings.MinOff.Std()
	r.Latest = d.startBy.Add(-min(margin, max(d.startBy.Sub(s.now), 0)/4))
	if d.e.declared == 0 {
		r.Latest = min(r.Latest, d.startBy.Add(-scale(d.startBy.Sub(d.opened), overrunShare)))
	}
	if d.endBy != state.Never {
		doubt := scale(max(d.e.longSpan-d.takes, 0), float64(r.Duration)/float64(d.takes))
		r.EndBy = d.endBy.Add(-min(margin+doubt, max(d.endBy.Sub(s.now)-r.Duration, 0)/2))
		r.Latest = min(r.Latest, r.EndBy)
	}
	r.Window = r.Latest.Sub(d.opened)
	d.requests, d.specs = append(d.requests, r), append(d.specs, *spec)
}

// overrunShare is the end of its window that a job with a predicted duration keeps in hand. The jobs before it are
// likely to be predicted too, and may overrun.
const overrunShare = 0.1

const year = 365 * 24 * time.Hour

func waves(spec *protocol.JobSpec, r *contracts.Request) int {
	return (spec.Tasks + r.Tasks - 1) / r.Tasks
}

// queueAhead returns how long the cluster needs for the jobs that wait for room. A booking outranks them, so it must
// not begin before that, or a window would be a way to pass the queue.
func (s *Scheduler) queueAhead() time.Duration {
	if !s.backlog.blocked {
		return 0
	}
	var work float64
	for _, e := range s.queue[:min(len(s.queue), maxDeferred)] {
		work += e.each.CPU.Cores() * float64(e.job.Waiting) * e.mean.Seconds()
	}
	return time.Duration(min(work/max(s.capacity.Cores(), 1), year.Seconds()) * float64(time.Second))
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

func (d *draft) slot(p *contracts.Placement) *state.Booking {
	slot := &state.Booking{Start: p.Start, End: p.End, Platform: d.platform, Seats: make([]state.Seat, len(p.Seats))}
	for i, seat := range p.Seats {
		slot.Seats[i] = state.Seat{Share: state.Share{Host: seat.Host.Name, Tasks: seat.Tasks}, Held: seat.Held}
	}
	return slot
}

// terms draws up a choice, with its saving against starting now.
func (s *Scheduler) terms(d *draft, c, now *contracts.Choice) state.Terms {
	spec, r := &d.specs[c.Request], &d.requests[c.Request]
	t := state.Terms{Slot: d.slot(&c.Placement), StartBy: d.startBy, Aim: r.Latest}
	if takes := c.End.Sub(c.Start); d.endBy != state.Never {
		t.StartBy, t.Aim = min(t.StartBy, d.endBy.Add(-takes)), min(t.Aim, r.EndBy.Add(-takes))
	}
	if t.Promise = s.promised(d, c); c.Request == 0 && c.Start == now.Start {
		return t
	}
	if t.Promise.Kind = protocol.ContractDelayed; c.Request > 0 {
		t.Promise.Kind, t.TimeLimit, t.Estimate = protocol.ContractResized, spec.TimeLimit, spec.Estimate
	}
	t.Promise.Saving = contracts.Saving(&t.Promise, new(s.promised(d, now)))
	return t
}

// promised returns a choice's figures, as if it were the contract for now.
func (s *Scheduler) promised(d *draft, c *contracts.Choice) protocol.Contract {
	spec, r := &d.specs[c.Request], &d.requests[c.Request]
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
	p.Energy = share * s.desk.board.Energy(&c.Placement, func(part protocol.Joules, from, until state.Time) {
		money, grams := s.state.Tariff.Expect(share*part, d.now.WallAt(from), d.now.WallAt(until))
		cost, co2 = cost+money, co2+grams
	})
	if s.state.Tariff.Price.IsSet() {
		p.Cost = &cost
	}
	if s.state.Tariff.Carbon.IsSet() {
		p.CO2 = &co2
	}
	return p
}
