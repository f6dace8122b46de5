package state

import (
	"slices"
	"testing"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

func TestDemandKeepsItsGapsAndStaysBounded(t *testing.T) {
	s := oneHost(t)
	accept(t, s, submission(9, protocol.JobSpec{Service: &protocol.ServiceSpec{}}))
	record := func(step time.Duration, index int64, peak MilliLoad) []MilliLoad {
		accept(t, s, &RecordDemand{Job: 9, Step: step, Index: index, Peak: peak})
		return s.Jobs[9].Demand.Peaks
	}
	record(time.Minute, 7, 10)
	if peaks := record(time.Minute, 10, 20); !slices.Equal(peaks, []MilliLoad{10, NoLoad, NoLoad, 20}) {
		t.Errorf("with a gap: %v", peaks)
	}
	if peaks := record(time.Minute, 9+maxDemandSteps, 30); len(peaks) != maxDemandSteps || peaks[0] != 20 {
		t.Errorf("%d steps are kept, from %d on", len(peaks), peaks[0])
	}
	if peaks := record(time.Minute, 1<<50, 40); !slices.Equal(peaks, []MilliLoad{40}) {
		t.Errorf("after an age there are %d steps", len(peaks))
	}
	if peaks := record(time.Hour, 1<<50+1, 50); !slices.Equal(peaks, []MilliLoad{50}) {
		t.Errorf("with another step: %v", peaks)
	}
}
