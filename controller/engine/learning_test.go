package engine_test

import (
	"github.com/heporcloud/hepor/controller/learner"
	"github.com/heporcloud/hepor/predictors"
)

// models returns the predictors as a new leader would have them.
func (w *world) models() *predictors.Models {
	l := learner.New(w.state)
	if err := l.CatchUp(); err != nil {
		w.t.Fatal(err)
	}
	return l.Models()
}
