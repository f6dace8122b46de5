package cpufreq

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/heporcloud/hepor/agent/internal/statedir"
	"github.com/heporcloud/hepor/agent/internal/sysfs"
	"github.com/heporcloud/hepor/protocol"
)

func TestTheSpeedSettlesJustUnderTheCapAndRecovers(t *testing.T) {
	speed, load := 1.0, 1.0
	watts := func() protocol.Watts { return protocol.Watts(80 + load*(20+200*math.Pow(speed, 2.5))) }
	steps := func(count int) {
		for range count {
			speed = nextSpeed(speed, 200, Draw{Watts: watts(), Idle: 80, Source: protocol.FromRAPL})
		}
	}
	steps(1)
	if watts() > 200 {
		t.Errorf("one step leaves %v", watts())
	}
	steps(20)
	if watts() > 200 || watts() < 180 {
		t.Errorf("it settles at %v", watts())
	}
	load = 0.1
	steps(20)
	if speed != 1 {
		t.Errorf("with little load the speed is %v", speed)
	}
}

func TestEstimatedWattsDoNotRatchetTheSpeedDown(t *testing.T) {
	speed := 1.0
	for range 10 {
		speed = nextSpeed(speed, 200, Draw{Watts: 300, Idle: 100, Source: protocol.FromModel})
	}
	if speed != 0.5 {
		t.Errorf("got %v", speed)
	}
}

func TestLiftingACapOutlastsMishapsBetweenTwoAgents(t *testing.T) {
	for name, mishap := range map[string]func(policies, state string) error{
		"a processor is gone":   func(policies, _ string) error { return os.RemoveAll(policies + "1") },
		"the record is damaged": func(_, state string) error { return os.Truncate(state, 9) },
	} {
		t.Run(name, func(t *testing.T) {
			check := func(errs ...error) {
				t.Helper()
				if err := errors.Join(errs...); err != nil {
					t.Fatal(err)
				}
			}
			sys := t.TempDir()
			policies := filepath.Join(sys, "devices/system/cpu/cpufreq/policy")
			for _, policy := range []string{policies + "0", policies + "1"} {
				check(os.MkdirAll(policy, 0o700), os.WriteFile(policy+"/cpuinfo_min_freq", []byte("1000"), 0o600),
					os.WriteFile(policy+"/cpuinfo_max_freq", []byte("3000"), 0o600),
					os.WriteFile(policy+"/scaling_max_freq", []byte("3000"), 0o600))
			}
			state, err := statedir.Open(t.TempDir())
			check(err)
			defer state.Close()
			keep := func(limit protocol.Watts, want string) {
				t.Helper()
				limiter, err := Open(sys, state)
				check(err)
				check(limiter.Keep(limit, Draw{Watts: 300, Idle: 100, Source: protocol.FromModel}))
				if got := sysfs.Text(policies+"0", "scaling_max_freq"); got != want {
					t.Errorf("a cap of %v leaves %s kHz, want %s", limit, got, want)
				}
			}
			keep(200, "2000")
			check(mishap(policies, state.Path(stateFile)))
			keep(0, "3000")
		})
	}
}
