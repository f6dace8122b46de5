package api

import (
	"context"
	"slices"
	"time"
)

const (
	recentSpan = time.Hour
	// Samples are at least recentStep apart, and stepPerHost for each host, so that their cost does not grow with a fleet.
	recentStep  = 3 * time.Second
	stepPerHost = 5 * time.Millisecond
)

// run keeps the last hour of the fleet's watts and load while this controller leads, more finely than history does.
// It returns when ctx ends.
func (m *fleetMonitor) run(ctx context.Context) {
	timer := time.NewTimer(recentStep)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
			timer.Reset(m.sample(ctx))
		}
	}
}

// sample records the fleet's totals, and returns the time until the next sample.
func (m *fleetMonitor) sample(ctx context.Context) time.Duration {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.refresh(ctx) == nil { // a follower has no view
		m.samples = append(m.samples, m.now)
	}
	m.samples = slices.DeleteFunc(m.samples, func(old fleetSample) bool { return time.Since(old.Time) > recentSpan })
	return max(recentStep, time.Duration(len(m.tiles))*stepPerHost)
}

type recentInput struct {
	Since time.Time `query:"since" doc:"Only later samples."`
}

func (m *fleetMonitor) recent(_ call, in *recentInput) (*body[[]fleetSample], error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	samples := []fleetSample{}
	for _, sample := range m.samples {
		if sample.Time.After(in.Since) {
			samples = append(samples, sample)
		}
	}
	return answer(samples, nil)
}
