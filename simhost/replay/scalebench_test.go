package replay

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/fleet"
	"github.com/heporcloud/hepor/simhost/trace"
)

// largeFleet spreads so many hosts over the twelve models of the HeporCloud paper.
func largeFleet(b *testing.B, size int) *fleet.Fleet {
	hosts, err := fleet.Load(testenv.Shared(b, "fleets/mixed-x86.yaml"))
	if err != nil {
		b.Fatal(err)
	}
	for i := range hosts.Models {
		hosts.Models[i].Count, hosts.Models[i].MigrationRate = (size+i)/len(hosts.Models), 100*protocol.MiB
	}
	return hosts
}

// BenchmarkScaleReplay replays a day of synthetic jobs of one task each, 80 to a host, which keep a third of the cores
// busy in the mean. They are of 400 kinds, and arrive three times as fast by day as by night.
func BenchmarkScaleReplay(b *testing.B) {
	for _, size := range []struct{ hosts, tasks int }{{1258, 100_000}, {12_583, 1_000_000}} {
		b.Run(fmt.Sprint(size.hosts, "-hosts"), func(b *testing.B) {
			random, jobs := rand.New(rand.NewPCG(1, 0)), &trace.Trace{Jobs: make([]trace.Job, size.tasks)}
			var at float64
			for i := range jobs.Jobs {
				kind := random.IntN(400)
				usual := time.Minute * time.Duration(1+kind%53)
				at += random.ExpFloat64() / float64(size.tasks) / (1 - math.Cos(2*math.Pi*at)/2) * math.Sqrt(0.75)
				jobs.Jobs[i] = trace.Job{
					ID: fmt.Sprint(i), User: fmt.Sprint("user", kind%100), Name: fmt.Sprint(kind), Tasks: 1, Requested: 3 * usual,
					Submit:  time.Duration(at * float64(24*time.Hour)).Truncate(time.Millisecond),
					Runtime: time.Duration(float64(usual) * math.Exp(0.4*random.NormFloat64())).Truncate(time.Millisecond),
					Each:    protocol.Resources{CPU: protocol.Core << (kind % 3), Memory: 512 * protocol.MiB << (kind % 4)},
				}
			}
			before := usage(b)
			summary, err := Run(b.Context(), Options{Fleet: largeFleet(b, size.hosts), Trace: jobs})
			if err != nil || summary.Jobs != size.tasks {
				b.Fatal(summary, err)
			}
			after := usage(b)
			spent := after.Utime.Nano() + after.Stime.Nano() - before.Utime.Nano() - before.Stime.Nano()
			b.ReportMetric(time.Duration(spent).Seconds(), "CPU-s")
			b.ReportMetric(float64(after.Maxrss>>10), "peak-MiB")
			b.ReportMetric(summary.MeanWait.Std().Seconds(), "mean-wait-s")
			b.ReportMetric(summary.EnergyKWh, "kWh")
		})
	}
}

func usage(b *testing.B) (used syscall.Rusage) {
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &used); err != nil {
		b.Fatal(err)
	}
	return used
}

// BenchmarkScaleRound places 100,000 synthetic VMs on 12,583 hosts, and replays their first half hour. It reports
// the longest round of consolidation, and the longest that one sector kept the engine from placing.
func BenchmarkScaleRound(b *testing.B) {
	testenv.OwnThread(b)
	hosts := largeFleet(b, 12_583)
	random, vms := rand.New(rand.NewPCG(1, 0)), &trace.Trace{}
	for i := range 100_000 {
		use, usual := make([]float32, 7), 0.05+0.5*random.Float64()
		for step := range use {
			use[step] = float32(min(usual*math.Exp(0.3*random.NormFloat64()), 1))
		}
		vms.Jobs = append(vms.Jobs, trace.Job{
			ID: fmt.Sprint(i), Runtime: 24 * time.Hour, Requested: 24 * time.Hour, Tasks: 1,
			Each:    protocol.Resources{CPU: protocol.Core, Memory: 512 * protocol.MiB << (i % 3)},
			Profile: &trace.Profile{Platforms: []protocol.Platform{protocol.VM}, Use: use},
		})
	}
	w, err := newWorld(&Options{Fleet: hosts, Trace: vms})
	if err != nil {
		b.Fatal(err)
	}
	var round, maxRound, maxSector, lastSector time.Duration
	for w.now < 30*time.Minute && err == nil {
		// A sector shows by the attempts that it makes. Its time includes applying and sending its moves.
		began, attempts := testenv.ThreadCPU(), w.state.LastAttempt
		if err = w.stepUntilIdle(); int(attempts) >= len(vms.Jobs) && w.state.LastAttempt > attempts {
			if w.now-lastSector > 3*time.Second {
				round = 0
			}
			took := testenv.ThreadCPU() - began
			round, lastSector = round+took, w.now
			maxRound, maxSector = max(maxRound, round), max(maxSector, took)
		}
		err = cmp.Or(err, w.advance())
	}
	if err != nil || maxRound == 0 {
		b.Fatalf("no round moved any of %d VMs: %v", w.running, err)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(maxRound.Seconds(), "CPU-s/longest-round")
	b.ReportMetric(maxSector.Seconds(), "CPU-s/longest-sector")
	b.ReportMetric(float64(w.totals.migrations), "moves")
	inUse := slices.DeleteFunc(w.hosts, func(h *host) bool { return len(h.attempts) == 0 })
	b.ReportMetric(float64(len(inUse)), "hosts-in-use")
}
