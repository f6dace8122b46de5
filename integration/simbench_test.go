package integration

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"text/tabwriter"

	"github.com/heporcloud/hepor/simhost/replay"
)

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
		var rows strings.Builder
		b.Run(log.name, func(b *testing.B) {
			rows.Reset()
			fmt.Fprintf(&rows, "%s, scale %d\tkWh\tmean turnaround s\tp99 wait s\tboots\tCPU s\tpeak MiB\t\n",
				log.name, log.scale)
			for _, policy := range replay.Policies() {
				r := replayAudited(b, log.file, log.scale, policy.Name)
				fmt.Fprintf(&rows, "%s\t%.0f\t%.0f\t%.0f\t%d\t%.1f\t%d\t\n", policy.Name, r.EnergyKWh, r.MeanTurnaround, r.P99Wait,
					r.Boots, (r.process.UserTime() + r.process.SystemTime()).Seconds(),
					r.process.SysUsage().(*syscall.Rusage).Maxrss>>10)
			}
			b.ReportMetric(0, "ns/op") // which would be mostly the audit's
		})
		table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
		fmt.Fprint(table, rows.String())
		must(b, table.Flush())
	}
}
