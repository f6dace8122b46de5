package feasibility

import (
	"testing"
	"time"

	"github.com/heporcloud/hepor/controller/scheduler/fleet"
	"github.com/heporcloud/hepor/controller/scheduler/internal/schedtest"
	"github.com/heporcloud/hepor/protocol"
)

func needing(cores int, edit func(*protocol.JobSpec)) *Requirements {
	spec := protocol.JobSpec{Cores: schedtest.Cores(cores).CPU}
	if edit != nil {
		edit(&spec)
	}
	return requirementsOf(spec.WithDefaults(protocol.AMD64))
}

func TestFitsFollowsTheOffer(t *testing.T) {
	c := schedtest.New(t)
	n := c.AddHost("a", schedtest.Cores(4))
	drained := fleet.Offer{Availability: fleet.Ready, Ineligible: "it is drained"}
	occupied := fleet.Offer{Availability: fleet.Ready, Occupant: protocol.Workload{Kind: "container"}}
	for name, test := range map[string]struct {
		offer fleet.Offer
		edit  func(*protocol.JobSpec)
		fits  bool
	}{
		"asleep":               {fleet.Offer{Availability: fleet.Asleep}, nil, true},
		"unavailable":          {fleet.Offer{}, nil, false},
		"drained":              {drained, nil, false},
		"drained, maintenance": {drained, func(s *protocol.JobSpec) { s.Maintenance = true }, true},
		"occupied":             {occupied, nil, true},
		"occupied, exclusive":  {occupied, func(s *protocol.JobSpec) { s.Exclusive = true }, false},
		"closes after the job": {fleet.Offer{Availability: fleet.Ready, Closes: schedtest.Minute(60)}, nil, true},
		"but not with a boot":  {fleet.Offer{Availability: fleet.Asleep, Closes: schedtest.Minute(60)}, nil, false},
	} {
		c.Offer(n, test.offer)
		if got := needing(1, test.edit).Fits(n, 0); got != test.fits {
			t.Errorf("%s: fits is %v", name, got)
		}
	}
}

func TestCoresAreKeptForGPUsUnlessAJobCannotRunWithout(t *testing.T) {
	c := schedtest.New(t)
	n := c.AddHost("a", protocol.Resources{CPU: 8 * protocol.Core, GPUs: 2})
	small, whole := needing(1, nil), needing(8, nil)
	small.RefreshKeptCores(c.Fleet)
	whole.RefreshKeptCores(c.Fleet)
	if got, want := small.Slots(n.Free(), n), 8-int(2*n.KeptPerGPU/protocol.Core); got != want || want == 8 {
		t.Errorf("%d small tasks fit, beside %v cores for each GPU", got, n.KeptPerGPU)
	}
	if whole.Slots(n.Free(), n) != 1 {
		t.Error("a job that needs the whole host does not fit")
	}
	c.AddHost("b", schedtest.Cores(8))
	whole.RefreshKeptCores(c.Fleet)
	if whole.Slots(n.Free(), n) != 0 {
		t.Error("it takes the kept cores although another host could run it")
	}
}

func TestARefusalAnswersForLongerJobsOfItsGroupInItsRound(t *testing.T) {
	c := schedtest.New(t)
	cache := NewCache(c.Fleet, &c.Clock)
	cache.BeginRound(Rules{}, 0)
	first, same, other := needing(2, nil), needing(2, nil), needing(1, nil)
	for _, r := range []*Requirements{first, same, other} {
		cache.Join(r)
	}
	cache.Refuse(first, time.Hour, OverBudget)
	refused := func(r *Requirements, span time.Duration) bool {
		cause, refused := cache.Refused(r, span)
		return refused && cause == OverBudget
	}
	if !refused(same, 2*time.Hour) || refused(same, time.Minute) || refused(other, 2*time.Hour) {
		t.Error("the refusal is not for exactly the longer job of the same size")
	}
	c.NextRound()
	if refused(same, 2*time.Hour) {
		t.Error("the refusal outlasts its round")
	}
}

func TestAShortageIsRecountedFromTheChangedHostsAlone(t *testing.T) {
	c := schedtest.New(t)
	c.Run(c.AddHost("a", schedtest.Cores(4)), 3, time.Hour)
	cache, r := NewCache(c.Fleet, &c.Clock), needing(2, nil)
	cache.BeginRound(Rules{}, 0)
	cache.Join(r)
	cache.Count(r, false)
	cache.Count(r, true)
	if !cache.KnownInfeasible(r, false) || cache.KnownInfeasible(r, true) {
		t.Fatal("it should fit later, and not now")
	}
	c.AddHost("b", schedtest.Cores(1))
	if hosts := cache.Recount(r, false); hosts != 1 || !cache.KnownInfeasible(r, false) {
		t.Errorf("after a small host was added, it looked at %d", hosts)
	}
	c.AddHost("c", schedtest.Cores(2))
	cache.Recount(r, false)
	if cache.KnownInfeasible(r, false) {
		t.Error("it missed a new host with room")
	}
}
