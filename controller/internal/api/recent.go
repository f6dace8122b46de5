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

// Sample keeps the last hour of the fleet's watts and load while this controller leads, more finely than history does.
// It returns when ctx ends.
func (s *Server) Sample(ctx context.Context) error {
	for step := recentStep; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(step):
		}
		step = s.sample(ctx)
	}
}

// sample returns the time until the next.
func (s *Server) sample(ctx context.Context) time.Duration {
	b := &s.dashboard.board
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.refresh(ctx, s.core) == nil { // a follower has no view
		b.samples = append(b.samples, b.now)
	}
	b.samples = slices.DeleteFunc(b.samples, func(old fleetSample) bool { return time.Since(old.Time) > recentSpan })
	return max(recentStep, time.Duration(len(b.tiles))*stepPerHost)
}

type recentInput struct {
	Since time.Time `query:"since" doc:"Only later samples."`
}

func (s *Server) recent(_ call, in *recentInput) (*body[[]fleetSample], error) {
	b := &s.dashboard.board
	b.mutex.Lock()
	defer b.mutex.Unlock()
	samples := []fleetSample{}
	for _, sample := range b.samples {
		if sample.Time.After(in.Since) {
			samples = append(samples, sample)
		}
	}
	return answer(samples, nil)
}
