package replay

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/fleet"
	"github.com/heporcloud/hepor/simhost/trace"
)

// BenchmarkClasses replays Google's two sets of measured use under each scheme, and a synthetic workload.
func BenchmarkClasses(b *testing.B) {
	// Google keeps the size of its largest machine secret. haste divides the times of submission.
	google := func(file string, cores int, haste time.Duration) func(*testing.B) *trace.Trace {
		return func(b *testing.B) *trace.Trace {
			machine := protocol.Resources{CPU: protocol.Core, Memory: 2 * protocol.GiB}.Times(cores)
			log := must(trace.Open(testenv.Shared(b, "data/google/"+file), trace.Options{Machine: machine}))
			for i := range log.Jobs {
				log.Jobs[i].Submit /= haste
			}
			return log
		}
	}
	// Google gives no disk or network use, so the other choices of 16-10 add nothing to these.
	few := []protocol.ClassScheme{"none", "ci-di", "16-8", "16-10", "16-10:cpu", "16-10:memory"}
	week := func(*testing.B) *trace.Trace { return pipelines(7*24, 60) }
	sizes, strengths := []int{3, 4, 5, 6, 8}, []float64{1, 3}
	for _, work := range []struct {
		name        string
		read        func(*testing.B) *trace.Trace
		schemes     []protocol.ClassScheme
		scales      []int
		contentions []float64
	}{
		{"job-usage-5min", google("job-usage-5min.tar.gz", 8, 1), few, sizes, strengths},
		// These windows are so thin a sample that, at their own times, one host would hold them all.
		// They are slow to replay.
		{"borg2019-usage", google("borg2019-usage.csv.gz", 64, 100), few, sizes[:3], strengths[:1]},
		{"synthetic", week, protocol.ClassSchemes(), sizes, strengths},
	} {
		for _, contention := range work.contentions {
			b.Run(fmt.Sprintf("%s/contention=%g", work.name, contention), func(b *testing.B) {
				hosts := must(fleet.Load(testenv.Shared(b, "fleets/mixed-x86.yaml")))
				options := Options{Fleet: hosts, Trace: work.read(b), Contention: &contention}
				compareSchemes(b, options, work.schemes, work.scales)
			})
		}
	}
}

// compareSchemes sets each scheme against the first. Any change of placement moves the energy of one replay by chance,
// so each is run on fleets of several sizes, and the range is shown with the mean.
func compareSchemes(b *testing.B, options Options, schemes []protocol.ClassScheme, scales []int) {
	b.Helper()
	rows := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintf(rows, "\n%s\tkWh\t%% against none\tleast\tmost\tmean turnaround s\t%% against none\t\n", b.Name())
	var first []*Summary
	row := func(label string, options Options) {
		var changes []float64
		var energy, change, turnaround, delay float64
		for i, scale := range scales {
			options.Scale = scale
			r := must(Run(b.Context(), options))
			if len(first) == i {
				first = append(first, r)
			}
			changes = append(changes, 100*(r.EnergyKWh/first[i].EnergyKWh-1))
			energy, change, turnaround = energy+r.EnergyKWh, change+changes[i], turnaround+r.MeanTurnaround.Std().Seconds()
			delay += 100 * (float64(r.MeanTurnaround)/float64(first[i].MeanTurnaround) - 1)
		}
		n := float64(len(scales))
		fmt.Fprintf(rows, "%s\t%.1f\t%+.2f\t%+.2f\t%+.2f\t%.0f\t%+.2f\t\n",
			label, energy/n, change/n, slices.Min(changes), slices.Max(changes), turnaround/n, delay/n)
	}
	for _, scheme := range schemes {
		row(string(scheme), under(scheme, options))
	}
	options.Contention = new(0.0)
	row("none, without contention", under(protocol.NoClasses, options))
	if err := rows.Flush(); err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(0, "ns/op")
}
