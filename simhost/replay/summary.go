package replay

import (
	"cmp"
	"slices"
	"time"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/trace"
)

// Summary is the outcome of a replay, with the options that led to it.
type Summary struct {
	Policy string `json:"policy"`
	// EnergyKWh is all that the fleet drew. IdleKWh, OffKWh and SwitchingKWh are the parts of it while on without a
	// task, while off, and while booting or stopping.
	EnergyKWh    float64        `json:"energy_kwh"`
	IdleKWh      float64        `json:"idle_kwh"`
	OffKWh       float64        `json:"off_kwh"`
	SwitchingKWh float64        `json:"switching_kwh"`
	PeakWatts    protocol.Watts `json:"peak_watts"`

	Jobs      int                  `json:"jobs"`
	Skipped   int                  `json:"skipped"`
	SkippedBy map[trace.Reason]int `json:"skipped_by_reason"`
	// OutOfMemory counts the attempts that were killed for want of memory, and Failed the Jobs that ended by that.
	OutOfMemory int `json:"out_of_memory"`
	Failed      int `json:"failed"`
	// A job waits until its first task starts, and its turnaround lasts until its last task ends.
	MeanWait       protocol.Duration `json:"mean_wait_s"`
	P99Wait        protocol.Duration `json:"p99_wait_s"`
	MaxWait        protocol.Duration `json:"max_wait_s"`
	MeanTurnaround protocol.Duration `json:"mean_turnaround_s"`
	// ERP is EnergyKWh times MeanTurnaround in hours.
	ERP      float64           `json:"erp_kwh_h"`
	Boots    int               `json:"boots"`
	Duration protocol.Duration `json:"duration_s"`

	// MovesJudged counts the Migrations that were made to save energy, and MovesPaid those that won back their cost.
	Migrations  int `json:"migrations"`
	MovesJudged int `json:"moves_judged"`
	MovesPaid   int `json:"moves_paid"`
	// OverloadPercent is the share of the hosts' time on in which more was demanded of them than they have, and
	// UnservedPercent the share of all demand that was over.
	OverloadPercent float64 `json:"overload_percent"`
	UnservedPercent float64 `json:"unserved_percent"`
	// Service is nil unless one was replayed.
	Service *ServiceSummary `json:"service,omitempty"`

	// Contracts is set if jobs were flexible or declared their durations. CO2 and Bill are set by a series.
	Contracts *Contracts `json:"contracts,omitempty"`
	CO2       *Footprint `json:"co2_kg,omitempty"`
	Bill      *Footprint `json:"bill,omitempty"`

	Hosts      int               `json:"hosts"`
	Scale      int               `json:"scale"`
	HostOrder  HostOrder         `json:"host_order"`
	Seed       uint64            `json:"seed"`
	From       protocol.Duration `json:"from_s"`
	Until      protocol.Duration `json:"until_s"`
	Contention float64           `json:"contention"`
	Settings   protocol.Settings `json:"settings"`

	// Load is the fleet's mean power in each whole LoadStep from the start, for plots.
	Load     []protocol.Watts `json:"-"`
	LoadStep time.Duration    `json:"-"`
	// Waits are the jobs' waits at each percentile from 0 to 100.
	Waits []time.Duration `json:"-"`
}

// loadSteps bounds the length of Summary.Load.
const loadSteps = 512

// totals adds up the outcome as the replay goes.
type totals struct {
	energy, idle, off, switching protocol.Joules
	skipped                      map[trace.Reason]int
	waits                        []time.Duration
	waited, turnaround           float64

	migrations, outOfMemory, failed int
	// on and overloaded are in host-seconds, demanded and unserved in MHz-seconds.
	on, overloaded, demanded, unserved float64

	// watts is the fleet's draw since changed.
	watts, peak protocol.Watts
	changed     time.Duration
	// steps holds the energy of each stretch of length step. They are merged in pairs as the replay grows.
	steps []protocol.Joules
	step  time.Duration
}

