package loop

import (
	"time"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// view implements core.View. It is valid only on the loop's goroutine.
type view struct{ leadership *Leadership }

func (v view) State() *state.State { return v.leadership.loop.state }
func (v view) Now() state.Moment   { return state.At(v.leadership.now(), time.Now()) }
func (v view) Engine() core.Engine { return v.leadership.engine }

func (v view) Live(host protocol.HostName) (live core.Live) {
	if a := v.leadership.liveness.hosts[host]; a != nil {
		live.Stats, live.Silent = a.stats, a.silent
		if a.stats != nil {
			live.StatsAge = time.Since(a.sampled)
		}
	}
	if reading, at := v.leadership.effects.Reading(host); reading != nil {
		live.Reading, live.ReadingAge = reading, time.Since(at)
	}
	return live
}
