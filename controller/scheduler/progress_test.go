package scheduler

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// randomCluster is a testCluster with random hosts, at which users queue floods of jobs that mostly cannot start.
type randomCluster struct {
	*testCluster
	random *rand.Rand
	names  []protocol.HostName
}

func oneOf[T comparable](random *rand.Rand, choices ...T) T {
	return choices[random.IntN(len(choices))]
}

// Hosts of the group "capped" are under a budget that admits nothing, and the user "u0" has a quota.
func newRandomCluster(t *testing.T, seed uint64, hosts int) *randomCluster {
	c := &randomCluster{testCluster: newTestCluster(t), random: rand.New(rand.NewPCG(seed, 16))}
	c.set(func(s *protocol.Settings) {
		s.Partitions = []protocol.Partition{{Name: "left"}, {Name: "right"}, {Name: "capped"}}
		s.Quotas = []protocol.Quota{{User: "u0", Tasks: 2}}
		s.FairShare *= protocol.Duration(seed % 2)
		if seed%3 == 0 {
			s.Budgets = []protocol.Budget{{Group: "capped", Watts: 1}}
		}
	})
	from := c.moment().Wall().Add(6 * time.Hour)
	c.must(&state.AddWindow{Window: protocol.MaintenanceWindow{From: from, Until: from.Add(time.Hour)}})
	for i := range hosts {
		config, facts := testHost()
		config.Labels, config.Groups = c.labels(), []string{oneOf(c.random, "left", "left", "right", "capped")}
		facts.Arch = oneOf(c.random, protocol.AMD64, protocol.AMD64, protocol.AMD64, protocol.ARM64)
		facts.Capacity.GPUs = oneOf[protocol.Devices](c.random, 0, 0, 0, 2)
		if c.random.IntN(20) == 0 {
			facts.Capacity.Memory *= 8
		}
		c.names = append(c.names, protocol.HostName(fmt.Sprint("h", i)))
		c.addHost(c.names[i], config, facts, c.randomOffer(oneOf(c.random, Ready, Asleep)))
	}
	return c
}

func (c *randomCluster) labels() []string { return []string{fmt.Sprint("rack", c.random.IntN(5))} }

func (c *randomCluster) randomOffer(availability Availability) Offer {
	offer := Offer{Availability: availability}
	switch c.random.IntN(6) {
	case 0:
		offer.Ineligible = "it is drained"
	case 1, 2:
		offer.Closes = state.Time(6 * time.Hour)
	}
	return offer
}

func (c *randomCluster) host() protocol.HostName { return oneOf(c.random, c.names...) }

func (c *randomCluster) randomSpec() protocol.JobSpec {
	spec := protocol.JobSpec{Cores: oneOf[protocol.CPU](c.random, 1, 1, 2, 4) * protocol.Core, Tasks: 1}
	for range 1 + c.random.IntN(3) {
		switch c.random.IntN(11) {
		case 0, 1:
			spec.Hosts = []protocol.HostName{c.host()}
		case 2:
			spec.Constraint = protocol.Constraint(c.labels()[0])
		case 3:
			spec.TimeLimit = protocol.Duration(24 * time.Hour)
		case 4:
			spec.GPUs = 1
		case 5:
			spec.Image, spec.Ports = "web", []protocol.Port{{Host: oneOf[uint16](c.random, 8080, 8081), Task: 80}}
		case 6:
			spec.Gang, spec.Tasks, spec.Spread = true, 2+c.random.IntN(len(c.names)/2), c.random.IntN(2) == 0
		case 7:
			spec.Partition = []string{oneOf(c.random, "left", "right", "capped")}
		case 8:
			spec.Exclusive = true
		case 9:
			spec.Memory = 40 * protocol.GiB
		case 10:
			spec.Arch = []protocol.Arch{protocol.ARM64}
		}
	}
	return spec
}

// flood queues jobs of one sort, alike or all different, of one user or of many.
func (c *randomCluster) flood(count int) {
	spec, differ, users := c.randomSpec(), c.random.IntN(2), oneOf(c.random, 1, 1, 50)
	if count > 1 && c.random.IntN(4) > 0 { // most floods leave hosts idle
		spec.Hosts = []protocol.HostName{c.host(), c.host()}
	}
	first, takes := c.random.IntN(3), oneOf(c.random, time.Minute, time.Hour, 4*time.Hour)
	for i := range count {
		spec.Memory += protocol.Bytes(differ) * protocol.MiB
		spec.Flexibility = lasting(spec.Width(), takes+time.Duration(differ*i)*time.Second)
		c.submit(protocol.UserName(fmt.Sprint("u", first+i%users)), spec)
	}
}

