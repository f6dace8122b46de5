package runtime

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

// sample adds log-normal runs in a place.
func (s *Speeds) sample(random *rand.Rand, place string, count int, median time.Duration, spread float64) {
	for range count {
		s.Add(Job{}, place, time.Duration(float64(median)*math.Exp(spread*random.NormFloat64())))
	}
}

func TestUntriedPairingUsesThePrior(t *testing.T) {
	var s Speeds
	s.Add(Job{}, "a", time.Hour)
	if s.Untried(Job{}, "a") || !s.Untried(Job{}, "b") || !s.Untried(Job{Name: "other"}, "a") {
		t.Error("only the pairing that ran should count as tried")
	}
	near(t, "to an untried place", s.Transfer(Job{}, time.Hour, "a", "b", 1.5), 90*time.Minute, 0)
	near(t, "within a place", s.Transfer(Job{}, time.Hour, "a", "a", 1.5), time.Hour, 0)
}

func TestSteadyRunsOverruleThePrior(t *testing.T) {
	var s Speeds
	random := rand.New(rand.NewPCG(1, 1))
	s.sample(random, "a", 20, 100*time.Second, 0.03)
	s.sample(random, "b", 20, 150*time.Second, 0.03)
	near(t, "there", s.Transfer(Job{}, 100*time.Second, "a", "b", 1), 150*time.Second, 0.06)
	near(t, "back", s.Transfer(Job{}, 150*time.Second, "b", "a", 1), 100*time.Second, 0.06)
}

func TestAWiderPlaceStretchesSlowRuns(t *testing.T) {
	var s Speeds
	random := rand.New(rand.NewPCG(1, 1))
	s.sample(random, "a", 200, 100*time.Second, 0.05)
	s.sample(random, "b", 200, 100*time.Second, 0.2)
	slow, fast := s.Transfer(Job{}, 110*time.Second, "a", "b", 1), s.Transfer(Job{}, 90*time.Second, "a", "b", 1)
	if slow-fast < 30*time.Second {
		t.Errorf("90 s and 110 s became %v and %v", fast, slow)
	}
}

func TestScatterIsNotTakenForSpeed(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for trial := range 200 {
		var s Speeds
		s.sample(random, "a", 4+trial%30, time.Hour, 1.5)
		s.sample(random, "b", 4+trial%7, time.Hour, 1.5)
		near(t, "a noisy kind", s.Transfer(Job{}, time.Hour, "a", "b", 1), time.Hour, 0.15)
	}
}

func TestChangedWorkIsNotTakenForSpeed(t *testing.T) {
	var s Speeds
	random := rand.New(rand.NewPCG(1, 1))
	s.sample(random, "a", 20, time.Minute, 0.01)
	s.sample(random, "b", 20, time.Hour, 0.01)
	near(t, "runtime", s.Transfer(Job{}, time.Minute, "a", "b", 1.2), 72*time.Second, 0.01)
}
