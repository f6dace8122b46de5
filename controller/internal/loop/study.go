package loop

import (
	"context"

	"github.com/heporcloud/hepor/controller/engine"
	"github.com/heporcloud/hepor/controller/state"
)

// study runs fits off the owner's goroutine, one at a time, so that a new leader with many services keeps cores for
// its other work. The engine asks for at most one a service until that has been answered.
func (f *Leadership) study(studies []engine.ForecastFit) {
	if f.studying == nil {
		f.studying = make(chan struct{}, 1)
	}
	turn := f.studying
	for _, study := range studies {
		go func() {
			select {
			case turn <- struct{}{}:
				defer func() {
					<-turn
					if recovered := recover(); recovered != nil { // the service goes on with its last forecast
						f.effects.Contained(state.AsPanic(recovered, state.Subject{Job: study.Job}))
					}
				}()
				f.Post(context.Background(), engine.ForecastFitted{Job: study.Job, Finding: study.Run()})
			case <-f.ended:
			}
		}()
	}
}
