package synthetic

import (
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/trace"
)

// benchmarks are mean runtimes in seconds from Table 1 of Khan et al. 2021 (HeporCloud), for the programs and CPUs
// whose rows can be told apart on all four platforms.
var benchmarks = [...]struct{ process, container, vm, vmContainer float64 }{
	{418, 495, 535, 621},       // bzip2 on an E5-2630
	{1600, 1622, 1680, 1634},   // bzip2 on an X5560
	{100, 118, 128, 149},       // POV-Ray on an E5-2630
	{521.6, 524.5, 525.5, 527}, // POV-Ray on an X5560
}

// choices are equally likely. Each platform is first in a quarter of them, as the paper's four workloads have equal
// numbers of tasks. Half of the processes and containers accept each other's platform.
var choices = [...][]protocol.Platform{
	{protocol.Process}, {protocol.Process, protocol.Container},
	{protocol.Container}, {protocol.Container, protocol.Process},
	{protocol.VM}, {protocol.VM},
	{protocol.VMContainer}, {protocol.VMContainer},
}

// memoriesPerCore are assumed, for a log that gives none.
var memoriesPerCore = [...]protocol.Bytes{512 * protocol.MiB, protocol.GiB, 2 * protocol.GiB}

// program is what the jobs with one user and name have in common.
type program struct {
	benchmark     int
	memoryPerCore protocol.Bytes
}

// Mix returns a copy of a log of batch jobs in which each job has a platform, slowdowns and memory, and can move. Gangs
// become independent tasks. Arrivals, cores and runtimes on bare metal stay the log's.
func Mix(seed uint64, log *trace.Trace) (*trace.Trace, error) {
	mixed := *log
	mixed.Jobs = slices.Clone(log.Jobs)
	random, profiles := rand.New(rand.NewPCG(seed, 1)), allProfiles()
	programs := map[[2]string]program{}
	for i := range mixed.Jobs {
		job := &mixed.Jobs[i]
		if job.Profile != nil {
			return nil, errors.New("the trace's jobs have platforms already; give a log of batch jobs")
		}
		key := [2]string{job.User, job.Name}
		p, seen := programs[key]
		if !seen {
			p = program{random.IntN(len(benchmarks)), memoriesPerCore[random.IntN(len(memoriesPerCore))]}
			programs[key] = p
		}
		job.Gang, job.Profile = false, &profiles[p.benchmark][random.IntN(len(choices))]
		if job.Each.Memory == 0 {
			job.Each.Memory = protocol.Bytes(job.Each.CPU.Cores() * float64(p.memoryPerCore))
		}
	}
	return &mixed, nil
}

func allProfiles() *[len(benchmarks)][len(choices)]trace.Profile {
	var profiles [len(benchmarks)][len(choices)]trace.Profile
	for i, b := range benchmarks {
		slowdown := map[protocol.Platform]float64{
			protocol.Container: b.container / b.process, protocol.VM: b.vm / b.process,
			protocol.VMContainer: b.vmContainer / b.process,
		}
		for j, platforms := range choices {
			profiles[i][j] = trace.Profile{
				Platforms: slices.Clone(platforms), Restartable: !platforms[0].MigratesLive(), Slowdown: slowdown,
			}
		}
	}
	return &profiles
}
