package scheduler

import (
	"container/heap"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/heporcloud/hepor/controller/learner"
	"github.com/heporcloud/hepor/controller/scheduler/estimate"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// benchCluster drives a scheduler and a state, with hosts that are all on and a steady stream of synthetic jobs.
type benchCluster struct {
	learner *learner.Learner
	tb      testing.TB
	state   *state.State
	s       *Scheduler
	nodes   map[*state.Host]*Node
	random  *rand.Rand
	now     state.Time
	ends    endings
	// spent is the CPU time of the scheduler alone, if the caller has locked its thread.
	spent  time.Duration
	placed int
}

type ending struct {
	at      state.Time
	host    protocol.HostName
	attempt protocol.AttemptID
	runtime time.Duration
}

type endings []ending

func (h endings) Len() int           { return len(h) }
func (h endings) Less(i, j int) bool { return h[i].at < h[j].at }
func (h endings) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *endings) Push(e any)        { *h = append(*h, e.(ending)) }
func (h *endings) Pop() any          { *h = (*h)[:len(*h)-1]; return nil }

// newBenchCluster makes hosts of twelve models, and runs jobs on them until they are 60% full and every kind has a
// history.
func newBenchCluster(tb testing.TB, hosts int, seed uint64) *benchCluster {
	y := &benchCluster{tb: tb, state: state.New(), nodes: map[*state.Host]*Node{}, random: rand.New(rand.NewPCG(seed, 0))}
	y.learner = learner.New(y.state)
	y.s = New(y.state, y.learner.Models(), Policy{})
	var setUp []state.Command
	for m := range 12 {
		cores, idle := 4*(2+y.random.IntN(7)), protocol.Watts(50+y.random.IntN(100))
		peak := idle + protocol.Watts(cores*(6+y.random.IntN(10)))
		facts := protocol.HostFacts{
			Arch: protocol.AMD64, Model: fmt.Sprint(m), MHz: protocol.MHz(1800 + 100*y.random.IntN(13)), Emulated: true,
			Capacity: protocol.Resources{CPU: protocol.Core, Memory: protocol.Bytes(2+m%3) * protocol.GiB}.Times(cores),
		}
		config := protocol.HostConfig{Model: protocol.PowerModel{Watts: protocol.Curve{idle, peak}, OffWatts: 8}}
		for i := m; i < hosts; i += 12 {
			name := protocol.HostName(fmt.Sprint("h", i))
			setUp = append(setUp, &state.Configure{Host: name, Config: config}, &state.Describe{Host: name, Facts: facts},
				&state.Boot{Host: name, Boot: "boot", Serial: wire.Serial{Life: 1}})
		}
	}
	y.apply(setUp)
	for y.now < state.Time(time.Hour) {
		y.round(max(hosts/25, 1), 0.6)
	}
	return y
}

func (y *benchCluster) apply(commands []state.Command) {
	batch := state.Batch{At: state.Moment{Time: y.now}}
	for _, command := range commands {
		batch.Entries = append(batch.Entries, state.Entry{Command: command})
	}
	result := y.state.Apply(batch)
	if err := y.learner.CatchUp(); err != nil {
		y.tb.Fatal(err)
	}
	for i, outcome := range result.Outcomes {
		if outcome.Err != nil {
			y.tb.Fatalf("%s: %v", state.Name(commands[i]), outcome.Err)
		}
	}
	began := testenv.ThreadCPU()
	for _, job := range result.Jobs {
		y.s.JobChanged(job)
	}
	for _, host := range result.Hosts {
		if y.nodes[host] == nil {
			y.nodes[host] = y.s.Add(host)
		}
		y.s.HostChanged(y.nodes[host])
		y.s.Offer(y.nodes[host], Offer{Availability: Ready})
	}
	y.spent += testenv.ThreadCPU() - began
}

