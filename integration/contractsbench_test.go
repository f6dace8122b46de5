package integration

import (
	"bufio"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/simhost/replay"
)

// paperFleet is IaaS 1 of Guyon et al. 2018, section IV-A1. A boot takes 4.92 Wh, and a shutdown 0.11 Wh.
const paperFleet = `
hosts:
  - name: r430
    count: 60
    cores: 32
    mhz: 2400
    memory: 64GiB
    watts: [75.83, 272.25]
    off_watts: 8.81
    boot: {time: 143s, watts: 123.86}
    shutdown: {time: 6s, watts: 66}
`

// paperLog writes the MetaCentrum jobs of 5 minutes to 12 hours that fit one host.
func paperLog(tb testing.TB) string {
	tb.Helper()
	file, err := os.Open(testenv.Shared(tb, "data/swf/metacentrum-wagap-2013.swf.gz"))
	must(tb, err)
	defer file.Close()
	unpacked, err := gzip.NewReader(file)
	must(tb, err)
	var kept strings.Builder
	lines := bufio.NewScanner(unpacked)
	for lines.Scan() {
		fields := strings.Fields(lines.Text())
		seconds, err := strconv.Atoi(fields[3])
		must(tb, err)
		cores, err := strconv.Atoi(fields[4])
		must(tb, err)
		if seconds >= 300 && seconds <= 12*3600 && cores <= 32 {
			kept.WriteString(lines.Text() + "\n")
		}
	}
	must(tb, lines.Err())
	return writeFile(tb, "metacentrum.swf", kept.String())
}

// BenchmarkContracts replays the paper's setting. Each saving is against Hepor with no flexibility and the same
// knowledge of durations. Where jobs declare theirs, it fails if a contract starts late.
func BenchmarkContracts(b *testing.B) {
	for _, study := range []struct {
		name, base string
		variants   []string
	}{
		{"kind", "--declared", []string{
			"--flexible 6h --contract delayed", "--flexible 6h --contract resized", "--flexible 6h --contract best",
			"--flexible 6h --contract delayed --minimise balance", "--flexible 6h --contract best --minimise balance",
		}},
		{"window", "--declared", bothKinds("--flexible", "1h", "3h", "12h", "24h")},
		{"share", "--declared", bothKinds("--flexible 6h --flexible-share", "25%", "50%", "75%")},
		{"predicted", "", bothKinds("--flexible", "6h")},
	} {
		tabulate(b, study.name, func(b *testing.B, rows io.Writer) {
			setting := []string{"--fleet", writeFile(b, "fleet.yaml", paperFleet), "--trace", paperLog(b)}
			setting = append(setting, strings.Fields(study.base)...)
			base, _ := simulate(b, setting...)
			fmt.Fprintf(rows, "%s\tkWh\tsaved %%\tmean wait s\tno contract\tlate\tCPU s\t\n", study.name)
			fmt.Fprintf(rows, "no flexibility %s\t%.1f\t\t%.0f\t\t\t\t\n", study.base, base.EnergyKWh,
				base.MeanWait.Std().Seconds())
			for _, variant := range study.variants {
				r, process := simulate(b, slices.Concat(setting, strings.Fields(variant))...)
				fmt.Fprintf(rows, "%s\t%.1f\t%.2f\t%.0f\t%d\t%d\t%.1f\t\n", variant, r.EnergyKWh,
					below(r.EnergyKWh, base.EnergyKWh), r.MeanWait.Std().Seconds(), r.Contracts.Refused, r.Contracts.Late,
					cpuSeconds(process))
				checkWindows(b, &r)
			}
		})
	}
}

func bothKinds(flag string, values ...string) (variants []string) {
	for _, kind := range []string{"delayed", "best"} {
		for _, value := range values {
			variants = append(variants, flag+" "+value+" --contract "+kind)
		}
	}
	return variants
}

func below(value, base float64) float64 { return 100 * (1 - value/base) }

func checkWindows(tb testing.TB, r *replay.Summary) {
	tb.Helper()
	if c := r.Contracts; c.Declared && (c.Late > 0 || *c.Share == 1 && c.Refused == 0 && r.MaxWait > c.Window) {
		tb.Errorf("%d jobs started after their window, and the longest wait was %v", c.Late, r.MaxWait)
	}
}

// BenchmarkCarbon replays LPC-EGEE under the German grid of 2020, and has the auditor check each schedule.
func BenchmarkCarbon(b *testing.B) {
	tabulate(b, "LPC-EGEE", func(b *testing.B, rows io.Writer) {
		log := testenv.Shared(b, "data/swf/LPC-EGEE-2004-1.2-cln.swf.gz")
		fmt.Fprint(rows, "\tkWh\tkg of running jobs\tsaved %\tkg of the fleet\tsaved %\tkg above idle\tsaved %\t"+
			"g/kWh of work\tsaved %\tmean wait s\tno contract\tlate\tCPU s\t\n")
		var base *replay.Footprint
		for _, variant := range []string{"", "--flexible 24h --minimise energy", "--flexible 24h --minimise carbon"} {
			out := b.TempDir()
			r, process := simulate(b, append([]string{
				"--fleet", testenv.Shared(b, "fleets/mixed-x86.yaml"), "--scale", "2", "--trace", log, "--declared",
				"--carbon", testenv.Shared(b, "data/grid/ger_ci.csv.gz"), "--start", "2020-01-01", "--out", out,
			}, strings.Fields(variant)...)...)
			figures := audit[audited](b, "audit-batch", log, "2", out)
			if variant == "" {
				base = r.CO2
			} else {
				checkWindows(b, &r)
			}
			fmt.Fprintf(rows, "%s\t%.0f\t%.1f\t%.1f\t%.1f\t%.1f\t%.1f\t%.1f\t%.1f\t%.1f\t%.0f\t%d\t%d\t%.1f\t\n",
				variant, figures.EnergyKWh,
				r.CO2.Jobs, below(r.CO2.Jobs, base.Jobs), r.CO2.Fleet, below(r.CO2.Fleet, base.Fleet),
				r.CO2.Work, below(r.CO2.Work, base.Work), r.CO2.MeanRate, below(r.CO2.MeanRate, base.MeanRate),
				r.MeanWait.Std().Seconds(), r.Contracts.Refused, r.Contracts.Late,
				cpuSeconds(process))
		}
	})
}
