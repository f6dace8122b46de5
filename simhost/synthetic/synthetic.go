// Package synthetic makes up a workload for a fleet, so that the replay can be tried without a log, and makes up
// the platforms that no log records.
//
// Its figures are chosen to look like a lab's, not fitted to any. Whatever shows a result of it must say "synthetic".
package synthetic

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/fleet"
	"github.com/heporcloud/hepor/simhost/trace"
)

// Format is the trace.Trace.Format of a workload from this package.
const Format = "synthetic"

// Days is how long jobs arrive. The first is a Monday.
const Days = 14

const (
	day = 24 * time.Hour
	// load is the part of the fleet's cores that the work would keep busy, were it spread evenly.
	load        = 0.2
	users       = 12
	weekendRate = 0.25
	// widenEveryCores bounds the number of jobs: larger fleets get wider jobs instead of more.
	widenEveryCores = 5000
)

// hourlyRates are the relative rates of submission through a working day.
var hourlyRates = [24]float64{
	.08, .05, .04, .03, .03, .04, .08, .2, .55, .9, 1, 1, .7, .85, 1, 1, .9, .7, .45, .3, .25, .2, .15, .1,
}

// kind is a sort of work. Each user has a typical job of each kind, so that runtimes can be learnt from earlier jobs.
type kind struct {
	name string
	// share is the part of all jobs.
	share        float64
	tasks, cores int
	gang         bool
	runtime      time.Duration
}

var kinds = []kind{
	{name: "test", share: 0.4, tasks: 1, cores: 1, runtime: 3 * time.Minute},
	{name: "analysis", share: 0.35, tasks: 1, cores: 4, runtime: 40 * time.Minute},
	{name: "sweep", share: 0.13, tasks: 12, cores: 1, runtime: 30 * time.Minute},
	{name: "training", share: 0.08, tasks: 1, cores: 8, runtime: 4 * time.Hour},
	{name: "mpi", share: 0.04, tasks: 32, cores: 1, gang: true, runtime: 2 * time.Hour},
}

// Workload returns jobs that all fit the hosts. The same seed and hosts give the same jobs.
func Workload(seed uint64, hosts []fleet.Host) *trace.Trace {
	var total, largest protocol.CPU
	for i := range hosts {
		total, largest = total+hosts[i].Facts.Capacity.CPU, max(largest, hosts[i].Facts.Capacity.CPU)
	}
	random := rand.New(rand.NewPCG(seed, 0))
	typical := make([][]trace.Job, len(kinds))
	for i, k := range kinds {
		for user := range users {
			typical[i] = append(typical[i], k.typicalJob(random, user, total, largest))
		}
	}

	// A trace without dates starts at midnight on a Monday, and so its first job must.
	jobs := []trace.Job{typical[0][0]}
	for work := load * total.Cores() * (Days * day).Seconds(); work > 0; {
		// The product of two draws makes a few users much busier than the rest.
		job := typical[pickKind(random)][int(users*random.Float64()*random.Float64())]
		job.Submit, job.Runtime = pickTime(random), vary(random, job.Runtime, 0.35)
		jobs = append(jobs, job)
		work -= float64(job.Tasks) * job.Each.CPU.Cores() * job.Runtime.Seconds()
	}
	slices.SortStableFunc(jobs, func(a, b trace.Job) int { return cmp.Compare(a.Submit, b.Submit) })
	for i := range jobs {
		jobs[i].ID = "synthetic-" + strconv.Itoa(i+1)
	}
	return &trace.Trace{Format: Format, Jobs: jobs}
}

func (k kind) typicalJob(random *rand.Rand, user int, total, largest protocol.CPU) trace.Job {
	runtime := vary(random, k.runtime, 0.6)
	width := 1 + int(total.Cores())/widenEveryCores
	return trace.Job{
		User: fmt.Sprintf("user%d", user+1), Name: k.name, Gang: k.gang, Runtime: runtime,
		// People ask for a round time, well above what they expect.
		Requested: (3 * runtime).Truncate(time.Hour) + time.Hour,
		Tasks:     max(1, min(k.tasks*width, int(total.Cores())/2, protocol.MaxTasks)),
		Each:      protocol.Resources{CPU: min(protocol.CPU(k.cores)*protocol.Core, largest)},
	}
}

// vary multiplies a time by a log-normal factor.
func vary(random *rand.Rand, typical time.Duration, sigma float64) time.Duration {
	return max(time.Duration(float64(typical)*math.Exp(sigma*random.NormFloat64())).Round(time.Second), time.Second)
}

func pickKind(random *rand.Rand) int {
	left := random.Float64()
	for i, k := range kinds {
		left -= k.share
		if left < 0 {
			return i
		}
	}
	return 0
}

func pickTime(random *rand.Rand) time.Duration {
	for {
		at := time.Duration(random.Int64N(int64(Days * day))).Truncate(time.Second)
		rate := hourlyRates[at%day/time.Hour]
		if at/day%7 >= 5 {
			rate *= weekendRate
		}
		if random.Float64() < rate {
			return at
		}
	}
}
