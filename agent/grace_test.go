package agent_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// slowWriter writes its checkpoint in place and in two halves, and between them waits until the test lets it go on.
const slowWriter = `
	cd "$HEPOR_CHECKPOINT"; trap 'save=1; echo signalled' USR1; echo "start [$(cat state 2>/dev/null)]"
	until [ "$save" ]; do sleep 0.02; done
	printf first- >state; echo writing
	until rm "$GATE/open" 2>/dev/null; do sleep 0.02; done
	printf second >>state`

// graceTest is a restartable task on the first of two hosts.
type graceTest struct {
	a, b *machine
	spec protocol.JobSpec
	id   protocol.AttemptID
}

// eachRestartable runs a test on a script as a process and as a container, once that has printed "start".
func eachRestartable(t *testing.T, script string, grace time.Duration, test func(*testing.T, graceTest)) {
	for _, platform := range []platformUnderTest{restartableUnderTest, containerUnderTest} {
		t.Run(string(platform.name), func(t *testing.T) {
			t.Parallel()
			a, spec := platform.host(t)
			a.check(os.MkdirAll(a.path("data/gate"), 0o755))
			spec.Script, spec.Env = script, map[string]string{"GATE": a.path("data/gate")}
			spec.Restartable = &protocol.Restart{Signal: "USR1", Grace: protocol.Duration(grace)}
			g := graceTest{a: a, b: running(t), spec: spec}
			g.spec.Platforms, g.spec.Image = []protocol.Platform{protocol.Process}, ""
			if platform.name == protocol.Container {
				spec.Mounts = []protocol.Mount{{Source: a.path("data/gate"), Target: a.path("data/gate")}}
			}
			g.id = a.place(spec)
			a.prints(g.id, "start")
			test(t, g)
		})
	}
}

func (g graceTest) begin() *pair {
	p := newPair(g.a, g.id, g.b, g.spec)
	p.begin()
	return p
}

func (g graceTest) openGate() { g.a.write("data/gate/open", "") }

// fails tries a move, and calls it off as the leader would once it has failed.
func (g graceTest) fails(t *testing.T, why string) {
	t.Helper()
	p := g.begin()
	if failure := p.outcome(); !strings.Contains(failure, why) {
		t.Fatalf("the failure is %q, want one with %q", failure, why)
	}
	g.b.awaitHeartbeats(2)
	if result := get(g.b.leader, func() *protocol.Result { return g.b.attempt(p.new).Result }); result != nil {
		t.Errorf("the new host took the blame: %+v", *result)
	}
	p.cancelMove()
}

func TestATaskThatPassesItsGraceFinishesItsCheckpointAndGoesOnWhereItIs(t *testing.T) {
	t.Parallel()
	eachRestartable(t, slowWriter, 50*time.Millisecond, func(t *testing.T, g graceTest) {
		const round = "signalled\nwriting\nstart [first-second]\n"
		want := "start []\n"
		for range 3 {
			g.fails(t, "had not finished its checkpoint")
			g.a.prints(g.id, want+"signalled\nwriting\n")
			g.fails(t, "had not finished its checkpoint") // A second move sends no second signal.
			g.openGate()
			want += round
			g.a.prints(g.id, want)
		}
		g.fails(t, "too late for 3 moves")
		if got := g.a.stdout(g.id); got != want {
			t.Errorf("the task printed %q, want %q", got, want)
		}
	})
}

func TestACheckpointThatOutlastsOneMoveServesTheNext(t *testing.T) {
	t.Parallel()
	eachRestartable(t, slowWriter, time.Hour, func(t *testing.T, g graceTest) {
		p := g.begin()
		g.a.prints(g.id, "writing")
		p.cancelMove()
		p = g.begin()
		g.a.obeyed()
		g.a.awaitHeartbeats(2)
		g.openGate()
		// If the task ends before its monitor hears of the move, it starts again and is asked again.
		g.a.until("the checkpoint is sent", func() bool {
			if strings.Count(string(g.a.output[spoolKey{g.id, protocol.Stdout}]), "writing") > 1 {
				g.openGate()
			}
			return g.a.attempt(g.id).Sent == p.new
		})
		p.finish()
		g.b.prints(p.new, "start [first-second]")
	})
}

func TestATaskThatIgnoresItsSignalStaysAndKeepsItsResult(t *testing.T) {
	t.Parallel()
	script := `trap '' USR1; echo start; until [ -e "$GATE/open" ]; do sleep 0.02; done; exit 5`
	eachRestartable(t, script, time.Hour, func(t *testing.T, g graceTest) {
		g.fails(t, "ignores its signal")
		g.openGate()
		got := g.a.finished(g.id)
		wantEnd(t, got, protocol.Exited, 5, "")
		if got.stdout != "start\n" {
			t.Errorf("it printed %q", got.stdout)
		}
	})
}

func TestTheCheckpointOfATaskThatCrashesWhileWritingIsNotUsed(t *testing.T) {
	t.Parallel()
	for signal, code := range map[string]int{"KILL": 137, "SEGV": 139} {
		t.Run(signal, func(t *testing.T) {
			t.Parallel()
			script := "ulimit -c 0" + strings.Replace(slowWriter, "echo writing", fmt.Sprintf("kill -%s $$", signal), 1)
			eachRestartable(t, script, time.Hour, func(t *testing.T, g graceTest) {
				p := g.begin()
				got := g.a.finished(g.id)
				wantEnd(t, got, protocol.Lost, code, "SIG"+signal+" while it wrote its checkpoint")
				if there := g.b.finished(p.new); there.stdout != "" || strings.Count(got.stdout, "start") != 1 {
					t.Errorf("it ran again: %q here and %q there", got.stdout, there.stdout)
				}
			})
		})
	}
}
