// Package learner keeps the leader's predictors trained on the observations in the replicated state.
//
// It owns the models that the engine and the scheduler read. It is pure, and never writes the state: it proposes
// checkpoints, from which a new leader reaches the same models.
package learner

import (
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/predictors"
)

// checkpointAfter is how many observations make a checkpoint due. They are about a megabyte of a snapshot, and a new
// leader trains on them in milliseconds. It is far below state.MaxObservations, so that none is dropped unsaved.
const checkpointAfter = state.MaxObservations / 4

// Learner follows one state. It is not safe for concurrent use.
type Learner struct {
	state  *state.State
	models predictors.Models
	// loaded is set once the models are the learner's own. In Format1 they are the state's, which Apply trains.
	loaded bool
	// trained is the value of state.Training.Observed that the models have reached.
	trained uint64
}

// New returns a learner for a state. Call CatchUp before reading its models.
func New(s *state.State) *Learner { return &Learner{state: s, models: s.Format1Models()} }

// Models returns the models, for reading. The pointer stays valid, and the pointers in it only until CatchUp.
func (l *Learner) Models() *predictors.Models { return &l.models }

// CatchUp trains the models on what has been observed since the last call. Call it after each batch.
//
// It returns an error, once, if the checkpoint cannot be read. The models then start from the later observations alone.
func (l *Learner) CatchUp() (err error) {
	if l.state.Format() < state.Format2 {
		return nil
	}
	if !l.loaded {
		err = l.load()
	}
	training := &l.state.Training
	pending := training.After(l.trained)
	for i := range pending {
		// Counted first, so that an observation that makes a predictor panic is not tried again.
		l.trained = training.Observed - uint64(len(pending)-1-i)
		l.models.Train(&pending[i])
	}
	return err
}

func (l *Learner) load() (err error) {
	inState, checkpoint := l.models, l.state.Training.Checkpoint
	l.models, l.loaded = predictors.NewModels(), true
	if checkpoint == nil { // encoding makes the copy that training may change
		checkpoint, err = inState.Encode()
	}
	if err == nil {
		l.models, err = predictors.Decode(checkpoint)
	}
	return err
}

// Checkpoint returns the command that saves the models, or nil if too little has been observed since the last one.
func (l *Learner) Checkpoint() (*state.SaveModels, error) {
	training := &l.state.Training
	if len(training.Observations)-len(training.After(l.trained)) < checkpointAfter {
		return nil, nil
	}
	checkpoint, err := l.models.Encode()
	if err != nil {
		return nil, err
	}
	return &state.SaveModels{Checkpoint: checkpoint, Observed: l.trained}, nil
}
