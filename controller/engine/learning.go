package engine

import (
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// train brings the predictors up to date with the state. It comes before anything in a step that reads them.
func (e *Engine) train() {
	if err := e.learner.CatchUp(); err != nil {
		e.alertOnce(protocol.EventPredictorsFailed, "the predictors start afresh: "+err.Error())
	}
}

// trainAtStart is train outside a step, where nothing else contains a panic. Each try skips the observation at fault.
func (e *Engine) trainAtStart() {
	for {
		fault := catch(state.Subject{}, e.train)
		if fault == nil {
			return
		}
		e.containment.note(fault)
	}
}

// saveModels adds a checkpoint of the predictors to the batch if one is due. It comes last in a step and never makes a
// batch of its own, so that it changes no decision. A replay has one leader, and needs none.
func (e *Engine) saveModels() {
	if e.options.Reliable || len(e.out.Batch.Entries) == 0 {
		return
	}
	save, err := e.learner.Checkpoint()
	switch {
	case err != nil:
		e.alertOnce(protocol.EventPredictorsFailed, "the predictors cannot be saved: "+err.Error())
	case save != nil:
		e.propose(save)
	}
}

// classify puts the job's present class into a placement. Apply cannot look it up, since it has no models.
func (e *Engine) classify(command state.Command) {
	if place, ok := command.(*state.Place); ok {
		if job := e.state.Jobs[place.Job]; job != nil {
			place.Class = e.learner.Models().ClassOf(job.Owner, job.Spec.Name)
		}
	}
}
