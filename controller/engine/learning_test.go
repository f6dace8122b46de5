package engine_test

import (
	"testing"

	"github.com/heporcloud/hepor/controller/engine"
	"github.com/heporcloud/hepor/controller/learner"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/predictors"
	"github.com/heporcloud/hepor/protocol"
)

// models returns the predictors as a new leader would have them.
func (w *world) models() *predictors.Models {
	l := learner.New(w.state)
	if err := l.CatchUp(); err != nil {
		w.t.Fatal(err)
	}
	return l.Models()
}

func TestTheLeaderSavesItsModelsInABatchThatItSendsAnyway(t *testing.T) {
	s := state.New()
	for i := range state.MaxObservations / 2 { // each change of the scheme is an observation
		settings := s.Settings
		settings.Classes = []protocol.ClassScheme{protocol.ClassPair, protocol.ClassAll}[i%2]
		s.Apply(state.Batch{Entries: []state.Entry{{Command: &state.SetSettings{Settings: settings}}}})
	}
	e := engine.New(s, engine.Options{Term: 1}, 0)
	if entries := e.Step(0, began, nil).Batch.Entries; len(entries) > 0 {
		t.Fatalf("an idle leader proposed %s", state.Name(entries[0].Command))
	}
	s.Apply(e.Step(0, began, []engine.Event{engine.Request{Ticket: 1, Command: &state.Settle{}}}).Batch)
	if _, err := predictors.Decode(s.Training.Checkpoint); err != nil || len(s.Training.Observations) > 0 {
		t.Errorf("%d observations are left, and the checkpoint gives %v", len(s.Training.Observations), err)
	}
}

func TestALeaderThatCannotReadTheCheckpointRaisesAnAlert(t *testing.T) {
	s := state.New()
	s.Apply(state.Batch{Entries: []state.Entry{{Command: &state.SaveModels{Checkpoint: []byte("damaged")}}}})
	events := s.Apply(engine.New(s, engine.Options{Term: 1}, 0).Step(0, began, nil).Batch).Records.Events
	if len(events) != 1 || events[0].Kind != protocol.EventAlert || events[0].Code != protocol.EventPredictorsFailed {
		t.Errorf("the events are %+v", events)
	}
}
