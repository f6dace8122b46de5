package core

import (
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/controller/state/tariff"
	"github.com/heporcloud/hepor/protocol"
)

// SumPeriod is the resolution of Accounts.
const SumPeriod = 5 * time.Minute

// Accounts are history's sums of energy. What was drawn over a span is spread evenly over the periods that it touches.
type Accounts interface {
	// Energy calls visit for sums that together make up a period, and returns that period. It is the one asked for,
	// moved back to whole SumPeriods, and where their sums have expired to the nearest UTC midnight. Entries have no
	// time or task.
	Energy(query EnergyQuery, visit func(state.EnergyEntry)) (Period, error)
	// Usage calls visit for each SumPeriod that starts within period, oldest first. An empty host means the cluster.
	Usage(host protocol.HostName, period Period, visit func(Usage)) error
	// JobNames returns the names of those of the jobs that are in history.
	JobNames(jobs []protocol.JobID) (map[protocol.JobID]string, error)
}

// Period is a span of wall time. A zero Until means up to now.
type Period struct {
	From, Until time.Time
}

// EnergyQuery selects sums of energy.
type EnergyQuery struct {
	Period
	// ByJob asks for the energy of tasks by job, and then it may name no host. That of expired jobs has the Job 0.
	ByJob bool
}

// Usage is how hosts spent one SumPeriod.
type Usage struct {
	Start                time.Time
	Energy, Tasks, Saved protocol.Millijoules
	SavedBill            tariff.Bill
	// Reserved and Cores are in millicore milliseconds.
	Reserved, Cores int64
	// Counted is the time that the hosts' accounts cover, and On the part of it in which they were on, summed over hosts.
	Counted, On time.Duration
	// Lead is the time at the start of the period before history began.
	Lead time.Duration
}