// submit queues jobs of one task each, of 200 kinds with their own sizes and usual runtimes.
func (y *benchCluster) submit(count int) {
	var commands []state.Command
	for i := range count {
		kind := y.random.IntN(200)
		submit := &state.Submit{ID: y.state.LastJob + protocol.JobID(i+1)}
		submit.Owner, submit.Spec = protocol.UserName(fmt.Sprint("user", kind%40)), protocol.JobSpec{
			Name: fmt.Sprint(kind), Command: []string{"work"}, Cores: protocol.Core << (kind % 3),
			Memory: protocol.GiB << (kind % 4), Estimate: protocol.Duration(time.Minute) * protocol.Duration(2+kind%59),
		}.WithDefaults(protocol.AMD64)
		commands = append(commands, submit)
	}
	y.apply(commands)
}

// round lets 10 s pass, and places up to so many new jobs while the hosts are less full than load.
func (y *benchCluster) round(jobs int, load float64) {
	y.now = y.now.Add(10 * time.Second)
	var commands []state.Command
	for len(y.ends) > 0 && y.ends[0].at <= y.now {
		end := y.ends[0]
		heap.Pop(&y.ends)
		commands = append(commands, &state.Progress{Host: end.host, Attempts: []wire.AttemptReport{
			{ID: end.attempt, Result: &protocol.Result{Outcome: protocol.Exited, Runtime: protocol.Duration(end.runtime)}},
		}})
	}
	y.apply(commands)
	y.submit(min(jobs, max(int((y.s.fleet.OpenCPU.Cores()-(1-load)*y.s.fleet.Capacity.Cores())/2), 0)))
	y.place()
}

func (y *benchCluster) place() {
	began := testenv.ThreadCPU()
	plan := y.s.Plan(y.now)
	y.spent += testenv.ThreadCPU() - began
	var commands []state.Command
	for _, place := range plan.Places {
		host := y.state.Host(place.Shares[0].Host)
		usual := y.state.Jobs[place.Job].Spec.Estimate.Std() / 2
		runtime := scale(usual, estimate.Slowdown(host.Facts.MHz)*math.Exp(0.3*y.random.NormFloat64()))
		heap.Push(&y.ends, ending{y.now.Add(runtime), host.Name, place.First, runtime})
		commands = append(commands, place)
	}
	y.placed += len(commands)
	y.apply(commands)
}

// loss returns by what share the ERP of a placement is above the lowest on any host, in the mean and at worst. Like the
// scheduler it takes the ERP with the exponents of the setting speed_weight.
func (y *benchCluster) loss(samples int) (mean, worst float64) {
	for i := range samples {
		if i%10 == 0 {
			y.round(len(y.nodes)/25, 0.6)
		}
		y.submit(1)
		s, j, q := y.s, y.s.jobs[y.state.LastJob], y.s.erp.search
		s.round.Now = y.now
		s.round.Round++
		s.beginPlacing()
		q.begin(j, 1, false)
		q.scoreStart(j, 1, y.now)
		lowest := q.best.score
		q.begin(j, 1, true)
		q.scoreStart(j, 1, y.now)
		excess := math.Exp(q.best.score-lowest) - 1
		mean, worst = mean+excess/float64(samples), max(worst, excess)
		y.place()
	}
	return mean, worst
}

func TestAShortlistIsAlmostAsGoodAsAllHosts(t *testing.T) {
	if mean, _ := newBenchCluster(t, 300, 1).loss(200); mean > 0.01 || mean < 0 {
		t.Errorf("the shortlist's ERP is %.2f%% above the lowest", 100*mean)
	}
}

// BenchmarkPlacement counts all that the scheduler does for a job: predicting its runtime, queueing it, choosing its
// host, and following the changes that its start and end bring. Apply is left out.
func BenchmarkPlacement(b *testing.B) {
	for _, hosts := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(hosts, "-hosts"), func(b *testing.B) {
			testenv.OwnThread(b)
			var spent time.Duration
			var placed int
			var mean, worst float64
			const fleets = 3
			for seed := range uint64(fleets) {
				y := newBenchCluster(b, hosts, seed)
				for y.spent, y.placed = 0, 0; y.placed < 30_000; {
					y.round(hosts/25, 0.6)
				}
				spent, placed = spent+y.spent, placed+y.placed
				one, most := y.loss(300)
				mean, worst = mean+one/fleets, max(worst, most)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(placed)/spent.Seconds(), "placements/CPU-s")
			b.ReportMetric(100*mean, "%ERP-over-exhaustive")
			b.ReportMetric(100*worst, "%at-worst")
		})
	}
}
