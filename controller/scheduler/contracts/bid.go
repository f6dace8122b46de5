package contracts

import (
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// interval is a level, with what it means for one request.
type interval struct {
	at state.Time
	// slots is how many of the tasks fit.
	slots int
	// alone is the chance that the job keeps the host on, and load the share of the host that others use.
	alone, load float64
	// rate is Rates.upTo the interval's start, and aloneSum and loadSum the integrals of the two above by that rate.
	rate, aloneSum, loadSum float64
}

// intervals appends a host's intervals for a request, from one time until another.
func (b *Board) intervals(into []interval, r *Request, h *Host, from, until state.Time) []interval {
	b.search.levels = b.levels(b.search.levels[:0], h, from, until)
	room := h.room()
	var last interval
	for _, l := range b.search.levels {
		next := interval{at: l.at, slots: r.Slots(room, l.used), rate: b.Rates.upTo(l.at)}
		next.load = min(float64(l.used.CPU+l.other)/float64(h.Capacity.CPU), 1)
		switch displaces := l.other > 0 && l.used.CPU+l.other+r.Each.CPU > room.CPU; {
		case displaces: // the other load would need another host
			next.alone = forecastConfidence
		case l.used.CPU > 0:
		case l.other > 0:
			next.alone = 1 - forecastConfidence
		default:
			next.alone = 1
		}
		next.aloneSum, next.loadSum = last.sums(next.rate)
		into, last = append(into, next), next
	}
	return into
}

// sums returns the integrals up to a point within s, given as Rates.upTo.
func (s *interval) sums(rate float64) (alone, load float64) {
	return s.aloneSum + s.alone*(rate-s.rate), s.loadSum + s.load*(rate-s.rate)
}

// candidateStarts appends the starts up to latest that are worth trying: those at which the job begins or ends just
// where the room or the other load changes.
func candidateStarts(into []state.Time, intervals []interval, duration time.Duration, latest state.Time) []state.Time {
	earliest := intervals[0].at
	into = append(into, earliest)
	for i := 1; i < len(intervals); i++ {
		before, s := &intervals[i-1], &intervals[i]
		if s.at < latest && (s.slots > before.slots || s.alone < before.alone) {
			into = append(into, s.at)
		}
		ending := s.at.Add(-duration)
		if ending > earliest && ending < latest && (s.slots < before.slots || s.alone > before.alone) {
			into = append(into, ending)
		}
	}
	return into
}

// bid is what a host would charge for some tasks from one start, in joules by the board's rates.
type bid struct {
	host  *Host
	slots int
	// fixed is charged once, for keeping the host on, and each for every task.
	fixed, each float64
}

func (b *bid) price(tasks int) float64 { return b.fixed + b.each*float64(tasks) }

// idleWatts returns what the host draws for being on.
func (h *Host) idleWatts() float64 {
	if h.StaysOn {
		return 0
	}
	return float64(max(h.Model.Watts.Idle()-h.Model.OffWatts, 0))
}

// taskWatts returns the least that a task is charged on the host.
func (h *Host) taskWatts(r *Request) float64 {
	share := float64(r.held(h, 1).CPU) / float64(h.Capacity.CPU)
	return float64(h.coreWatts())*r.Each.CPU.Cores() + share*h.idleWatts()
}

// bids appends a host's bid for each of some rising starts. A bid's slots are the minimum over a window
// that slides along the intervals. tight is the usual monotonic queue of the intervals that could yet be that minimum.
func (b *Board) bids(
	into []bid, r *Request, h *Host, intervals []interval, duration time.Duration, starts []state.Time,
) []bid {
	tight, head := b.search.tight[:0], 0
	idle, watts := h.idleWatts(), h.taskWatts(r)
	taskShare := float64(r.Each.CPU) / float64(h.Capacity.CPU)
	emptyWatts := emptyWeight * idle * taskShare
	first, next := 0, 0
	for _, start := range starts {
		end := start.Add(duration)
		if start < intervals[0].at {
			into = append(into, bid{})
			continue
		}
		for ; next < len(intervals) && intervals[next].at < end; next++ {
			for len(tight) > head && intervals[tight[len(tight)-1]].slots >= intervals[next].slots {
				tight = tight[:len(tight)-1]
			}
			tight = append(tight, next)
		}
		for first+1 < next && intervals[first+1].at <= start {
			first++
		}
		for tight[head] < first {
			head++
		}
		offer := bid{host: h, slots: intervals[tight[head]].slots}
		if offer.slots > 0 {
			from, to := b.Rates.upTo(start), b.Rates.upTo(end)
			aloneFrom, loadFrom := intervals[first].sums(from)
			aloneTo, loadTo := intervals[next-1].sums(to)
			offer.each = watts*(to-from) + emptyWatts*(to-from-(loadTo-loadFrom))
			offer.fixed = idle * (aloneTo - aloneFrom)
			if s := &intervals[first]; first == next-1 && s.alone == 1 && idle > 0 {
				offer.fixed += b.readyCost(h, s, start) * (to - from) / duration.Seconds()
			}
			// The more of the host the job takes, the less is left for later jobs to share.
			discount := offer.fixed * b.search.sharing * b.lateness(r, start)
			offer.fixed, offer.each = offer.fixed-discount, offer.each+discount*taskShare
		}
		into = append(into, offer)
	}
	b.search.tight = tight
	return into
}

// readyCost returns the joules that it takes to have a host on at a start within an empty interval: a boot, or staying
// on until then if that is cheaper.
func (b *Board) readyCost(h *Host, empty *interval, start state.Time) float64 {
	if h.Asleep && empty.at <= max(h.From, b.Now) {
		return float64(h.Switching)
	}
	return float64(min(h.Switching, protocol.Watts(h.idleWatts()).Over(start.Sub(empty.at))))
}

// lateness returns how much of its window a job has used by a start, from 0 to 1.
func (b *Board) lateness(r *Request, start state.Time) float64 {
	return float64(start-b.Now) / float64(max(r.Window, 1))
}