func (t *totals) drawn(h *host, energy protocol.Joules, over time.Duration) {
	t.energy += energy
	switch h.power {
	case protocol.PowerOff:
		t.off += energy
	case protocol.PowerBooting, protocol.PowerStopping:
		t.switching += energy
	default:
		if h.busy == 0 && len(h.attempts)+len(h.measured.workers) == 0 {
			t.idle += energy
		}
		load, capacity := h.load(), h.Facts.Capacity.CPU.Cores()*float64(h.Facts.MHz)*over.Seconds()
		t.on, t.demanded = t.on+over.Seconds(), t.demanded+load*capacity
		if load > 1+1e-6 {
			t.overloaded, t.unserved = t.overloaded+over.Seconds(), t.unserved+(load-1)*capacity
		}
	}
}

func (t *totals) job(wait, turnaround time.Duration) {
	t.waits = append(t.waits, wait)
	t.waited, t.turnaround = t.waited+wait.Seconds(), t.turnaround+turnaround.Seconds()
}

func (t *totals) change(now time.Duration, by protocol.Watts) {
	if t.steps == nil {
		t.steps, t.step = make([]protocol.Joules, loadSteps), time.Second
	}
	for ; now >= t.step*loadSteps; t.step *= 2 {
		for i := range loadSteps / 2 {
			t.steps[i] = t.steps[2*i] + t.steps[2*i+1]
		}
		clear(t.steps[loadSteps/2:])
	}
	for t.changed < now {
		until := min(t.changed.Truncate(t.step)+t.step, now)
		t.steps[t.changed/t.step] += t.watts.Over(until - t.changed)
		t.peak, t.changed = max(t.peak, t.watts), until
	}
	t.watts += by
}

func (w *world) summarise(options *Options) *Summary {
	t := &w.totals
	boots := 0
	for _, h := range w.hosts {
		w.meter(h)
		boots += h.boots
	}
	t.change(w.now, 0)
	slices.Sort(t.waits)
	mean := func(total float64) protocol.Duration {
		return protocol.Duration(time.Duration(total / float64(len(t.waits)) * float64(time.Second)).Round(time.Millisecond))
	}
	s := &Summary{
		Policy: cmp.Or(options.Policy.Name, hepor), EnergyKWh: t.energy.KWh(), IdleKWh: t.idle.KWh(), OffKWh: t.off.KWh(),
		SwitchingKWh: t.switching.KWh(), PeakWatts: t.peak, Jobs: len(t.waits), SkippedBy: t.skipped,
		MeanWait: mean(t.waited), MeanTurnaround: mean(t.turnaround), Boots: boots, Duration: protocol.Duration(w.now),
		Hosts: len(w.hosts), Scale: cmp.Or(options.Scale, 1), HostOrder: cmp.Or(options.HostOrder, FleetOrder),
		Seed: options.Seed, From: protocol.Duration(options.From), Until: protocol.Duration(options.Until),
		Settings: w.state.Settings, Contention: w.workers.contention, LoadStep: t.step,
		Migrations: t.migrations, OutOfMemory: t.outOfMemory, Failed: t.failed,
		MovesJudged: w.state.Moves.Judged, MovesPaid: w.state.Moves.Paid,
		OverloadPercent: 100 * t.overloaded / max(t.on, 1), UnservedPercent: 100 * t.unserved / max(t.demanded, 1),
	}
	s.Contracts, s.CO2, s.Bill = w.contracts, w.grid.footprint(protocol.Carbon), w.grid.footprint(protocol.Price)
	for _, count := range t.skipped {
		s.Skipped += count
	}
	for percent := range 101 {
		s.Waits = append(s.Waits, t.waits[min(len(t.waits)*percent/100, len(t.waits)-1)])
	}
	s.P99Wait, s.MaxWait = protocol.Duration(s.Waits[99]), protocol.Duration(s.Waits[100])
	s.ERP = s.EnergyKWh * s.MeanTurnaround.Std().Hours()
	for _, energy := range t.steps[:w.now/t.step] {
		s.Load = append(s.Load, protocol.Watts(float64(energy)/t.step.Seconds()))
	}
	return s
}
