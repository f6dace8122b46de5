package backoff

import (
	"context"
	"errors"
	"iter"
	"time"

	retry "github.com/cenkalti/backoff/v5"
)

var errNotYet = errors.New("not yet")

// Until calls done at once, and again after each delay, until it returns true or ctx ends. It reports whether done
// returned true. The first call is made even if ctx has already ended.
func (p Policy) Until(ctx context.Context, done func() bool) bool {
	_, err := retry.Retry(ctx, func() (struct{}, error) {
		if done() {
			return struct{}{}, nil
		}
		return struct{}{}, errNotYet
	}, retry.WithBackOff(&series{policy: p}), retry.WithMaxElapsedTime(0))
	return err == nil
}

// Tries is Until as a loop. It yields 0 at once, and 1, 2 and so on after each delay, until ctx ends.
func (p Policy) Tries(ctx context.Context) iter.Seq[int] {
	return func(yield func(int) bool) {
		try := -1
		p.Until(ctx, func() bool {
			try++
			return !yield(try)
		})
	}
}

// Sleep waits for d, and reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}

// series presents a Policy as the library's BackOff.
type series struct {
	policy Policy
	last   time.Duration
}

func (s *series) NextBackOff() time.Duration {
	s.last = s.policy.After(s.last)
	return s.last
}

func (s *series) Reset() { s.last = 0 }
