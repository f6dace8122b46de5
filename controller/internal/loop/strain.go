package loop

import (
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// hasten makes the next sample due if an attempt nears a shrunk reservation, or has straggled since its start.
func (l *load) hasten(host *state.Host, samples []protocol.AttemptStats, now time.Time) {
	for i := range samples {
		sample := &samples[i]
		attempt := host.Attempt(sample.ID)
		if attempt == nil || attempt.Job().Size == nil || attempt.Started.IsZero() {
			continue
		}
		cores := sample.CPUTime.Std().Seconds() / max(now.Sub(attempt.Started.Wall()).Seconds(), 1)
		if cpu, memory := attempt.Nears(sample.CPU, sample.Memory); cpu || memory ||
			attempt.Straggles(meanCPU(cores)) {
			l.toldAt = time.Time{}
			return
		}
	}
}
