package contracts

import (
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// Eq. 2 says what a job is billed, which is not what it adds: that depends on whether it keeps a host on. A placement
// is charged for the time in which its host would otherwise be empty, and for its cores' share of the idle watts at all
// times, since the room that it fills could have served another job.
const (
	// emptyWeight prefers the fuller of two busy hosts, as the paper's best fit does.
	emptyWeight = 0.05
	// forecastTrust is the chance that a host is on anyway when only the forecast says so.
	forecastTrust = 0.5
	// companyWeight is how much of a host's idle watts later jobs are expected to share, if it is opened at the end of
	// the window on a busy cluster. Those that arrive meanwhile can join it there, and not if it is opened at once.
	companyWeight = 0.08
	// delayWeight is the share of its cost that a job must save to wait for its whole window.
	delayWeight = 0.02
)

// stretch is a level as one request sees it.
type stretch struct {
	at state.Time
	// slots is how many of the tasks fit.
	slots int
	// alone is the chance that the job keeps the host on, and load the share of the host that others use.
	alone, load float64
	// rate is Rates.upTo the stretch's start, and aloneSum and loadSum the integrals of the two above by that rate.
	rate, aloneSum, loadSum float64
}

// stretches appends a host's levels as a request sees them.
func (b *Board) stretches(into []stretch, r *Request, h *Host, from, until state.Time) []stretch {
	b.search.levels = b.levels(b.search.levels[:0], h, from, until)
	room := h.room()
	var last stretch
	for _, l := range b.search.levels {
		next := stretch{at: l.at, slots: r.Slots(room, l.used), rate: b.Rates.upTo(l.at)}
		next.load = min(float64(l.used.CPU+l.other)/float64(h.Capacity.CPU), 1)
		switch displaces := l.other > 0 && l.used.CPU+l.other+r.Each.CPU > room.CPU; {
		case displaces: // the other load would open another host
			next.alone = forecastTrust
		case l.used.CPU > 0:
		case l.other > 0:
			next.alone = 1 - forecastTrust
		default:
			next.alone = 1
		}
		next.aloneSum, next.loadSum = last.sums(next.rate)
		into, last = append(into, next), next
	}
	return into
}

// sums returns the integrals up to a point within s, given as Rates.upTo.
func (s *stretch) sums(rate float64) (alone, load float64) {
	return s.aloneSum + s.alone*(rate-s.rate), s.loadSum + s.load*(rate-s.rate)
}

// turns appends the starts up to latest that are worth trying: those at which the job begins or ends just where the
// room or the company changes.
func turns(into []state.Time, stretches []stretch, takes time.Duration, latest state.Time) []state.Time {
	earliest := stretches[0].at
	into = append(into, earliest)
	for i := 1; i < len(stretches); i++ {
		before, s := &stretches[i-1], &stretches[i]
		if s.at < latest && (s.slots > before.slots || s.alone < before.alone) {
			into = append(into, s.at)
		}
		ending := s.at.Add(-takes)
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
	// opening is charged once, and each for every task.
	opening, each float64
}

func (b *bid) price(tasks int) float64 { return b.opening + b.each*float64(tasks) }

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

// bids appends a host's bid for each of some rising starts. It moves a window along the stretches, with a queue of
// those that could yet be the tightest in it.
func (b *Board) bids(
	into []bid, r *Request, h *Host, stretches []stretch, takes time.Duration, starts []state.Time,
) []bid {
	tight, head := b.search.tight[:0], 0
	idle, watts := h.idleWatts(), h.taskWatts(r)
	taskShare := float64(r.Each.CPU) / float64(h.Capacity.CPU)
	emptyWatts := emptyWeight * idle * taskShare
	first, next := 0, 0
	for _, start := range starts {
		end := start.Add(takes)
		if start < stretches[0].at {
			into = append(into, bid{})
			continue
		}
		for ; next < len(stretches) && stretches[next].at < end; next++ {
			for len(tight) > head && stretches[tight[len(tight)-1]].slots >= stretches[next].slots {
				tight = tight[:len(tight)-1]
			}
			tight = append(tight, next)
		}
		for first+1 < next && stretches[first+1].at <= start {
			first++
		}
		for tight[head] < first {
			head++
		}
		offer := bid{host: h, slots: stretches[tight[head]].slots}
		if offer.slots > 0 {
			from, to := b.Rates.upTo(start), b.Rates.upTo(end)
			aloneFrom, loadFrom := stretches[first].sums(from)
			aloneTo, loadTo := stretches[next-1].sums(to)
			offer.each = watts*(to-from) + emptyWatts*(to-from-(loadTo-loadFrom))
			offer.opening = idle * (aloneTo - aloneFrom)
			if s := &stretches[first]; first == next-1 && s.alone == 1 && idle > 0 {
				offer.opening += b.bridging(h, s, start) * (to - from) / takes.Seconds()
			}
			// The more of the host the job takes, the less is left for company.
			relief := offer.opening * b.search.company * b.lateness(r, start)
			offer.opening, offer.each = offer.opening-relief, offer.each+relief*taskShare
		}
		into = append(into, offer)
	}
	b.search.tight = tight
	return into
}

// bridging returns the joules that it takes to have a host on at a start within an empty stretch.
func (b *Board) bridging(h *Host, empty *stretch, start state.Time) float64 {
	if h.Asleep && empty.at <= max(h.From, b.Now) {
		return float64(h.Switching)
	}
	return float64(min(h.Switching, protocol.Watts(h.idleWatts()).Over(start.Sub(empty.at))))
}

// lateness returns how much of its window a job has used by a start, from 0 to 1.
func (b *Board) lateness(r *Request, start state.Time) float64 {
	return float64(start-b.Now) / float64(max(r.Window, 1))
}
