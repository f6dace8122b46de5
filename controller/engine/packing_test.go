package engine_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/heporcloud/hepor/controller/state"
)

// TestRandomPacking holds right-sizing and classes to the invariants, among the other things that decide placements.
func TestRandomPacking(t *testing.T) {
	for seed := range max(*seeds/4, 1) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			w, random := newWorld(t), rand.New(rand.NewPCG(uint64(seed), 1))
			pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
			w.do("hosts a b; hosts c cores=8 gpus=2; set boots_per_day=999; set oversubscribe=" + pick("1", "1", "2"))
			w.do("set right_sizing=act; set classes=" + pick("ci-di", "16-8") + "; quota cores=" + pick("12", "99"))
			w.do("needs work cores=0.5,0.2 memory=300MiB; needs lean cores=0.1 memory=50MiB")
			w.chaos = random
			for range 60 {
				job := func() string {
					return "submit " + pick("10s", "1m") + " name=" + pick("work", "lean", "crunch", "copy") + " user=" +
						pick("ada", "ada", "bo") + " cores=" + pick("1", "2", "2") + " memory=3GiB tasks=" + pick("1", "3") + " " +
						pick("", "", "", "+gang", "+gang +spread", "gpus=1", "begin=1m", "+restartable", "priority=-1")
				}
				verb := pick(job(), job()+"; "+job()+"; "+job(), job()+"; "+job(), "flexible 1m name=due cores=2 window=5m",
					pick("elect", "set right_sizing=advise; wait 1s; set right_sizing=act", fmt.Sprint("cancel ", w.state.LastJob)))
				if id := shrunkJob(w); id != "" && random.IntN(2) == 0 {
					verb = pick("burst "+id+" cores=2 memory="+pick("1GiB", "3GiB"), "burst "+id+" cores=1", "kill "+id, "migrate "+id)
				}
				w.say("> %s", verb)
				w.do(verb)
				w.run(time.Duration(random.IntN(30_000)) * time.Millisecond)
			}
			w.chaos = nil
			if !w.runUntil(2*time.Hour, func() bool { return len(w.state.Jobs) == 0 }) {
				w.do("show jobs a b c")
				w.fail("the work does not end")
			}
			w.checkReplicas()
			if w.books.rejected > 20 {
				w.fail("%d commands of the engine were rejected", w.books.rejected)
			}
		})
	}
}

// shrunkJob returns a job whose first task runs shrunk, or "".
func shrunkJob(w *world) string {
	for _, job := range w.state.JobsInOrder() {
		if a := w.state.Running(job.ID, 0); a != nil && a.SizeFlags.Has(state.Shrunk) && !a.Started.IsZero() {
			return job.ID.String()
		}
	}
	return ""
}
