package integration

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"text/tabwriter"

	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/simhost/replay"
	"github.com/heporcloud/hepor/simhost/synthetic"
	"github.com/heporcloud/hepor/simhost/trace"
)

// tabulate runs a benchmark whose result is a table, with a tab after each cell.
func tabulate(b *testing.B, name string, fill func(b *testing.B, rows io.Writer)) {
	b.Helper()
	var rows strings.Builder
	b.Run(name, func(b *testing.B) {
		rows.Reset()
		fill(b, &rows)
		b.ReportMetric(0, "ns/op") // which would be mostly the audit's
	})
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprint(table, rows.String())
	must(b, table.Flush())
}

func cpuSeconds(process *os.ProcessState) float64 {
	return (process.UserTime() + process.SystemTime()).Seconds()
}

// BenchmarkLogs replays five public logs under each policy, once each, and prints a table of what the audit found.
// CPU time and memory are those of the "hepor sim" process alone.
func BenchmarkLogs(b *testing.B) {
	for _, log := range []struct {
		name, file string
		scale      int
	}{
		{"LPC-EGEE", "LPC-EGEE-2004-1.2-cln.swf.gz", 2},
		{"NASA-iPSC", "NASA-iPSC-1993-3.1-cln.swf.gz", 1},
		{"KTH-SP2", kthLog, 1},
		{"HPC2N", "HPC2N-2002-2.2-cln.swf.gz", 2},
		{"MetaCentrum", "metacentrum-wagap-2013.swf.gz", 17},
	} {
		tabulate(b, log.name, func(b *testing.B, rows io.Writer) {
			jobs, err := trace.Open(testenv.Shared(b, "data/swf/"+log.file), trace.Options{})
			must(b, err)
			fmt.Fprintf(rows, "%s, scale %d\tkWh\tmean turnaround s\tp99 wait s\tboots\tCPU s\tpeak MiB\t\n",
				log.name, log.scale)
			for _, policy := range replay.Comparison(jobs) {
				r := replayAudited(b, log.file, log.scale, policy.Name)
				fmt.Fprintf(rows, "%s\t%.0f\t%.0f\t%.0f\t%d\t%.1f\t%d\t\n", policy.Name, r.EnergyKWh, r.MeanTurnaround,
					r.P99Wait, r.Boots, cpuSeconds(r.process), r.process.SysUsage().(*syscall.Rusage).Maxrss>>10)
			}
		})
	}
}

// BenchmarkPlanetLab replays every day, and prints what the audit found. The floor is the energy of the day's demand on
// the most frugal hosts at full load.
func BenchmarkPlanetLab(b *testing.B) {
	days, err := filepath.Glob(filepath.Join(testenv.Shared(b, "data/planetlab"), "*.tar.gz"))
	if err != nil || len(days) == 0 {
		b.Fatal("found no days:", err)
	}
	for _, policy := range []string{"hepor", "threshold"} {
		tabulate(b, policy, func(b *testing.B, rows io.Writer) {
			fmt.Fprintf(rows, "%s\tVMs\tkWh\ttimes the floor\tmigrations a VM\toverloaded %%\tunserved %%\tCPU s\t\n", policy)
			for _, day := range days {
				r := replayDay(b, day, policy)
				fmt.Fprintf(rows, "%s\t%d\t%.1f\t%.3f\t%.2f\t%.2f\t%.2f\t%.1f\t\n",
					strings.TrimSuffix(filepath.Base(day), ".tar.gz"), r.VMs, r.EnergyKWh, r.EnergyKWh/r.FloorKWh,
					float64(r.Migrations)/float64(r.VMs), r.OverloadPercent, r.UnservedPercent, cpuSeconds(r.process))
			}
		})
	}
}

// BenchmarkMixed makes the comparisons of the HeporCloud paper, on its hosts. No auditor reads these replays, so the
// figures are their own.
func BenchmarkMixed(b *testing.B) {
	for _, work := range []struct {
		name, log string
		scale     int
	}{
		{"synthetic", "", 4},
		{"NASA-iPSC", "data/swf/NASA-iPSC-1993-3.1-cln.swf.gz", 1},
	} {
		tabulate(b, work.name, func(b *testing.B, rows io.Writer) {
			args := []string{
				"--mix-platforms", "--fleet", testenv.Shared(b, "fleets/mixed-x86.yaml"), "--scale", strconv.Itoa(work.scale),
			}
			if work.log != "" {
				args = append(args, "--trace", testenv.Shared(b, work.log))
			}
			fmt.Fprintf(rows, "%s jobs, synthetic platforms, scale %d\tkWh\t%% below ciao\tmean turnaround s\t"+
				"migrations\tjudged\tpaid %%\tCPU s\t\n", work.name, work.scale)
			compareMixed(b, rows, args)
		})
	}
}

func compareMixed(b *testing.B, rows io.Writer, args []string) {
	b.Helper()
	anyMixed, err := synthetic.Mix(1, &trace.Trace{Jobs: []trace.Job{{}}})
	must(b, err)
	ciao, ciaoProcess := simulate(b, append(args, "--policy", "ciao")...)
	for _, policy := range replay.Comparison(anyMixed) {
		r, process, paid := ciao, ciaoProcess, "-"
		if policy.Name != ciao.Policy {
			r, process = simulate(b, append(args, "--policy", policy.Name)...)
		}
		if r.MovesJudged > 0 {
			paid = fmt.Sprintf("%.1f", 100*float64(r.MovesPaid)/float64(r.MovesJudged))
		}
		fmt.Fprintf(rows, "%s\t%.0f\t%.1f\t%.0f\t%d\t%d\t%s\t%.1f\t\n", r.Policy, r.EnergyKWh,
			100*(1-r.EnergyKWh/ciao.EnergyKWh), r.MeanTurnaround.Std().Seconds(), r.Migrations, r.MovesJudged, paid,
			cpuSeconds(process))
	}
}
