package engine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// The world itself fails a second running copy, and a host that is switched off with a halted one.
func TestACrashInAnyPhaseOfAMigration(t *testing.T) {
	// The task moves from a to b. A mishap may lose it only in the phases that it names.
	mishaps := []struct {
		verbs string
		loses []state.MovePhase
	}{
		{"power-off a; wait 2m; power-on a", []state.MovePhase{state.Preparing, state.Copying}},
		{"power-on a", []state.MovePhase{state.Preparing, state.Copying}},
		{"power-off b; wait 2m; power-on b", []state.MovePhase{state.Switching}},
		{"power-on b", []state.MovePhase{state.Switching}},
		{"fault cut-off a; wait 5m; mend cut-off a", nil},
		{"fault cut-off b; wait 5m; mend cut-off b", nil},
		{"restart-agent a", nil},
		{"restart-agent b", nil},
		{"elect", nil},
		{"elect after=5m", nil},
		{"bus down; wait 5m; bus up", nil},
		{"fault cannot-resume b", nil},
		{"cancel 1", nil},
	}
	for _, kind := range []string{"platforms=vm", "+restartable"} {
		for _, phase := range []state.MovePhase{state.Preparing, state.Copying, state.Switching} {
			for _, mishap := range mishaps {
				t.Run(fmt.Sprint(kind, " ", phase, " ", mishap.verbs), func(t *testing.T) {
					w := newWorld(t)
					w.do("set manual_hold=0 move_deadline=3m; hosts a; submit 8m " + kind + "; wait 5s; hosts b; migrate 1 to=b")
					w.do("reach " + string(phase) + " 1; wait 0s; " + mishap.verbs)
					want := "job 1 succeeded"
					if mishap.verbs == "cancel 1" {
						want = "job 1 cancelled"
					}
					w.runUntil(time.Hour, func() bool { return len(w.state.Jobs) == 0 })
					if !w.said(want) || w.said("was lost") != slices.Contains(mishap.loses, phase) || w.books.rejected > 0 {
						w.fail("want %q, and a loss only while %v", want, mishap.loses)
					}
					w.run(5 * time.Minute)
					for _, m := range w.machines {
						if m.power != protocol.PowerOff {
							w.fail("%s is still %s", m.name, m.power)
						}
					}
				})
			}
		}
	}
}

func TestRestoringABackupFromDuringAMigration(t *testing.T) {
	// What the old cluster went on to do after the backup. Cut off, a never hears that b has taken over.
	sequels := []string{
		"wait 0s", "wait 1m", "reach switching 1; wait 0s; fault cut-off a; wait 5s; mend cut-off a",
		"reach switching 1; wait 0s; fault cannot-resume b; wait 20s",
	}
	for _, kind := range []string{"platforms=vm", "+restartable"} {
		for _, phase := range []state.MovePhase{state.Preparing, state.Copying, state.Switching} {
			for _, sequel := range sequels {
				t.Run(fmt.Sprint(kind, " ", phase, " ", sequel), func(t *testing.T) {
					w := newWorld(t)
					w.do("hosts a; submit 8m " + kind + "; wait 5s; hosts b; migrate 1 to=b")
					w.do("reach " + string(phase) + " 1; backup; " + sequel + "; restore")
					w.runUntil(time.Hour, func() bool { return len(w.state.Jobs) == 0 })
					if !w.said("job 1 succeeded") || w.said("was lost") {
						w.fail("want the one copy to run on to its end")
					}
				})
			}
		}
	}
}

func TestADrainGoesOnAsSoonAsThereIsRoom(t *testing.T) {
	w := newWorld(t)
	w.do("set sleep_after=1h; hosts a; submit 1h platforms=vm; wait 1s; hosts b; submit 1m cores=4 on=b; wait 1s")
	w.do("drain a; wait 50s")
	if w.said("is moving") {
		w.fail("the task moved to a full host")
	}
	w.do("wait 30s")
	if !w.said("has arrived from a") {
		w.fail("the drain waits for the next round")
	}
}

func TestSteadyLoadSettlesToNoMovesAndNoBoots(t *testing.T) {
	w := newWorld(t)
	w.do("set sleep_after=0; set heartbeat=1m silent_after=3m oversubscribe=3")
	for i, name := range []string{"a", "b", "c", "d", "e"} {
		// A short job takes the other half of each host, so that the VMs begin apart.
		w.do(fmt.Sprintf("hosts %s idle=%d; submit 1m cores=2 on=%[1]s; wait 1s", name, 120-10*i))
		w.do(fmt.Sprintf("submit 100h platforms=vm estimate=100h tasks=2; use 0.%d %d; wait 1s", 3+i, 2*i+2))
	}
	w.do("wait 4h")
	settled, moves := len(w.transcript), w.state.Moves.Done
	w.run(24 * time.Hour)
	if len(w.transcript) > settled || moves == 0 {
		w.fail("after %d moves, %d more things happened", moves, len(w.transcript)-settled)
	}
}

func (w *world) said(words string) bool {
	return slices.ContainsFunc(w.transcript, func(line string) bool { return strings.Contains(line, words) })
}
