package scheduler

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/heporcloud/hepor/controller/learner"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// testCluster drives a scheduler and a state, and plays the orchestrator's part: it makes the offers and boots the
// hosts that are asked for. Tasks end only when a test says so. It runs a round only when the scheduler asks for one.
type testCluster struct {
	learner *learner.Learner
	t       *testing.T
	state   *state.State
	s       *Scheduler
	now     state.Time
	again   state.Time
	// offers holds the offer of each host.
	offers map[protocol.HostName]Offer
	rounds int
	// inspect, if set, sees every command that a round proposes.
	inspect func(state.Command)
}

const testBoot = 30 * time.Second

func newTestCluster(t *testing.T) *testCluster {
	x := &testCluster{t: t, state: state.New(), again: state.Never, offers: map[protocol.HostName]Offer{}}
	x.learner = learner.New(x.state)
	x.s = New(x.state, x.learner.Models(), Policy{})
	return x
}

// testHost has 4 cores and 8 GiB, and draws 100 to 200 W.
func testHost() (protocol.HostConfig, protocol.HostFacts) {
	config := protocol.HostConfig{Model: protocol.PowerModel{
		Watts: protocol.Curve{100, 200}, OffWatts: 5, Boot: protocol.Transition{Time: protocol.Duration(testBoot)},
	}}
	return config, protocol.HostFacts{
		Arch: protocol.AMD64, Model: "server", MHz: state.ReferenceMHz, Emulated: true,
		Capacity:  protocol.Resources{CPU: 4 * protocol.Core, Memory: 8 * protocol.GiB},
		Platforms: protocol.PlatformSet(0).With(protocol.Container),
	}
}

func (x *testCluster) addHost(
	name protocol.HostName, config protocol.HostConfig, facts protocol.HostFacts, offer Offer,
) {
	x.offers[name] = offer
	x.must(&state.Configure{Host: name, Config: config}, &state.Describe{Host: name, Facts: facts},
		&state.Boot{Host: name, Boot: "boot", Serial: wire.Serial{Life: 1}})
}

func (x *testCluster) offer(name protocol.HostName, offer Offer) {
	x.offers[name] = offer
	x.s.Offer(x.s.fleet.Node(name), offer)
}

func (x *testCluster) moment() state.Moment {
	return state.At(x.now, time.Date(2026, time.January, 5, 7, 0, 0, 0, time.UTC).Add(x.now.Sub(0)))
}

func (x *testCluster) apply(commands ...state.Command) []state.Outcome {
	batch := state.Batch{At: x.moment()}
	for _, command := range commands {
		batch.Entries = append(batch.Entries, state.Entry{Command: command})
	}
	result := x.state.Apply(batch)
	if err := x.learner.CatchUp(); err != nil {
		x.t.Fatal(err)
	}
	for _, job := range result.Jobs {
		x.s.JobChanged(job)
	}
	for _, host := range result.Hosts {
		if x.s.fleet.Node(host.Name) == nil {
			x.s.Add(host)
		}
		x.s.HostChanged(x.s.fleet.Node(host.Name))
		x.s.Offer(x.s.fleet.Node(host.Name), x.offers[host.Name])
	}
	x.s.Committed()
	return result.Outcomes
}

func (x *testCluster) must(commands ...state.Command) {
	x.t.Helper()
	for i, outcome := range x.apply(commands...) {
		if outcome.Err != nil {
			x.t.Fatalf("%s: %v", state.Name(commands[i]), outcome.Err)
		}
	}
}

func (x *testCluster) set(edit func(*protocol.Settings)) {
	settings := x.state.Settings
	edit(&settings)
	x.must(&state.SetSettings{Settings: settings})
	x.s.Reconsider()
}

// submit returns the job, or nil if no host could ever fit it.
func (x *testCluster) submit(owner protocol.UserName, spec protocol.JobSpec) *state.Job {
	submit := &state.Submit{ID: x.state.LastJob + 1}
	spec.Command = []string{"work"}
	submit.Owner, submit.Spec = owner, spec.WithDefaults(protocol.AMD64)
	x.apply(submit)
	return x.state.Jobs[submit.ID]
}

// finish ends all tasks on a host.
func (x *testCluster) finish(name protocol.HostName) {
	progress := &state.Progress{Host: name}
	for _, attempt := range x.state.Host(name).Attempts() {
		result := &protocol.Result{Outcome: protocol.Exited, Runtime: protocol.Duration(x.now.Sub(attempt.Placed.Time))}
		progress.Attempts = append(progress.Attempts, wire.AttemptReport{ID: attempt.ID, Result: result})
	}
	x.must(progress)
}

// run lets time pass.
func (x *testCluster) run(length time.Duration) {
	x.t.Helper()
	const maxRounds = 20_000
	end, before := x.now.Add(length), x.rounds
	for x.now <= end {
		next := state.Never
		for _, name := range slices.Sorted(maps.Keys(x.offers)) {
			if offer := x.offers[name]; offer.Availability == Starting && offer.From <= x.now {
				offer.Availability, offer.From = Ready, 0
				x.offer(name, offer)
			} else if offer.Availability == Starting {
				next = min(next, offer.From)
			}
		}
		if x.rounds-before > maxRounds {
			x.t.Fatalf("the scheduler has asked for %d rounds within %v", maxRounds, length)
		}
		paused := x.now < x.s.erp.throttle.until && x.again == x.s.erp.throttle.until
		if x.s.Stale() && !paused || x.now >= x.again {
			x.round()
		} else {
			x.now = min(next, x.again, end+1)
		}
	}
}

func (x *testCluster) round() {
	x.t.Helper()
	plan := x.s.Plan(x.now)
	x.again, x.rounds = plan.Again, x.rounds+1
	var commands []state.Command
	for _, place := range plan.Places {
		commands = append(commands, place)
	}
	commands = append(commands, plan.Bookings...)
	for i := 0; x.inspect != nil && i < len(commands); i++ {
		x.inspect(commands[i])
	}
	x.must(commands...)
	for _, wake := range plan.Wakes {
		offer := x.offers[wake.Node.Host.Name]
		offer.Availability, offer.From = Starting, x.now.Add(wake.Node.Host.Model().Boot.Time.Std())
		x.offer(wake.Node.Host.Name, offer)
	}
	x.now = x.now.Add(time.Millisecond)
}

func lasting(cores protocol.CPU, d time.Duration) *protocol.Flexibility {
	return &protocol.Flexibility{Durations: []protocol.SizedDuration{{Cores: cores, Duration: protocol.Duration(d)}}}
}
