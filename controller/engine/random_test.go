package engine_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

var (
	seeds     = flag.Int("seeds", 12, "how many random runs to make")
	firstSeed = flag.Int("first-seed", 0, "the seed of the first of them")
	oneSeed   = flag.Int("seed", -1, "make only this run of TestRandomFaults, and print its transcript")
)

// mustHappen is what the runs must bring about between them, lest a change of the generator leave them toothless.
var mustHappen = []string{
	"sleep", "wake", "lose", "evict", "migrate", "move done", "book", "rebook", "accept", "add-replica", "update",
	"add-window", "freeze", "mark-faulty", "stale message", "stale switch", "late switch", "shrunk task", "GPU task",
	"Slurm rank", "dependent task", "boot with a fault", "boot with a lying BMC", "off at silence",
}

// TestRandomFaults checks the invariants under faults, then mends all and requires that the work ends and hosts sleep.
func TestRandomFaults(t *testing.T) {
	if *oneSeed >= 0 {
		t.Log(strings.Join(havoc(t, *oneSeed).transcript, "\n"))
		return
	}
	var lock sync.Mutex
	seen, runs := map[string]int{}, 0
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			w := havoc(t, seed)
			lock.Lock()
			defer lock.Unlock()
			for name, count := range w.books.seen {
				seen[name] += count
			}
			runs++
		})
	}
	t.Cleanup(func() {
		for _, name := range slices.Sorted(maps.Keys(seen)) {
			t.Logf("%9d %s", seen[name], name)
		}
		for _, name := range mustHappen {
			if seen[name] == 0 && runs == *seeds && runs >= 12 {
				t.Errorf("no run had a %q", name)
			}
		}
	})
}

func TestASeedReproducesItsRun(t *testing.T) {
	for seed := range max(*seeds/50, 1) {
		first, second := havoc(t, seed), havoc(t, seed)
		sameState := slices.Equal(first.checkReplicas(), second.checkReplicas())
		if !sameState || !slices.Equal(first.transcript, second.transcript) {
			t.Errorf("seed %d gave two runs:\n%q\n%q", seed, first.transcript, second.transcript)
		}
	}
}

// storm is one seeded run.
type storm struct {
	*world
	random *rand.Rand
	// submits are the verbs so far that a client could repeat, and load is what the metered service is asked for.
	submits []string
	load    float64
	// chosenDelay is the longest that a user has chosen to wait, by a contract that was not marked as late.
	chosenDelay time.Duration
	// ahead is the furthest that the wall clock has been set forward.
	ahead time.Duration
}

func (s *storm) pick(choices ...string) string { return choices[s.random.IntN(len(choices))] }

func (s *storm) oneIn(n int) bool { return s.random.IntN(n) == 0 }

func (s *storm) host() *machine { return s.machines[s.random.IntN(len(s.machines))] }

func (s *storm) play(format string, args ...any) {
	verbs := fmt.Sprintf(format, args...)
	s.say("> %s", strings.Join(strings.Fields(verbs), " "))
	s.do(verbs)
}

