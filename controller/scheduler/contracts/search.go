package contracts

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// Request is the paper's execution requirement: a size, its duration, and the delay that is allowed.
type Request struct {
	// Tasks start together, and need Each.
	Each                  protocol.Resources
	Tasks                 int
	OnePerHost, Exclusive bool
	// Duration is at state.ReferenceMHz.
	Duration time.Duration
	// Earliest and Latest bound the start, and EndBy the end.
	Earliest, Latest, EndBy state.Time
	// Window is all the delay that the job was allowed, against which a delay is measured.
	Window time.Duration
}

// Placement is one way to meet a request. It is none if it has no seats, and is valid while the board's hosts are.
type Placement struct {
	Start, End state.Time
	Seats      []Seat
	// score is what it is taken to add to the cluster's use, by the board's rates.
	score float64
}

// Seat is one host's part of a Placement. It keeps Held from others, and uses Busy.
type Seat struct {
	Host  *Host
	Tasks int
	Held  protocol.Resources
	Busy  protocol.CPU
}

// Exists reports whether p is a placement.
func (p *Placement) Exists() bool { return len(p.Seats) > 0 }

// Slots returns how many of the tasks fit into a host's room, of which some is used.
func (r *Request) Slots(room, used protocol.Resources) int {
	switch {
	case r.Exclusive && used.CPU > 0:
		return 0
	case r.OnePerHost:
		return min(room.Minus(used).Holds(r.Each), 1)
	}
	return min(room.Minus(used).Holds(r.Each), r.Tasks)
}

func (r *Request) held(h *Host, tasks int) protocol.Resources {
	if r.Exclusive {
		return h.Capacity
	}
	return r.Each.Times(tasks)
}

func (r *Request) seat(h *Host, tasks int) Seat {
	return Seat{Host: h, Tasks: tasks, Held: r.held(h, tasks), Busy: r.Each.CPU * protocol.CPU(tasks)}
}

// durationAt returns the duration at a pace. It rounds up, so that a booking never ends before its job.
func (r *Request) durationAt(pace float64) time.Duration {
	return min(protocol.ScaleDuration(r.Duration, pace).Truncate(time.Millisecond)+time.Millisecond,
		protocol.MaxDuration.Std())
}

func (r *Request) latest(duration time.Duration) state.Time {
	return min(r.Latest, r.EndBy.Add(-duration))
}

// rule is what a search keeps.
type rule int

const (
	cheapest rule = iota
	soonest
	// paretoFront keeps every placement that no other beats in both start and score.
	paretoFront
)

// search holds what has been found for the current request, and buffers.
type search struct {
	rule rule
	// sharing is the part of a fixed cost that later jobs are expected to bear, for a start at the end of the window.
	sharing float64
	found   []Placement

	changes, levels []level
	intervals       []interval
	ends, tight     []int
	starts          []state.Time
	bids, row       []bid
	seats           []Seat
}

// Cheapest returns the placement that adds least to the cluster's use, by the board's rates.
func (b *Board) Cheapest(r *Request) Placement { return b.first(r, cheapest) }

// Soonest returns the cheapest of the placements that start first.
func (b *Board) Soonest(r *Request) Placement {
	near := *r // most jobs can start as soon as a host is up, and then little of the calendars need be read
	near.Latest = r.Earliest
	for i := range b.Hosts {
		near.Latest = max(near.Latest, b.Hosts[i].From)
	}
	if near.Latest < r.Latest {
		if p := b.first(&near, soonest); p.Exists() {
			return p
		}
	}
	return b.first(r, soonest)
}

func (b *Board) first(r *Request, keep rule) Placement {
	if found := b.find(r, keep); len(found) > 0 {
		return found[0]
	}
	return Placement{}
}

