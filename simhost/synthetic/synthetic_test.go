package synthetic

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/fleet"
)

func hostsOf(count int, cpu protocol.CPU) []fleet.Host {
	return slices.Repeat([]fleet.Host{{Facts: protocol.HostFacts{Capacity: protocol.Resources{CPU: cpu}}}}, count)
}

func TestTheSeedDecidesTheJobs(t *testing.T) {
	hosts := hostsOf(4, 8*protocol.Core)
	if first := Workload(1, hosts).Jobs; !reflect.DeepEqual(first, Workload(1, hosts).Jobs) ||
		reflect.DeepEqual(first, Workload(2, hosts).Jobs) {
		t.Error("one seed must give the same jobs, and another others")
	}
}

func TestWorkComesInOfficeHours(t *testing.T) {
	var noon, night, weekend int
	for _, job := range Workload(1, hostsOf(40, 16*protocol.Core)).Jobs {
		switch hour, weekday := job.Submit%day/time.Hour, job.Submit/day%7; {
		case weekday == 1 && hour == 11:
			noon++
		case weekday == 1 && hour == 3:
			night++
		case weekday == 6 && hour == 11:
			weekend++
		}
	}
	if noon <= 8*night || noon <= 2*weekend {
		t.Errorf("jobs in an hour: %d on Tuesday at 11, %d at 3, and %d on Sunday at 11", noon, night, weekend)
	}
}

func TestJobsSuitAFleetOfAnySize(t *testing.T) {
	for _, hosts := range [][]fleet.Host{
		hostsOf(1, protocol.Core/2), hostsOf(3, 2*protocol.Core), hostsOf(10_000, 64*protocol.Core),
	} {
		size, jobs := hosts[0].Facts.Capacity, Workload(1, hosts).Jobs
		for _, job := range jobs {
			if job.Tasks < 1 || job.Tasks > min(len(hosts)*size.Holds(job.Each), protocol.MaxTasks) && job.Gang ||
				size.Holds(job.Each) == 0 || job.Runtime <= 0 {
				t.Fatalf("%+v does not fit %d hosts of %v cores", job, len(hosts), size.CPU)
			}
		}
		if len(jobs) < 2 || len(jobs) > 100_000 {
			t.Errorf("%d hosts get %d jobs", len(hosts), len(jobs))
		}
	}
}
