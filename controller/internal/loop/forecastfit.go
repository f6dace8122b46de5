package loop

import (
	"context"

	"github.com/heporcloud/hepor/controller/engine"
	"github.com/heporcloud/hepor/controller/state"
)

// runFits runs fits off the loop's goroutine, one at a time, so that a new leader with many services keeps cores for
// its other work. The engine asks for at most one a service until that has been answered.
func (ls *Leadership) runFits(fits []engine.ForecastFit) {
	if ls.fitSlot == nil {
		ls.fitSlot = make(chan struct{}, 1)
	}
	slot := ls.fitSlot
	for _, fit := range fits {
		go func() {
			select {
			case slot <- struct{}{}:
				defer func() {
					<-slot
					if recovered := recover(); recovered != nil { // the service goes on with its last forecast
						ls.effects.Contained(state.AsPanic(recovered, state.Subject{Job: fit.Job}))
					}
				}()
				ls.Post(context.Background(), engine.ForecastFitted{Job: fit.Job, Finding: fit.Run()})
			case <-ls.ended:
			}
		}()
	}
}
