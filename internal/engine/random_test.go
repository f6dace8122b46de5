package engine_test

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/heporcloud/hepor/internal/engine/state"
	"github.com/heporcloud/hepor/protocol"
)

var seeds = flag.Int("seeds", 12, "how many random runs to make")

// TestRandomFaults checks the invariants under faults, then mends all and requires that the work ends and hosts sleep.
func TestRandomFaults(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			w := havoc(t, seed)
			w.heal()
			t.Logf("%d moves were done and %d failed", w.state.Moves.Done, w.state.Moves.Failed)
			if w.books.rejected > 20 {
				w.fail("%d commands of the engine were rejected", w.books.rejected)
			}
		})
	}
}

func TestTheSameEventsGiveTheSameDecisions(t *testing.T) {
	for seed := range 3 {
		if first, second := havoc(t, seed), havoc(t, seed); !slices.Equal(first.transcript, second.transcript) {
			t.Errorf("seed %d gave two transcripts:\n%q\n%q", seed, first.transcript, second.transcript)
		}
	}
}

func havoc(t *testing.T, seed int) *world {
	w, random := newWorld(t), rand.New(rand.NewPCG(uint64(seed), 0))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	w.do("hosts a; hosts b desktop=00:00-24:00; hosts c driver=ipmi idle=60")
	w.do("hosts d driver=command +off; hosts e driver=wol; hosts f +awake")
	w.do("set sleep_after=" + pick("0", "5s", "1m") + "; set force_off=" + pick("true", "false"))
	w.do("set boots_at_once=" + pick("1", "32") + "; set boots_per_day=999; budget " + pick("0", "0", "900"))
	w.do("set move_cooldown=" + pick("0", "30m") + "; set move_deadline=1m; set oversubscribe=" + pick("1", "1", "2"))
	w.chaos = random
	for range 100 {
		host := w.machines[random.IntN(len(w.machines))]
		if seed%2 == 1 && random.IntN(2) == 0 {
			host = cmp.Or(w.beginMove(random), host)
		}
		name := " " + string(host.name)
		kind := " " + string(faults[random.IntN(slices.Index(faults, bmcReadsOff))])
		verb := pick(
			"submit "+pick("1s", "20s", "3m", "15m")+" cores="+pick("1", "2", "4")+" tasks="+pick("1", "1", "3")+" "+
				pick("", "+gang", "+exclusive", "+duplicates", "lease=30s", "fails=0 +gang"),
			"submit 8m "+pick("", "lease=30s"), "submit 1m cores=4 tasks=4", fmt.Sprint("cancel ", w.state.LastJob),
			"fault"+kind+name, "mend"+kind+name,
			"fault cut-off"+name+"; wait "+pick("0s", "2m", "2m")+"; "+pick("wait 0s", "mend cut-off"+name, "mend cut-off"+name),
			pick("power-off", "power-on", "restart-agent")+name,
			"conditions"+name+" "+pick("", "", "", "ssh=bo", "unmounted=/home", "+owner"),
			pick("hold goal=on for=2m", "hold goal=off +once", "drain", "resume", "test")+name,
			pick("bus down; wait 3m; bus up", "freeze", "thaw", "thaw", "fault bmc-no-graceful"+name, "jump -1h", "jump 1h"),
			"submit "+pick("2m", "20m", "40m")+" estimate=1h cores="+pick("1", "2")+" memory="+pick("1GiB", "3GiB")+" "+
				pick("platforms=vm", "platforms=vm port=80", "platforms=process,container +restartable")+" "+
				pick("", "", "tasks=2", "+duplicates", "lease=30s"),
			"migrate "+mover(w, random), "migrate "+mover(w, random)+" to="+string(host.name),
			"use "+pick("0.1", "1")+" "+mover(w, random), "elect",
		)
		w.say("> %s", verb)
		if verb == "elect" {
			w.depose(random.IntN(2) == 0)
		}
		w.do(verb)
		// Stopping at a commit lands the next fault inside a wake, a sleep, a placement or a migration.
		commits := random.IntN(8)
		w.runUntil(time.Duration(random.IntN(120_000))*time.Millisecond, func() bool {
			if len(w.applied) > 0 {
				w.applied, commits = nil, commits-1
			}
			return commits <= 0 && w.leader.inFlight != nil
		})
	}
	return w
}

// beginMove tries to bring a task into some phase of a migration, and returns one of its two machines, or nil.
func (w *world) beginMove(random *rand.Rand) *machine {
	if w.do("wait 1s"); mover(w, random) == "0" {
		w.do("submit 1h platforms=vm; submit 1h +restartable; wait 1m")
	}
	id := protocol.JobID(w.number(mover(w, random)))
	phase := []state.MovePhase{state.Preparing, state.Copying, state.Switching}[random.IntN(3)]
	w.do("hold " + string(w.machines[random.IntN(3)].name) + " goal=on for=2m; wait 40s; migrate " + id.String())
	var attempt *state.Attempt
	if !w.runUntil(30*time.Second, func() bool {
		attempt = w.state.Running(id, 0)
		return attempt != nil && attempt.Migration() != nil && attempt.Migration().Phase == phase
	}) {
		return nil
	}
	return w.machine(string([]protocol.HostName{attempt.Host, attempt.Migration().Target.Host}[random.IntN(2)]))
}

// mover picks a job that can move, if there is one.
func mover(w *world, random *rand.Rand) string {
	jobs := slices.DeleteFunc(slices.Clone(w.state.JobsInOrder()), func(job *state.Job) bool {
		return job.Live == 0 || job.Spec.Restartable == nil && job.Spec.Platforms[0] != protocol.VM
	})
	if len(jobs) == 0 {
		return "0"
	}
	return jobs[random.IntN(len(jobs))].ID.String()
}

func (w *world) heal() {
	w.say("> heal")
	for _, m := range w.machines {
		clear(m.faults)
		w.do("conditions " + string(m.name))
	}
	w.run(15 * time.Minute)
	w.chaos = nil
	w.run(5 * time.Minute)
	for _, m := range w.machines {
		// What Hepor has given up on or cannot see needs a hand on its button, as does the host that relays Wake-on-LAN.
		lost := m.power == protocol.PowerStopping || w.state.Host(m.name).Power == protocol.PowerUnknown
		if lost || !m.config.Sleep && m.power != protocol.PowerOn {
			w.do("power-on " + string(m.name))
		}
	}
	w.do("wait 10m; thaw")
	for _, m := range w.machines {
		w.do("resume " + string(m.name))
	}
	if !w.runUntil(6*time.Hour, func() bool { return len(w.state.Jobs) == 0 }) {
		w.do("show jobs a b c d e f")
		w.fail("the work does not end")
	}
	w.run(20 * time.Minute)
	for _, m := range w.machines {
		if host := w.state.Host(m.name); m.config.Sleep && m.power != protocol.PowerOff || host.Power != m.power {
			w.do("show a b c d e f")
			w.fail("%s is %s, and recorded as %s", m.name, m.power, host.Power)
		}
	}
}
