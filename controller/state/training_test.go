package state

import (
	"testing"

	"github.com/heporcloud/hepor/predictors"
)

func TestObservationsAreBoundedButABatchLosesNone(t *testing.T) {
	s := New()
	for range MaxObservations + 10 {
		s.observe(predictors.Observation{SchemeChanged: true})
	}
	if kept := len(s.Training.After(0)); kept != MaxObservations+10 {
		t.Errorf("%d observations are kept until the next batch", kept)
	}
	accept(t, s, &Settle{})
	if kept, latest := len(s.Training.After(0)), len(s.Training.After(MaxObservations)); kept != MaxObservations ||
		latest != 10 {
		t.Errorf("%d observations are kept, and %d follow the first %d", kept, latest, MaxObservations)
	}
}

func TestACheckpointMustJoinTheObservationsThatAreKept(t *testing.T) {
	s := New()
	for range 5 {
		s.observe(predictors.Observation{SchemeChanged: true})
	}
	accept(t, s, &SaveModels{Checkpoint: []byte("opaque"), Observed: 3})
	before := snapshot(t, s)
	for name, save := range map[string]*SaveModels{
		"older": {Checkpoint: []byte("x"), Observed: 2}, "from the future": {Checkpoint: []byte("x"), Observed: 6},
		"empty": {Observed: 5},
	} {
		err := s.Apply(Batch{At: s.Clock, Entries: []Entry{{Command: save}}}).Outcomes[0].Err
		if err == nil || snapshot(t, s) != before {
			t.Errorf("a checkpoint that is %s gave %v", name, err)
		}
	}
}