// havoc plays one seed to its end.
func havoc(t *testing.T, seed int) *world {
	s := &storm{world: newWorld(t), random: rand.New(rand.NewPCG(uint64(seed), 0))}
	defer func() {
		if cause := recover(); cause != nil {
			s.fail("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	s.tail = 20
	if seed == *oneSeed {
		s.tail = 1 << 20
	}
	s.setUp()
	// Each run leaves out some kinds of fault and dwells on others, which reaches states that an even mix never would.
	var troubles []func(*storm, *machine)
	for _, trouble := range allTroubles {
		troubles = append(troubles, slices.Repeat([]func(*storm, *machine){trouble}, s.random.IntN(4))...)
	}
	busy := 2 + s.random.IntN(5)
	for range 100 {
		host := s.host()
		switch {
		case s.random.IntN(10) < busy || len(troubles) == 0:
			allWork[s.random.IntN(len(allWork))](s)
		case seed%2 == 1 && s.oneIn(4):
			host = s.beginMove(host)
			fallthrough
		default:
			troubles[s.random.IntN(len(troubles))](s, host)
		}
		s.untilCommit()
	}
	s.heal()
	s.requireProgress()
	s.books.seen["move done"] = s.state.Moves.Done
	s.checkReplicas()
	if s.books.rejected > 20 {
		s.fail("%d commands of the engine were rejected", s.books.rejected)
	}
	return s.world
}

func (s *storm) setUp() {
	s.play("hosts a gpus=2; hosts b desktop=00:00-24:00; hosts c driver=ipmi idle=60")
	s.play("hosts d driver=command gpus=4 +off; hosts e driver=wol; hosts f +awake +real")
	s.play("set sleep_after=%s; set force_off=%s; set boots_at_once=%s; set boots_per_day=999; budget %s",
		s.pick("0", "5s", "1m"), s.pick("true", "false"), s.pick("1", "32"), s.pick("0", "0", "900", "750"))
	s.play("set move_cooldown=%s; set move_deadline=1m; set oversubscribe=%s; set right_sizing=act; set scale_window=5m",
		s.pick("0", "30m"), s.pick("1", "1", "2"))
	s.play("quota user=bo %s; rates price 30 10 40 5 20 step=30m", s.pick("tasks=3", "cores=4", "cores=6 tasks=4"))
	s.play("needs sized cores=0.5,1 memory=512MiB; service v replicas=1-3; service m metric=requests replicas=1-3")
	s.play("%s wait 1s", strings.Repeat("submit 20s name=sized cores=2 memory=3GiB tasks=2; wait 30s;", 3))
	s.chaos = s.random
	s.offerLoad()
}

// untilCommit lets up to two minutes pass. Stopping at a commit lands the next fault inside a wake, a sleep, a
// placement or a migration.
func (s *storm) untilCommit() {
	commits := s.random.IntN(8)
	s.runUntil(time.Duration(s.random.IntN(120_000))*time.Millisecond, func() bool {
		if len(s.applied) > 0 {
			s.applied, commits = nil, commits-1
		}
		return commits <= 0 && s.leader.inFlight != nil
	})
}

// heal mends every fault, and then does what an administrator would about what they have left behind.
func (s *storm) heal() {
	s.say("> heal")
	s.skew, s.load = s.ahead, 0
	for _, m := range s.machines {
		clear(m.faults)
		if m.crashed {
			m.startAgent()
		}
		s.do("conditions " + string(m.name))
	}
	s.run(10 * time.Minute)
	s.chaos = nil
	s.run(5 * time.Minute)
	for _, m := range s.machines {
		// What Hepor has given up on or cannot see needs a hand on its button, as does the host that relays Wake-on-LAN.
		lost := m.power == protocol.PowerStopping || s.state.Host(m.name).Power == protocol.PowerUnknown
		if lost || !m.config.Sleep && m.power != protocol.PowerOn {
			s.pressButton(m)
		}
	}
	s.play("wait 10m; thaw; resume a; resume b; resume c; resume d; resume e; resume f")
	for _, job := range s.state.JobsInOrder() {
		if job.HeldBy != "" {
			s.play("update %d hold=false +admin", job.ID)
		}
	}
}

func (s *storm) requireProgress() {
	await := func(what string, done func() bool) {
		for end := s.now + 12*time.Hour; !done(); s.run(time.Minute) {
			if s.now > end+s.chosenDelay {
				s.do("show jobs a b c d e f")
				s.fail("%s", what)
			}
		}
	}
	s.play("roll %d last replicas=2; wait 1s", plainService)
	await("the services do not settle", func() bool {
		plain := s.state.Jobs[plainService]
		return settled(plain) && plain.Hash == "last" && plain.Live == 2 && settled(s.state.Jobs[meteredService])
	})
	s.play("cancel %d; cancel %d", plainService, meteredService)
	await("the work does not end", func() bool { return len(s.state.Jobs) == 0 })
	s.run(20 * time.Minute)
	for _, m := range s.machines {
		host := s.state.Host(m.name)
		if m.config.Sleep && m.power != protocol.PowerOff || host.Power != m.power || len(m.tasks) > 0 ||
			len(host.Booked()) > 0 {
			s.do("show a b c d e f")
			s.fail("%s is %s with %d tasks, and recorded as %s", m.name, m.power, len(m.tasks), host.Power)
		}
	}
}

func settled(job *state.Job) bool {
	return job.Live > 0 && job.Waiting == 0 && !job.Service.Updating &&
		!slices.ContainsFunc(job.Replicas(), func(i int) bool { return !job.Serving(i) || job.Outdated(i) })
}