func (c *randomCluster) change() {
	switch name := c.host(); c.random.IntN(6) {
	case 0:
		c.flood(oneOf(c.random, 250, 600))
	case 1:
		c.finish(name)
	case 2:
		c.offer(name, c.randomOffer(c.offers[name].Availability))
	case 3:
		config := c.state.Host(name).Config
		config.Labels = c.labels()
		c.must(&state.Configure{Host: name, Config: config})
	default:
		c.flood(1)
	}
}

// roomFor counts a job's tasks that idle hosts could take, awake or not, without delaying a job that counts on them.
func (c *randomCluster) roomFor(job *state.Job, idle []*Node) (tasks int) {
	spec := &job.Spec
	takes := spec.Flexibility.Durations[0].Duration.Std() * 11 / 10
	end := c.now.Add(2*testBoot + takes)
	for _, n := range idle {
		host, closes := n.Host, c.offers[n.Host.Name].Closes
		if !host.Suits(spec) || n.NeededFrom() < end || closes != 0 && (spec.TimeLimit > 0 || closes < end) {
			continue
		}
		room := host.Facts.Capacity
		if spec.GPUs == 0 && !spec.Exclusive {
			room.CPU -= c.state.KeptPerGPU(host) * protocol.CPU(room.GPUs)
		} else if !spec.Exclusive && spec.Cores > protocol.Core {
			continue // it might strand the other GPU
		}
		if fit := room.Holds(spec.Footprint()); spec.OnePerHost() {
			tasks += min(fit, 1)
		} else {
			tasks += fit
		}
	}
	return tasks
}

func (c *randomCluster) check() (waiting int) {
	var idle []*Node
	for _, n := range c.s.fleet.Nodes {
		capped := len(c.state.Settings.Budgets) > 0 && slices.Contains(n.Host.Config.Groups, "capped")
		if len(n.Host.Attempts()) == 0 && c.offers[n.Host.Name].Ineligible == "" && !capped {
			idle = append(idle, n)
		}
	}
	for _, e := range c.s.queue.sorted {
		job, need := e.job, e.needs.Together(e.job.Waiting)
		overQuota := c.state.Allowance(job, state.Holding{}) < need ||
			job.Owner == "u0" && c.s.quotas.head.account == job.OwnersAccount()
		if !overQuota && c.roomFor(job, idle) >= need {
			c.t.Fatalf("at %v job %d could start on idle hosts, and is %s\n%+v",
				c.now.Sub(0), job.ID, c.s.Waiting(job, c.now).Waiting, job.Spec)
		}
	}
	return len(c.s.queue.sorted)
}

func TestAJobThatFitsIdleHostsStarts(t *testing.T) {
	for seed := range uint64(24) {
		hosts := []int{5, 12, 40, smallFleet + 30}[seed/6]
		t.Run(fmt.Sprintf("seed %d on %d hosts", seed, hosts), func(t *testing.T) {
			c, longest := newRandomCluster(t, seed, hosts), 0
			for range 12 {
				for range 4 {
					c.change()
				}
				c.run(baseDelay + 3*time.Minute + min(4*time.Hour, delayPerBacklog*c.s.backlog.mean))
				longest = max(longest, c.check())
			}
			if longest <= maxDeferred {
				t.Errorf("no more than %d jobs ever waited", longest)
			}
		})
	}
}

// stuckCluster has a host that a long task fills, an idle one, and more different jobs for the first than a round can
// search for. The job that it returns is the last of those.
func stuckCluster(t *testing.T, jobs int) (*testCluster, *state.Job) {
	x := newTestCluster(t)
	config, facts := testHost()
	facts.Capacity.Memory = protocol.TiB
	x.addHost("busy", config, facts, Offer{Availability: Ready})
	x.addHost("idle", config, facts, Offer{Availability: Ready})
	pinned := protocol.JobSpec{Cores: 4 * protocol.Core, Hosts: []protocol.HostName{"busy"}}
	var last *state.Job
	for range jobs {
		pinned.Memory += protocol.MiB
		last = x.submit("ada", pinned)
	}
	return x, last
}

