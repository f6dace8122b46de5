package loop

import (
	"time"

	"github.com/heporcloud/hepor/controller/engine"
	"github.com/heporcloud/hepor/internal/saturate"
	"github.com/heporcloud/hepor/protocol"
)

const loadPeriod = 5 * time.Minute

// load turns the CPU counters in one host's statistics into the means of engine.Loaded.
type load struct {
	// marks are where each attempt's next mean begins.
	marks map[protocol.AttemptID]mark
	// told is the sum of the last means, and toldAt their time.
	told   protocol.CPU
	toldAt time.Time
}

type mark struct {
	used protocol.Duration
	at   time.Time
}

// sample returns the attempts' means if the engine is to hear of them now. An attempt's first sample has none.
func (l *load) sample(attempts []protocol.AttemptStats, capacity protocol.CPU, now time.Time) (uses []engine.Use) {
	if len(l.marks) == 0 {
		l.told, l.toldAt = 0, now
	}
	var current protocol.CPU
	for i := range attempts {
		current += attempts[i].CPU
	}
	due := now.Sub(l.toldAt) >= loadPeriod || 10*max(current-l.told, l.told-current) >= capacity
	marks := make(map[protocol.AttemptID]mark, len(attempts))
	var sum protocol.CPU
	for i := range attempts {
		attempt := &attempts[i]
		last, known := l.marks[attempt.ID]
		switch {
		case !known || attempt.CPUTime < last.used:
			last = mark{attempt.CPUTime, now}
		case due && now.After(last.at):
			cores := (attempt.CPUTime - last.used).Std().Seconds() / now.Sub(last.at).Seconds()
			mean := meanCPU(cores)
			uses, sum = append(uses, engine.Use{Attempt: attempt.ID, CPU: mean, Memory: attempt.Memory}), sum+mean
			last = mark{attempt.CPUTime, now}
		}
		marks[attempt.ID] = last
	}
	if l.marks = marks; len(uses) > 0 {
		l.told, l.toldAt = sum, now
	}
	return uses
}

// meanCPU converts a mean use, which is without bound if two samples arrive together.
func meanCPU(cores float64) protocol.CPU {
	return min(saturate.FromFloat[protocol.CPU](cores*float64(protocol.Core)), protocol.MaxCPU)
}
