package engine_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// withBothAgents runs a test with agents that send their assignments on connecting, and with ones that do not, as in
// release 1. The test restores by calling the function that it is given.
func withBothAgents(t *testing.T, test func(w *world, restore func(), described bool)) {
	for _, described := range []bool{true, false} {
		t.Run(fmt.Sprint("described=", described), func(t *testing.T) {
			w := newWorld(t)
			test(w, func() {
				for _, m := range w.machines {
					if m.core != nil && described {
						m.core.Connected()
					}
				}
				w.do("restore; wait 5s")
			}, described)
		})
	}
}

// running counts the tasks that really run.
func (w *world) running() (count int) {
	for _, m := range w.machines {
		for _, t := range m.tasks {
			if !t.halted {
				count++
			}
		}
	}
	return count
}

func (w *world) placeholders() []*state.Job {
	return slices.DeleteFunc(w.state.JobsInOrder(), func(job *state.Job) bool { return !job.Placeholder })
}

func (w *world) held(id protocol.JobID) bool {
	return w.state.Jobs[id] != nil && w.state.Jobs[id].HeldBy == state.ByRestore
}

func TestARestoreRunsNothingAgainUntilItIsTold(t *testing.T) {
	withBothAgents(t, func(w *world, restore func(), _ bool) {
		w.do("hosts a; submit 20s cores=4; wait 1s; submit 20s cores=4; wait 1s; backup; wait 2m")
		starts := len(w.books.started)
		restore()
		w.do("wait 1h")
		if len(w.books.started) != starts || !w.held(1) || !w.held(2) {
			w.fail("want the jobs that ran at the backup, and after it, held")
		}
		if losses := w.state.Jobs[1].Tasks[0].Losses; losses != 0 {
			w.fail("the restore has cost %d retries", losses)
		}
		w.do("cancel 1; thaw")
		w.request("admin", &state.ResumeJobs{})
		w.do("wait 10m")
		if len(w.books.started) != starts+1 || len(w.state.Jobs) != 0 {
			w.fail("want job 2 alone to run once it is released")
		}
	})
}

func TestALaterTaskHoldsItsHostAndCanBeCancelled(t *testing.T) {
	withBothAgents(t, func(w *world, restore func(), described bool) {
		w.do("hosts a; set sleep_after=1m; backup; submit 10h cores=3; wait 5s")
		restore()
		adopted := w.placeholders()
		if len(adopted) != 1 || w.running() != 1 || described != (adopted[0].ID == 1) {
			w.fail("%d jobs are adopted, and %d tasks run", len(adopted), w.running())
		}
		w.do("thaw; elect; wait 1h; submit 1s cores=2; wait 1h")
		if w.running() != 1 || len(w.state.Jobs) != 2 || w.said("to sleep") {
			w.fail("want the host awake, and too full for the new job")
		}
		w.do(fmt.Sprint("cancel ", adopted[0].ID, "; wait 1m"))
		if w.running() != 0 || len(w.state.Jobs) != 0 {
			w.fail("want the adopted task ended, and the new job run")
		}
	})
}

func TestTheResultOfALaterTaskIsKept(t *testing.T) {
	withBothAgents(t, func(w *world, restore func(), described bool) {
		w.do("hosts a; submit 10s cores=4; wait 1s; submit 5m cores=4; wait 1s; backup; wait 1m")
		restore()
		starts := len(w.books.started)
		w.do("wait 10m")
		if len(w.books.started) != starts || w.held(2) == described || described != w.said("job 2 succeeded") {
			w.fail("want job 2 to end as itself if its agent names it, and else to stay held")
		}
	})
}

