package protocol

import (
	"slices"
	"time"
)

// MaxWindow is the longest that a job may be delayed, even if its deadline is later.
const MaxWindow = Duration(14 * 24 * time.Hour)

// DefaultWindow is that of a quote which names neither a window nor a deadline.
const DefaultWindow = Duration(6 * time.Hour)

const maxDurations = 64

// Goal is what a contract is chosen to minimise.
type Goal string

// The goals.
const (
	LeastEnergy Goal = "energy"
	LeastCost   Goal = "cost"
	LeastCarbon Goal = "carbon"
	// Balance weighs delay and energy alike.
	Balance Goal = "balance"
)

// ContractKind says what a contract changes about a job.
type ContractKind string

// The kinds of contract.
const (
	ContractNow     ContractKind = "now"
	ContractDelayed ContractKind = "delayed"
	// ContractResized is at the next size up or down, and may be delayed too.
	ContractResized ContractKind = "resized"
	// ContractBest asks for whichever of the others serves the goal best.
	ContractBest ContractKind = "best"
)

// Flexibility says how far a job may be delayed or resized to save energy, money or carbon, and how long it is known to
// take.
type Flexibility struct {
	// Window is how long the job's start may be delayed, and Deadline when it should have ended. With either, a job that
	// is submitted gets a contract.
	Window   Duration  `json:"window_s,omitempty"`
	Deadline time.Time `json:"deadline,omitzero"`
	// Minimise defaults to LeastEnergy in a submit, and to Balance in a quote.
	Minimise Goal `json:"minimise,omitempty"`
	// Contract is the kind that a submit takes, by default ContractBest.
	Contract ContractKind `json:"contract,omitempty"`
	// Durations are trusted, unlike JobSpec.Estimate. They are sorted by size.
	Durations []SizedDuration `json:"durations,omitempty"`
	// Serial is the share of the work that more cores do not speed up. With it, Amdahl's law gives the durations at half
	// and twice the job's size.
	Serial *float64 `json:"serial,omitempty"`
}

// SizedDuration is how long a job takes at a size, on cores of 2,400 MHz.
type SizedDuration struct {
	// Cores are those of one task, or of a whole gang.
	Cores    CPU      `json:"cores"`
	Duration Duration `json:"duration_s"`
}

// Flexible reports whether the job may be delayed.
func (s *JobSpec) Flexible() bool {
	return s.Flexibility != nil && (s.Flexibility.Window > 0 || !s.Flexibility.Deadline.IsZero())
}

// Width returns the cores that a contract may change: those of one task, or of a whole gang.
func (s *JobSpec) Width() CPU {
	if s.Gang {
		return s.Cores * CPU(s.Tasks)
	}
	return s.Cores
}

func (s *JobSpec) validateFlexibility() error {
	f := s.Flexibility
	switch {
	case f == nil:
		return nil
	case s.Service != nil:
		return Invalid.Errorf("flexible, deadline and durations are for batch jobs; a service runs until it is cancelled")
	case s.Maintenance && s.Flexible():
		return Invalid.Errorf("maintenance: such a job gets no contract; leave out flexible and deadline")
	case f.Window < 0 || f.Window > MaxWindow:
		return Invalid.Errorf("flexible: %v is not between 0 and the limit of 14 days", f.Window)
	case !f.Deadline.IsZero() && (f.Deadline.Year() < 1970 || f.Deadline.Year() > 2200):
		return Invalid.Errorf("deadline: the year %d is out of range", f.Deadline.Year())
	case !slices.Contains([]Goal{"", LeastEnergy, LeastCost, LeastCarbon, Balance}, f.Minimise):
		return Invalid.Errorf("minimise: %.40q is not energy, cost, carbon or balance", f.Minimise)
	case !slices.Contains([]ContractKind{"", ContractNow, ContractDelayed, ContractResized, ContractBest}, f.Contract):
		return Invalid.Errorf("contract: %.40q is not now, delayed, resized or best", f.Contract)
	case (f.Minimise != "" || f.Contract != "") && f.Window == 0 && f.Deadline.IsZero():
		return Invalid.Errorf("minimise and contract need time to choose in; give flexible or deadline too")
	case f.Serial != nil && !(*f.Serial >= 0 && *f.Serial <= 1):
		return Invalid.Errorf("serial: %g is not a share from 0 to 1, such as 0.05", *f.Serial)
	case len(f.Durations) > maxDurations:
		return TooLarge.Errorf("durations: the list is over the limit of %d sizes", maxDurations)
	}
	for i, sized := range f.Durations {
		switch {
		case sized.Cores <= 0 || sized.Duration <= 0 || sized.Duration.Std() > 365*24*time.Hour:
			return Invalid.Errorf("durations: each needs more than 0 cores, and a duration from above 0 to a year")
		case i > 0 && sized.Cores <= f.Durations[i-1].Cores:
			return Invalid.Errorf("durations: list each size once, the smallest first")
		}
	}
	return nil
}