// find returns the placements that a rule keeps, among those on one host and, for several tasks, on several hosts.
func (b *Board) find(r *Request, keep rule) []Placement {
	q := &b.search
	q.rule, q.found, q.sharing = keep, nil, 0
	if expected := b.Arrivals * r.Window.Hours(); keep == cheapest && expected > 1 {
		q.sharing = sharingWeight * (1 - 1/expected)
	}
	var paces []float64
	floor := b.lowestRate(r)
	for i := range b.Hosts {
		h := &b.Hosts[i]
		if r.Tasks > 1 {
			paces = append(paces, h.Pace)
		}
		least := h.taskWatts(r) * float64(r.Tasks) * r.durationAt(h.Pace).Seconds() * floor
		beaten := len(q.found) > 0 &&
			(keep == cheapest && floor > 0 && least > q.found[0].score || keep == soonest && h.From > q.found[0].Start)
		if !beaten && r.Slots(h.room(), protocol.Resources{}) == r.Tasks {
			b.tryHost(r, h)
		}
	}
	slices.Sort(paces)
	paces = slices.Compact(paces)
	for i := range min(len(paces), maxGangPaces) {
		b.tryGang(r, paces[len(paces)-1-i*len(paces)/min(len(paces), maxGangPaces)])
	}
	return q.found
}

// lowestRate returns a little less than the lowest mean rate at which the job could run.
func (b *Board) lowestRate(r *Request) float64 {
	q, lowest := &b.search, math.Inf(1)
	q.starts = append(b.Rates.boundaries(q.starts[:0], r.Earliest, r.Latest), r.Earliest)
	for _, start := range q.starts {
		lowest = min(lowest, b.Rates.upTo(start.Add(r.Duration))-b.Rates.upTo(start))
	}
	return lowestRateMargin * lowest / r.Duration.Seconds()
}

// addStarts completes search.starts with those that only a price or the window's end makes worth trying.
func (b *Board) addStarts(earliest, latest state.Time) {
	q := &b.search
	q.starts = append(b.Rates.boundaries(q.starts, earliest, latest), latest)
	slices.Sort(q.starts)
	q.starts = slices.Compact(q.starts)
}

// tryHost tries all the tasks on one host.
func (b *Board) tryHost(r *Request, h *Host) {
	q, duration := &b.search, r.durationAt(h.Pace)
	earliest, latest := max(r.Earliest, h.From), r.latest(duration)
	if earliest > latest {
		return
	}
	q.intervals = b.intervals(q.intervals[:0], r, h, earliest, latest.Add(duration))
	q.starts = candidateStarts(q.starts[:0], q.intervals, duration, latest)
	b.addStarts(earliest, latest)
	q.bids = b.bids(q.bids[:0], r, h, q.intervals, duration, q.starts)
	q.seats = append(q.seats[:0], r.seat(h, r.Tasks))
	for i := range q.bids {
		if offer := &q.bids[i]; offer.slots == r.Tasks {
			b.keep(r, Placement{Start: q.starts[i], End: q.starts[i].Add(duration), Seats: q.seats, score: offer.price(r.Tasks)})
		}
	}
}

// tryGang spreads the tasks over the hosts that are at least as fast as a pace.
func (b *Board) tryGang(r *Request, pace float64) {
	q, duration := &b.search, r.durationAt(pace)
	latest := r.latest(duration)
	var hosts []*Host
	q.intervals, q.ends, q.starts, q.bids = q.intervals[:0], append(q.ends[:0], 0), q.starts[:0], q.bids[:0]
	for i := range b.Hosts {
		h := &b.Hosts[i]
		if earliest := max(r.Earliest, h.From); h.Pace <= pace && earliest <= latest {
			q.intervals = b.intervals(q.intervals, r, h, earliest, latest.Add(duration))
			q.starts = candidateStarts(q.starts, q.intervals[q.ends[len(hosts)]:], duration, latest)
			hosts, q.ends = append(hosts, h), append(q.ends, len(q.intervals))
		}
	}
	if len(hosts) < 2 {
		return
	}
	b.addStarts(r.Earliest, latest)
	if limit := min(max(maxGangBids/len(hosts), 4), maxGangStarts); len(q.starts) > limit {
		for i := range limit {
			q.starts[i] = q.starts[i*(len(q.starts)-1)/(limit-1)]
		}
		q.starts = q.starts[:limit]
	}
	for i, h := range hosts {
		q.bids = b.bids(q.bids, r, h, q.intervals[q.ends[i]:q.ends[i+1]], duration, q.starts)
	}
	for i, start := range q.starts {
		slots := 0
		q.row = q.row[:0]
		for at := i; at < len(q.bids); at += len(q.starts) {
			if q.bids[at].slots > 0 {
				q.row, slots = append(q.row, q.bids[at]), slots+q.bids[at].slots
			}
		}
		if slots >= r.Tasks && (q.rule != soonest || len(q.found) == 0 || start <= q.found[0].Start) {
			b.keep(r, b.fill(r, start, pace))
		}
	}
}

