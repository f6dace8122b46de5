package scheduler

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

func extremeDuration(random *rand.Rand) protocol.Duration {
	return oneOf(random, 0, 1, protocol.Duration(time.Minute), protocol.Duration(year), protocol.MaxDuration)
}

func extremeHost(random *rand.Rand) (protocol.HostConfig, protocol.HostFacts) {
	watts := func() protocol.Watts { return oneOf[protocol.Watts](random, 0, 1e-300, 100, 100_000) }
	config, facts := testHost()
	idle := watts()
	config.Model = protocol.PowerModel{
		Watts: protocol.Curve{idle, watts(), max(idle, watts())}, OffWatts: min(idle, watts()),
		Boot:     protocol.Transition{Time: extremeDuration(random), Watts: watts()},
		Shutdown: protocol.Transition{Time: extremeDuration(random), Watts: watts()},
	}
	if config.Validate() != nil {
		return extremeHost(random)
	}
	facts.MHz = oneOf[protocol.MHz](random, 1, 2400, 4800, math.MaxInt64)
	facts.Model = fmt.Sprint(facts.MHz)
	facts.Capacity.CPU = oneOf(random, protocol.Millicore, 64*protocol.Core, 64*protocol.Core, protocol.MaxCPU)
	return config, facts
}

func extremeSpec(random *rand.Rand) protocol.JobSpec {
	spec := protocol.JobSpec{
		Name: oneOf(random, "a", "b"), Command: []string{"work"}, Tasks: oneOf(random, 1, 1, 3, 200),
		Cores: oneOf(random, protocol.Millicore, protocol.Core, 64*protocol.Core), Gang: random.IntN(2) == 0,
		TimeLimit: extremeDuration(random), Estimate: extremeDuration(random), Flexibility: &protocol.Flexibility{},
	}
	if random.IntN(3) > 0 {
		size := oneOf(random, spec.Width(), protocol.Millicore, 64*protocol.Core, protocol.MaxCPU)
		spec.Flexibility = lasting(size, oneOf(random, 1, time.Second, year))
		spec.Flexibility.Serial = new(oneOf(random, 0, 1e-300, 1.0))
	}
	spec.Flexibility.Window = oneOf(random, 0, 0, 1, protocol.MaxWindow)
	return spec.WithDefaults(protocol.AMD64)
}

// checkFigures fails a command that cannot be stored, or that has a figure which no sound arithmetic gives.
func checkFigures(t *testing.T, command state.Command) {
	t.Helper()
	batch := state.Batch{Entries: []state.Entry{{Command: command}}}
	encoded, err := batch.Encode()
	if err == nil {
		_, err = state.DecodeBatch(encoded)
	}
	if err != nil {
		t.Fatalf("%+v: %v", command, err)
	}
	var offers []state.Terms
	switch c := command.(type) {
	case *state.Place:
		if r := c.Reason; r.Runtime < 0 || r.Runtime > protocol.MaxDuration || r.Energy < 0 || r.Margin < 0 {
			t.Fatalf("a placement has the reason %+v", r)
		}
	case *state.Book:
		offers = []state.Terms{c.Terms}
	case *state.AddQuote:
		offers = c.Quote.Offers
	}
	for _, terms := range offers {
		if slot := terms.Slot; slot != nil && (slot.Start < 0 || slot.End <= slot.Start || terms.TimeLimit < 0 ||
			terms.TimeLimit > protocol.MaxDuration || terms.Promise.End.Before(terms.Promise.Start)) {
			t.Fatalf("a contract has the slot %+v and the terms %+v", slot, terms)
		}
	}
}

func TestExtremeJobsAndHostsGiveFiniteFigures(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(70) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			x, random := newTestCluster(t), rand.New(rand.NewPCG(seed, 1))
			x.inspect = func(command state.Command) {
				seen[state.Name(command)]++
				checkFigures(t, command)
			}
			x.set(func(s *protocol.Settings) { s.SpeedWeight = oneOf(random, 0, 0.38, 1) })
			names := []protocol.HostName{"a", "b", "c"}
			for _, name := range names {
				config, facts := extremeHost(random)
				x.addHost(name, config, facts, Offer{
					Availability: oneOf(random, Ready, Ready, Asleep), Heat: oneOf[protocol.Heat](random, 0, 0, 1e18),
				})
			}
			for range 20 {
				x.submit("ada", extremeSpec(random))
				asked := state.Submission{Owner: "ada", Spec: extremeSpec(random)}
				asked.Spec.Flexibility.Window, asked.Spec.Flexibility.Minimise = protocol.MaxWindow, protocol.Balance
				if quote, err := x.s.Quote(&asked, x.moment()); err == nil {
					x.inspect(&state.AddQuote{Quote: quote})
				}
				x.run(time.Second)
				if random.IntN(2) == 0 {
					x.finish(oneOf(random, names...))
				}
			}
		})
	}
	if len(seen) < 3 {
		t.Errorf("the runs proposed only %v", seen)
	}
}

func TestAJobOfOneNanosecondStartsOnAFastHost(t *testing.T) {
	x := newTestCluster(t)
	x.inspect = func(command state.Command) { checkFigures(t, command) }
	config, facts := testHost()
	facts.MHz = 2 * state.ReferenceMHz
	x.addHost("fast", config, facts, Offer{Availability: Ready})
	job := x.submit("ada", protocol.JobSpec{Tasks: 6, Flexibility: lasting(protocol.Core, time.Nanosecond)})
	x.run(time.Second)
	if job.Live != 4 {
		t.Errorf("%d tasks run on four cores", job.Live)
	}
}