func TestAQueueThatNoRoundCanSearchIsSweptOnceAndThenFollowsChange(t *testing.T) {
	const jobs = 30_000
	x, last := stuckCluster(t, jobs)
	passing := x.submit("ada", protocol.JobSpec{})
	x.run(time.Second)
	if passing.State != protocol.Running || x.rounds < 3 || x.rounds > 20 {
		t.Fatalf("after %d rounds the last job is %s", x.rounds, passing.State)
	}
	const want = "to come free on busy, with 29,998 jobs ahead of it"
	if got := x.s.Waiting(last, x.now).Waiting; !strings.HasSuffix(got, want) {
		t.Errorf("the last of the others is %s", got)
	}

	before := x.rounds
	x.run(time.Minute)
	if x.rounds != before {
		t.Errorf("%d rounds ran although nothing changed", x.rounds-before)
	}
	passing = x.submit("ada", protocol.JobSpec{})
	x.run(time.Second)
	if passing.State != protocol.Running || x.rounds > before+1 {
		t.Errorf("after %d more rounds a new job is %s", x.rounds-before, passing.State)
	}
}

func TestASweepReachesTheEndOfTheQueueUnderConstantChange(t *testing.T) {
	x := newTestCluster(t)
	config, facts := testHost()
	facts.Capacity.Memory = protocol.TiB
	for _, name := range []protocol.HostName{"capped", "drained", "other"} {
		config.Groups = []string{string(name)}
		x.addHost(name, config, facts, Offer{Availability: Ready})
	}
	x.offer("drained", Offer{Availability: Ready, Ineligible: "it is drained"})
	x.set(func(s *protocol.Settings) { s.Budgets = []protocol.Budget{{Group: "capped", Watts: 1}} })
	for i := range 12_000 { // a budget's refusal holds for one round only, so each of these takes a search in each
		x.submit("ada", protocol.JobSpec{Memory: protocol.Bytes(1+i) * protocol.MiB, Hosts: []protocol.HostName{"capped"}})
	}
	last := x.submit("ada", protocol.JobSpec{Hosts: []protocol.HostName{"drained"}})
	x.run(time.Second)
	x.offer("drained", Offer{Availability: Ready})
	for i := 0; i < 10 && last.State == protocol.Pending; i++ {
		x.offer("other", Offer{Availability: Ready, Heat: protocol.Heat(i+1) / 100})
		x.round()
	}
	if last.State != protocol.Running {
		t.Errorf("the last job is %s", x.s.Waiting(last, x.now).Waiting)
	}
}

func TestTheHeadKeepsItsClaimBehindThousandsThatCannotStart(t *testing.T) {
	x := newTestCluster(t)
	config, facts := testHost()
	facts.Capacity.Memory = protocol.TiB
	x.addHost("a", config, facts, Offer{Availability: Ready})
	x.addHost("drained", config, facts, Offer{Availability: Ready, Ineligible: "it is drained"})
	x.submit("ada", protocol.JobSpec{Flexibility: lasting(protocol.Core, time.Hour)})
	x.run(time.Second)
	for i := range 15_000 {
		x.submit("ada", protocol.JobSpec{
			Memory: protocol.Bytes(1+i) * protocol.MiB, Hosts: []protocol.HostName{"drained"}, Priority: 2,
		})
	}
	wide := x.submit("bob", protocol.JobSpec{Cores: 4 * protocol.Core, Priority: 1})
	long := x.submit("bob", protocol.JobSpec{Flexibility: lasting(protocol.Core, 2*time.Hour)})
	short := x.submit("bob", protocol.JobSpec{Flexibility: lasting(protocol.Core, 10*time.Minute)})
	x.run(time.Minute)
	if long.State != protocol.Pending || short.State != protocol.Running {
		t.Fatalf("the job that would delay the head is %s, and the one that would not is %s", long.State, short.State)
	}
	x.finish("a")
	x.run(time.Second)
	if wide.State != protocol.Running {
		t.Errorf("the head is %s", x.s.Waiting(wide, x.now).Waiting)
	}
}
