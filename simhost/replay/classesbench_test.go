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

// BenchmarkClasses replays Google's two sets of measured use under each scheme. Any change of placement moves the
// energy of one replay by chance, so each is run on fleets of several sizes, and the range is shown with the mean.
func BenchmarkClasses(b *testing.B) {
	hosts := must(fleet.Load(testenv.Shared(b, "fleets/mixed-x86.yaml")))
	for _, work := range []struct {
		name, file string
		// cores are those of Google's largest machine, which it keeps secret. It is given 2 GiB for each.
		cores protocol.CPU
		// haste divides the times of submission. Borg's windows are so thin a sample that one host would hold them all.
		haste  time.Duration
		scales []int
	}{
		{"job-usage-5min", "job-usage-5min.tar.gz", 8, 1, []int{3, 4, 5, 6, 8}},
		{"borg2019-usage", "borg2019-usage.csv.gz", 64, 100, []int{3, 4, 5, 6, 8}},
	} {
		machine := protocol.Resources{CPU: work.cores * protocol.Core, Memory: protocol.Bytes(work.cores) * 2 * protocol.GiB}
		for _, contention := range []float64{0, 1, 3} {
			b.Run(fmt.Sprintf("%s/contention=%g", work.name, contention), func(b *testing.B) {
				log := must(trace.Open(testenv.Shared(b, "data/google/"+work.file), trace.Options{Machine: machine}))
				for i := range log.Jobs {
					log.Jobs[i].Submit /= work.haste
				}
				compareSchemes(b, Options{Fleet: hosts, Trace: log, Contention: &contention}, work.scales)
			})
		}
	}
}

func compareSchemes(b *testing.B, options Options, scales []int) {
	b.Helper()
	rows := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintf(rows, "\n%s\tkWh\t%% against none\tleast\tmost\tmean turnaround s\t%% against none\t\n", b.Name())
	var none []*Summary
	// Google gives no disk or network use, so the other choices of 16-10 equal one of these, or tell nothing apart.
	for _, scheme := range []protocol.ClassScheme{"none", "ci-di", "16-8", "16-10", "16-10:cpu", "16-10:memory"} {
		settings := DefaultSettings(options.Fleet, options.Trace)
		settings.Classes, options.Settings = scheme, &settings
		var changes []float64
		var energy, change, turnaround, delay float64
		for i, scale := range scales {
			options.Scale = scale
			r := must(Run(b.Context(), options))
			if scheme == protocol.NoClasses {
				none = append(none, r)
			}
			changes = append(changes, 100*(r.EnergyKWh/none[i].EnergyKWh-1))
			energy, change, turnaround = energy+r.EnergyKWh, change+changes[i], turnaround+r.MeanTurnaround.Std().Seconds()
			delay += 100 * (float64(r.MeanTurnaround)/float64(none[i].MeanTurnaround) - 1)
		}
		n := float64(len(scales))
		fmt.Fprintf(rows, "%s\t%.1f\t%+.2f\t%+.2f\t%+.2f\t%.0f\t%+.2f\t\n",
			scheme, energy/n, change/n, slices.Min(changes), slices.Max(changes), turnaround/n, delay/n)
	}
	if err := rows.Flush(); err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(0, "ns/op")
}
