package replay

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/heporcloud/hepor/controller/scheduler/contracts"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/trace"
)

// Flexibility is what the jobs of a replay will trade for energy, money or carbon. Only Hepor's own placement draws up
// contracts.
type Flexibility struct {
	// Window is how long a flexible job may be delayed.
	Window protocol.Duration `json:"window_s"`
	// Share is the part of the jobs that is flexible, spread evenly over the log. Nil means all.
	Share *float64 `json:"share"`
	// Contract defaults to protocol.ContractDelayed, which keeps every job at its logged size.
	Contract protocol.ContractKind `json:"contract"`
	Minimise protocol.Goal         `json:"minimise"`
	// Declared makes every job declare its true duration, whether it is flexible or not.
	Declared bool `json:"declared"`
	// Serial is the share of serial work by which a resized job's runtime follows Amdahl's law.
	Serial float64 `json:"serial"`
}

// Contracts is what became of the flexible jobs.
type Contracts struct {
	Flexibility
	// Now, Delayed and Resized count the contracts of each kind, and Refused the flexible jobs for which there was none.
	Now     int `json:"now"`
	Delayed int `json:"delayed"`
	Resized int `json:"resized"`
	Refused int `json:"refused"`
	// PlacedAgain counts the jobs that did not get the slot that they were promised, and Late those with a contract that
	// started after their window.
	PlacedAgain int `json:"placed_again"`
	Late        int `json:"late"`
}

func (w *world) allowFlexibility(options *Options) error {
	f := options.Flexibility
	f.Contract, f.Minimise = cmp.Or(f.Contract, protocol.ContractDelayed), cmp.Or(f.Minimise, protocol.LeastEnergy)
	f.Share = cmp.Or(f.Share, new(1.0))
	switch {
	case f.Window == 0 && !f.Declared:
		return nil
	case measured(options.Trace):
		return errors.New("these VMs live by the clock, so they can neither be delayed nor declare a duration")
	case !(*f.Share >= 0 && *f.Share <= 1):
		return fmt.Errorf("the share of flexible jobs, %g, is not between 0 and 1", *f.Share)
	case f.Minimise == protocol.LeastCarbon && len(options.Carbon) == 0,
		f.Minimise == protocol.LeastCost && len(options.Prices) == 0:
		return fmt.Errorf("to minimise %s, a replay needs a series of it", f.Minimise)
	}
	probe := protocol.JobSpec{Command: replayedCommand}.WithDefaults(w.archs[0])
	probe.Flexibility = &protocol.Flexibility{
		Window: cmp.Or(f.Window, 1), Minimise: f.Minimise, Contract: f.Contract, Serial: &f.Serial,
	}
	w.contracts = &Contracts{Flexibility: f}
	return probe.Validate()
}

// flexibility returns what the next job declares and allows, or nil.
func (w *world) flexibility(logged *trace.Job, spec *protocol.JobSpec) *protocol.Flexibility {
	if w.contracts == nil {
		return nil
	}
	f, wish := &w.contracts.Flexibility, &protocol.Flexibility{}
	if f.Declared {
		takes := protocol.Duration(max(w.atClock(logged.Runtime, state.ReferenceMHz), 1))
		wish.Durations = []protocol.SizedDuration{{Cores: spec.Width(), Duration: takes}}
	}
	// The fractional parts of multiples of the golden ratio are spread evenly, and follow no period of the log.
	if _, place := math.Modf(float64(w.submitted) * math.Phi); f.Window > 0 && place < *f.Share {
		wish.Window, wish.Minimise, wish.Contract = f.Window, f.Minimise, protocol.ContractDelayed
		if f.Contract == protocol.ContractNow || logged.Profile == nil && len(logged.Usage) == 0 {
			wish.Contract, wish.Serial = f.Contract, &f.Serial
		}
	}
	return wish
}

// noteContracts follows the jobs that a batch has resized, and counts the contracts of those that it has ended.
func (w *world) noteContracts(result *state.Result) {
	for _, changed := range result.Jobs {
		j, spec := w.jobs[changed.ID], &changed.Spec
		if changed.Contract == nil || changed.Contract.Promise.Kind != protocol.ContractResized ||
			spec.Tasks == j.trace.Tasks && spec.Cores == j.trace.Each.CPU {
			continue
		}
		resized, from := *j.trace, j.trace.Each.CPU
		if resized.Gang {
			from *= protocol.CPU(resized.Tasks)
		}
		factor := contracts.Amdahl(w.contracts.Serial, from, spec.Width())
		resized.Runtime = time.Duration(float64(resized.Runtime) * factor)
		resized.Tasks, resized.Each.CPU, j.trace = spec.Tasks, spec.Cores, &resized
	}
	for _, ended := range result.Records.Jobs {
		if ended.Contract != nil {
			w.contracts.count(ended.Contract, w.jobs[ended.ID])
		}
	}
}

func (c *Contracts) count(contract *state.Contract, j *job) {
	switch contract.Promise.Kind {
	case protocol.ContractNow:
		c.Now++
	case protocol.ContractDelayed:
		c.Delayed++
	case protocol.ContractResized:
		c.Resized++
	default:
		c.Refused++
		return
	}
	if contract.Change != "" {
		c.PlacedAgain++
	}
	if j.started-j.submitted > c.Window.Std() {
		c.Late++
	}
}
