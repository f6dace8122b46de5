package replay

import (
	"fmt"
	"sort"
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/controller/state/tariff"
	"github.com/heporcloud/hepor/protocol"
)

// Footprint is what a replay emitted, in kg of CO2, or cost.
type Footprint struct {
	// Fleet is for all that the hosts drew. Jobs is for the part that receipts bill: all that hosts drew while they ran
	// a task.
	Fleet float64 `json:"fleet"`
	Jobs  float64 `json:"jobs"`
	// Work is for the part of Jobs above the idle watts.
	Work float64 `json:"work"`
	// MeanRate is the intensity in g/kWh, or the price, at which the average second of CPU time ran. Only a shift in
	// time moves it.
	MeanRate float64 `json:"mean_rate"`
}

// grid holds the series that a replay was given.
type grid []*series

// series is a price or a carbon intensity. The world knows all of it, and tells the engine what has passed.
type series struct {
	quantity protocol.Quantity
	points   []protocol.RatePoint
	// at holds each point's time in the replay, and sums the integral up to it, in seconds.
	at   []time.Duration
	sums []float64
	// sent counts the points that the engine has, and sentAt is when it got the last of them.
	sent      int
	sentAt    time.Duration
	footprint Footprint
	// coreSeconds is the CPU time so far, and rated its integral by the rate.
	coreSeconds, rated float64
}

// maxSeriesAge is how old the engine's part of a series may be when a job arrives.
const maxSeriesAge = time.Hour

func (w *world) loadSeries(options *Options) error {
	for _, s := range []*series{
		{quantity: protocol.Carbon, points: options.Carbon}, {quantity: protocol.Price, points: options.Prices},
	} {
		if len(s.points) == 0 {
			continue
		}
		if err := tariff.CheckPoints(s.quantity, s.points); err != nil {
			return fmt.Errorf("the %s series: %w", s.quantity, err)
		}
		first, last := s.points[0].Time, s.points[len(s.points)-1].Time
		end := w.origin.Add(w.arrival(len(w.arrivals) - 1))
		if len(s.points) > 1 {
			last = last.Add(last.Sub(s.points[len(s.points)-2].Time))
		}
		if first.After(w.origin) || last.Before(end) {
			return fmt.Errorf("the %s series runs from %s to %s, and the jobs arrive from %s to %s; move the date of "+
				"time 0, or replay fewer days", s.quantity, stamp(first), stamp(last), stamp(w.origin), stamp(end))
		}
		sum := 0.0
		for i, point := range s.points {
			s.at = append(s.at, point.Time.Sub(w.origin))
			if i > 0 {
				sum += s.points[i-1].Value * (s.at[i] - s.at[i-1]).Seconds()
			}
			s.sums = append(s.sums, sum)
		}
		w.grid = append(w.grid, s)
	}
	return nil
}

func stamp(at time.Time) string { return at.UTC().Format("2006-01-02 15:04 MST") }

// passed counts the points that have begun by a time.
func (s *series) passed(at time.Duration) int {
	return sort.Search(len(s.at), func(i int) bool { return s.at[i] > at })
}

// upTo returns the integral up to a time. The last value holds on.
func (s *series) upTo(at time.Duration) float64 {
	i := s.passed(at) - 1
	return s.sums[i] + s.points[i].Value*(at-s.at[i]).Seconds()
}

// sendTariffs gives the engine the points that have begun. It has no use for them unless a contract is to be drawn up.
func (w *world) sendTariffs() {
	for _, s := range w.grid {
		if w.contracts == nil || w.contracts.Window == 0 || s.sent > 0 && w.now-s.sentAt < maxSeriesAge {
			continue
		}
		if passed := s.passed(w.now); passed > s.sent {
			points := tariff.Recent(s.points[s.sent:passed], w.origin.Add(w.now))
			w.request(&state.ExtendTariff{Quantity: s.quantity, Points: points})
			s.sent, s.sentAt = passed, w.now
		}
	}
}

// bill adds the cost and emissions of what a host has drawn since it was last metered.
func (g grid) bill(h *host, now time.Duration) {
	for _, s := range g {
		integral := s.upTo(now) - s.upTo(h.metered)
		perWatt := integral / 3.6e6
		if s.quantity == protocol.Carbon {
			perWatt /= 1000
		}
		s.footprint.Fleet += float64(h.watts) * perWatt
		if h.power == protocol.PowerOn && h.load() > 0 {
			s.footprint.Jobs += float64(h.watts) * perWatt
			s.footprint.Work += float64(h.watts-h.Power.Watts.Idle()) * perWatt
			cores := h.load() * h.Facts.Capacity.CPU.Cores()
			s.coreSeconds += cores * (now - h.metered).Seconds()
			s.rated += cores * integral
		}
	}
}

// footprint returns what the replay has emitted or cost, or nil without a series of it.
func (g grid) footprint(quantity protocol.Quantity) *Footprint {
	for _, s := range g {
		if s.quantity == quantity {
			if s.coreSeconds > 0 {
				s.footprint.MeanRate = s.rated / s.coreSeconds
			}
			return &s.footprint
		}
	}
	return nil
}