// fill takes the bids of search.row, the cheapest for a task first. Before each it asks whether one host would take all
// the rest for less, since a host that is switched on anyway makes small gaps elsewhere pointless.
func (b *Board) fill(r *Request, start state.Time, pace float64) Placement {
	q := &b.search
	slices.SortStableFunc(q.row, func(a, b bid) int {
		return cmp.Compare(a.each+a.fixed/float64(a.slots), b.each+b.fixed/float64(b.slots))
	})
	widest := slices.MaxFunc(q.row, func(a, b bid) int { return a.slots - b.slots }).slots
	best, taken, last := math.Inf(1), 0, 0
	for i, left, sum := 0, r.Tasks, 0.0; left > 0; i++ {
		for j := i; left <= widest && j < len(q.row); j++ {
			if total := sum + q.row[j].price(left); q.row[j].slots >= left && total < best {
				best, taken, last = total, i, j
			}
		}
		left, sum = left-q.row[i].slots, sum+q.row[i].price(q.row[i].slots)
	}
	left, slowest := r.Tasks, q.row[last].host.Pace
	q.seats = q.seats[:0]
	for _, offer := range q.row[:taken] {
		q.seats, left = append(q.seats, r.seat(offer.host, offer.slots)), left-offer.slots
		slowest = max(slowest, offer.host.Pace)
	}
	q.seats = append(q.seats, r.seat(q.row[last].host, left))
	return Placement{Start: start, End: start.Add(r.durationAt(slowest)), Seats: q.seats, score: best * slowest / pace}
}

// keep compares a placement with what has been found, and copies it if it stays.
func (b *Board) keep(r *Request, p Placement) {
	q := &b.search
	if q.rule == cheapest {
		p.score += math.Abs(p.score) * delayWeight * b.lateness(r, p.Start)
	}
	for i := range q.found {
		if q.beats(&q.found[i], &p) {
			return
		}
	}
	if q.rule != paretoFront && len(q.found) > 0 {
		p.Seats = append(q.found[0].Seats[:0], p.Seats...)
		q.found[0] = p
		return
	}
	p.Seats = slices.Clone(p.Seats)
	q.found = append(slices.DeleteFunc(q.found, func(other Placement) bool { return q.beats(&p, &other) }), p)
}

// beats reports whether a is to be kept rather than b. Scores that differ by rounding alone count as equal.
func (q *search) beats(a, b *Placement) bool {
	cheap := a.score <= b.score+1e-9*math.Abs(b.score)
	switch q.rule {
	case soonest:
		return a.Start < b.Start || a.Start == b.Start && cheap
	case paretoFront:
		return a.Start <= b.Start && cheap
	default:
		return cheap
	}
}

// Gain returns the share of its cost that a job saves by going from one placement to another, just after Cheapest. It
// reads only their starts, and each seat's host and tasks. If the first no longer fits, all is gained.
func (b *Board) Gain(r *Request, from, to *Placement) float64 {
	before, fitted := b.rescore(r, from)
	after, fits := b.rescore(r, to)
	switch {
	case !fits || before == 0 && fitted:
		return 0
	case !fitted:
		return 1
	}
	return (before - after) / math.Abs(before)
}

// rescore prices a placement at its own pace. A search only estimates that for a gang.
func (b *Board) rescore(r *Request, p *Placement) (score float64, fits bool) {
	q := &b.search
	slowest := slices.MaxFunc(p.Seats, func(a, b Seat) int { return cmp.Compare(a.Host.Pace, b.Host.Pace) })
	duration := r.durationAt(slowest.Host.Pace)
	for _, seat := range p.Seats {
		start := max(p.Start, seat.Host.From)
		q.intervals = b.intervals(q.intervals[:0], r, seat.Host, max(b.Now, seat.Host.From), start.Add(duration))
		q.bids = b.bids(q.bids[:0], r, seat.Host, q.intervals, duration, []state.Time{start})
		if q.bids[0].slots < seat.Tasks {
			return 0, false
		}
		score += q.bids[0].price(seat.Tasks)
	}
	return score + math.Abs(score)*delayWeight*b.lateness(r, p.Start), true
}