func TestAHostThatWasUnreachableIsAdoptedWhenItReturns(t *testing.T) {
	withBothAgents(t, func(w *world, restore func(), _ bool) {
		w.do("hosts a b +awake; backup; power-off a; wait 1m; power-on a; wait 10m")
		w.do("submit 10h on=a; submit 10h tasks=2 cores=3; wait 5s; fault cut-off a")
		restore()
		w.do("wait 10m; elect; wait 1m; mend cut-off a; wait 1m")
		if w.running() != 3 {
			w.fail("%d of 3 tasks run", w.running())
		}
		if live := len(w.state.Host("a").Attempts()) + len(w.state.Host("b").Attempts()); live != 3 {
			w.fail("%d of 3 tasks are adopted", live)
		}
	})
}

func TestAGangRunsOnThoughOneOfItsTasksHasEnded(t *testing.T) {
	withBothAgents(t, func(w *world, restore func(), _ bool) {
		w.do("hosts a b; submit 10m tasks=2 cores=4 +gang; wait 5s; backup")
		first := w.machines[0]
		first.finish(first.tasks[0].ID, protocol.Result{Outcome: protocol.Exited})
		w.do("wait 5s")
		restore()
		if w.running() != 1 {
			w.fail("the rest of the gang was stopped")
		}
		w.do("wait 20m")
		if !w.held(1) || w.state.Jobs[1].Waiting != 2 {
			w.fail("want the whole gang held")
		}
	})
}

func TestARestoreFreezesPower(t *testing.T) {
	w := newWorld(t)
	w.do("hosts a +quick; set sleep_after=2s; until sleep; backup; wait 1m; submit 10m; wait 1m")
	from := len(w.transcript)
	w.do("restore; wait 2h")
	w.transcript = w.transcript[from:]
	if w.said("bmc a") || w.state.Freeze == nil {
		w.fail("the restored cluster has switched a host")
	}
	w.do("thaw; wait 3h")
	if !w.said("bmc a: shutdown") {
		w.fail("the host does not sleep after the thaw")
	}
}

func TestNoIDIsGivenOutTwice(t *testing.T) {
	w := newWorld(t)
	w.do("hosts a; backup")
	var last protocol.JobID
	// The books fail a job or an attempt whose ID has been used. No host is left to tell of them.
	for range 3 {
		w.do("submit 1s; wait 5s; submit 1s array=1-20; wait 1m")
		if w.state.LastJob < last+21 {
			w.fail("the last job is %d, after %d", w.state.LastJob, last)
		}
		last = w.state.LastJob
		w.do("restore; wait 1s")
	}
	if refusal := w.state.CheckJobID(w.state.LastJob+protocol.MaxTasks, w.state.Restoration.At.Time); refusal == nil ||
		refusal.Code != protocol.TooMany {
		w.fail("job IDs that run ahead of the clock, from which the next restore would go on, get %v", refusal)
	}
	for range 2 {
		w.do("submit 1h array=1-100000 +hold; wait 100ms")
		if len(w.state.Jobs) != 1 || w.state.LastJob < last+protocol.MaxTasks {
			w.fail("the largest array is refused, or has IDs that were used")
		}
		last = w.state.LastJob
		w.do("restore; wait 1s")
	}
}

func TestAJobThatHasRunIsEndedWithoutBreakingItsPipeline(t *testing.T) {
	withBothAgents(t, func(w *world, restore func(), _ bool) {
		w.do("hosts a +awake; submit 20s; wait 1s; submit 20s after=afterok:1; submit 20s after=afterok:2; wait 1s")
		w.do("backup; wait 2m")
		restore()
		starts := len(w.books.started)
		w.request("admin", &state.MarkDone{Job: 2}) // the order does not matter
		w.request("admin", &state.MarkDone{Job: 1})
		w.request("admin", &state.ResumeJobs{})
		w.do("wait 10m")
		if len(w.books.started) != starts+1 || len(w.state.Jobs) != 0 || w.said("cancelled") {
			w.fail("want job 3 alone to run")
		}
	})
}

