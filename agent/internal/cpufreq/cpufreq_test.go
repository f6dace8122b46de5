package cpufreq

import (
	"math"
	"testing"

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
	if steps(1); watts() > 200 {
		t.Errorf("one step leaves %v", watts())
	}
	if steps(20); watts() > 200 || watts() < 180 {
		t.Errorf("it settles at %v", watts())
	}
	load = 0.1
	if steps(20); speed != 1 {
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
