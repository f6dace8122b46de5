package loop

import (
	"time"

	"github.com/heporcloud/hepor/controller/engine"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/internal/saturate"
	"github.com/heporcloud/hepor/protocol"
)

const loadPeriod = 5 * time.Minute

// load turns the CPU counters in one host's statistics into the means of engine.Loaded.
type load struct {
	// checkpoints are where each attempt's next mean begins.
	checkpoints map[protocol.AttemptID]checkpoint
	// reported is the sum of the last means, and reportedAt their time.
	reported   protocol.CPU
	reportedAt time.Time
}

type checkpoint struct {
	used protocol.Duration
	at   time.Time
}

// sample returns the attempts' mean use if a report is due: every loadPeriod, or when the host's use has changed by a
// tenth of its capacity. An attempt's first sample gives no mean.
func (l *load) sample(attempts []protocol.AttemptStats, capacity protocol.CPU, now time.Time) (uses []engine.Use) {
	if len(l.checkpoints) == 0 {
		l.reported, l.reportedAt = 0, now
	}
	var current protocol.CPU
	for i := range attempts {
		current += attempts[i].CPU
	}
	due := now.Sub(l.reportedAt) >= loadPeriod || 10*max(current-l.reported, l.reported-current) >= capacity
	checkpoints := make(map[protocol.AttemptID]checkpoint, len(attempts))
	var sum protocol.CPU
	for i := range attempts {
		attempt := &attempts[i]
		last, known := l.checkpoints[attempt.ID]
		switch {
		case !known || attempt.CPUTime < last.used:
			last = checkpoint{attempt.CPUTime, now}
		case due && now.After(last.at):
			cores := (attempt.CPUTime - last.used).Std().Seconds() / now.Sub(last.at).Seconds()
			mean := meanCPU(cores)
			uses, sum = append(uses, engine.Use{Attempt: attempt.ID, CPU: mean, Memory: attempt.Memory}), sum+mean
			last = checkpoint{attempt.CPUTime, now}
		}
		checkpoints[attempt.ID] = last
	}
	l.checkpoints = checkpoints
	if len(uses) > 0 {
		l.reported, l.reportedAt = sum, now
	}
	return uses
}

// meanCPU converts a mean use, which is without bound if two samples arrive together.
func meanCPU(cores float64) protocol.CPU {
	return min(saturate.FromFloat[protocol.CPU](cores*float64(protocol.Core)), protocol.MaxCPU)
}

// reportEarly makes a report due at once if an attempt nears a reservation that right-sizing has reduced, or is a
// straggler.
func (l *load) reportEarly(host *state.Host, samples []protocol.AttemptStats, now time.Time) {
	for i := range samples {
		sample := &samples[i]
		attempt := host.Attempt(sample.ID)
		if attempt == nil || attempt.Job().Size == nil || attempt.Started.IsZero() {
			continue
		}
		cores := sample.CPUTime.Std().Seconds() / max(now.Sub(attempt.Started.Wall()).Seconds(), 1)
		if cpu, memory := attempt.NearsReservation(sample.CPU, sample.Memory); cpu || memory ||
			attempt.Straggles(meanCPU(cores)) {
			l.reportedAt = time.Time{}
			return
		}
	}
}