func TestSomeTasksOfAnArrayAreEndedAsSucceeded(t *testing.T) {
	w := newWorld(t)
	w.do("hosts a; drain a; submit 20s array=0-3; wait 1s; submit 20s array=0-3 after=aftercorr:1; wait 1s")
	w.request("admin", &state.MarkDone{Job: 1})
	w.do("wait 1s; backup; restore; wait 5s")
	w.request("admin", &state.MarkDone{Job: 1, Tasks: []int{3, 4}})
	w.request("admin", &state.MarkDone{Job: 5, Tasks: []int{0, 2}})
	w.request("admin", &state.MarkDone{Job: 1, Tasks: []int{0, 1, 1}})
	w.do("wait 1s")
	first, second := w.state.Jobs[1], w.state.Jobs[5]
	if !w.said("not held by a restore") || !w.said("no task 4") || !w.held(1) || first.Waiting != 2 ||
		second.Waiting != 2 || second.BlockedTasks != 1 {
		w.fail("%d and %d tasks wait, %d of them for another", first.Waiting, second.Waiting, second.BlockedTasks)
	}
	w.request("admin", &state.ResumeJobs{})
	w.do("resume a; wait 10m")
	if len(w.books.started) != 4 || !w.said("job 5 succeeded") {
		w.fail("%d tasks have run, want the other 4", len(w.books.started))
	}
}

func TestAJobThatWasOnHoldMayHaveRunToo(t *testing.T) {
	withBothAgents(t, func(w *world, restore func(), _ bool) {
		w.do("hosts a +awake; submit 20s; submit 20s +hold; submit 20s +hold; wait 1s; update 1 hold=true; wait 1s")
		owner := w.state.Jobs[2].HeldBy
		w.do("backup; update 2 hold=false; wait 2m")
		restore()
		starts := len(w.books.started)
		w.do("backup; update 2 hold=false; wait 1m")
		restore()
		w.do("update 3 hold=true +admin; wait 1s")
		if !w.held(1) || !w.held(2) || !w.held(3) {
			w.fail("want all held by the restore, whatever their owner or another hold does")
		}
		w.request("admin", &state.ResumeJobs{})
		w.do("wait 1m")
		if job := w.state.Jobs[2]; len(w.books.started) != starts || job.HeldBy != owner || job.AdminHold {
			w.fail("want the owner's hold back, and nothing run")
		}
		w.do("update 2 hold=false; wait 1m")
		if len(w.books.started) != starts+1 {
			w.fail("the owner cannot release the job")
		}
	})
}

func TestRestoringABackupFromBeforeAMigration(t *testing.T) {
	sequels := []string{
		"reach preparing 1; wait 0s", "reach copying 1; wait 0s", "reach switching 1", "reach switching 1; wait 0s",
		"wait 1m", "reach switching 1; wait 0s; fault cut-off a; wait 5s; mend cut-off a",
	}
	for _, start := range []string{"backup; submit 8m %s; wait 5s", "submit 8m %s; wait 5s; backup"} {
		for _, kind := range []string{"platforms=vm", "+restartable"} {
			for _, sequel := range sequels {
				for _, late := range []string{"a", "b"} {
					begin := fmt.Sprintf(start, kind)
					t.Run(begin+"; "+sequel+"; late "+late, func(t *testing.T) {
						withBothAgents(t, func(w *world, restore func(), _ bool) {
							w.do("hosts a b +awake; drain b; " + begin + "; resume b; wait 1s; migrate 1 to=b; " + sequel)
							w.do("fault cut-off " + late)
							restore()
							w.do("mend cut-off " + late + "; wait 1m")
							if copies := len(w.machines[0].tasks) + len(w.machines[1].tasks); w.running() != 1 || copies != 1 {
								w.fail("%d of %d copies run", w.running(), copies)
							}
							w.run(time.Hour)
							if !w.said("succeeded") {
								w.fail("want the one copy to run on to its end")
							}
						})
					})
				}
			}
		}
	}
}
