package synthetic

import (
	"math"
	"reflect"
	"testing"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/trace"
)

func mix(t *testing.T, seed uint64, log *trace.Trace) *trace.Trace {
	t.Helper()
	mixed, err := Mix(seed, log)
	if err != nil {
		t.Fatal(err)
	}
	return mixed
}

func TestMixGivesEachPlatformAQuarterAndKeepsTheWork(t *testing.T) {
	log := Workload(1, hostsOf(40, 16*protocol.Core))
	log.Jobs[0].Each.Memory = 123
	mixed, shares := mix(t, 1, log), map[protocol.Platform]float64{}
	for i, job := range mixed.Jobs {
		before, platforms := log.Jobs[i], job.Profile.Platforms
		shares[platforms[0]] += 1 / float64(len(log.Jobs))
		if live := platforms[0].MigratesLive(); job.Gang || job.Each.Memory == 0 || job.Profile.Restartable == live ||
			live && len(platforms) > 1 || before.Profile != nil {
			t.Fatalf("%+v became %+v %+v", before, job, job.Profile)
		}
		job.Gang, job.Profile = before.Gang, nil
		if i > 0 {
			job.Each.Memory = 0
		}
		if !reflect.DeepEqual(job, before) {
			t.Fatalf("%+v became %+v", before, job)
		}
	}
	for _, share := range shares {
		if len(shares) != 4 || math.Abs(share-0.25) > 0.03 {
			t.Fatalf("the platforms' shares are %v", shares)
		}
	}
	if !reflect.DeepEqual(mixed, mix(t, 1, log)) || reflect.DeepEqual(mixed, mix(t, 2, log)) {
		t.Error("one seed must give the same mix, and another another")
	}
	if _, err := Mix(1, mixed); err == nil {
		t.Error("the jobs' own platforms were replaced")
	}
}
