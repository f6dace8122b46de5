package integration

import (
	"fmt"
	"io"
	"path/filepath"
	"testing"

	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/simhost/replay"
)

type publicLoad struct {
	name, file string
	flags      []string
}

// The limits hold for these three.
var limitedLoads = []publicLoad{
	{"taxi", "nab-nyc_taxi", nil}, {"azure", "azure-v2-total-cpu", nil}, {"world-cup", "worldcup98-per-minute", nil},
}

var otherLoads = []publicLoad{
	{"google", "google-2019-mean-usage", []string{"--input-step", "5m"}},
	{"scaling-group", "nab-cpu_utilization_asg_misconfiguration", nil},
	{"tweets", "nab-Twitter_volume_AMZN", nil},
	{"load-balancer", "nab-elb_request_count_8c0756", nil},
	{"vm-cpu", "nab-ec2_cpu_utilization_5f5533", nil},
	{"vm-network", "nab-ec2_network_in_5abac7", nil},
	{"road", "nab-occupancy_6005", nil},
}

// replayOn prints a table of each policy's figures on an example fleet, and passes them to check.
func (l publicLoad) replayOn(b *testing.B, fleet string, check func(b *testing.B, of map[string]replay.Summary)) {
	tabulate(b, fleet+"/"+l.name, func(b *testing.B, rows io.Writer) {
		file, err := filepath.Abs(filepath.Join("..", "examples", "fleets", fleet+".yaml"))
		must(b, err)
		of := map[string]replay.Summary{}
		fmt.Fprintf(rows, "%s on %s\tkWh\tof oracle\tunserved %%\tover target %%\tboots\tCPU s\t\n", l.name, fleet)
		for _, policy := range []string{"oracle", "static", "reactive", "hepor"} {
			r, process := simulate(b, append([]string{
				"--fleet", file, "--policy", policy, "--load", testenv.Shared(b, "data/load/"+l.file+".csv.gz"),
			}, l.flags...)...)
			of[policy] = r
			fmt.Fprintf(rows, "%s\t%.0f\t%.3f\t%.4f\t%.1f\t%d\t%.1f\t\n", policy, r.EnergyKWh,
				r.EnergyKWh/of["oracle"].EnergyKWh, r.UnservedPercent, r.Service.OverTargetPercent, r.Boots,
				cpuSeconds(process))
		}
		if check != nil {
			check(b, of)
		}
	})
}

// BenchmarkScaling replays three public loads on 40 servers, where it checks the limits, and on the mixed fleet.
func BenchmarkScaling(b *testing.B) {
	for _, load := range limitedLoads {
		load.replayOn(b, "r430", func(b *testing.B, of map[string]replay.Summary) {
			own, oracle := of["hepor"], of["oracle"]
			if oracle.Service.OverTargetPercent > 0 || own.EnergyKWh > 1.10*oracle.EnergyKWh {
				b.Error("want at most 1.10 times the energy of an oracle that holds the target")
			}
			if own.UnservedPercent >= 0.05 || own.UnservedPercent > of["reactive"].UnservedPercent {
				b.Error("want under 0.05% of demand unserved, and no more than reactive leaves")
			}
			if load.name == "world-cup" && own.EnergyKWh > 0.25*of["static"].EnergyKWh {
				b.Error("want 75% less energy than static")
			}
		})
		load.replayOn(b, "microservers", nil)
	}
}

// BenchmarkOtherServices replays the other public loads on the 40 servers.
func BenchmarkOtherServices(b *testing.B) {
	for _, load := range otherLoads {
		load.replayOn(b, "r430", nil)
	}
}
