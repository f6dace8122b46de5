package agent_test

import (
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// restartableUnderTest is a process under a monitor, which must behave as one without.
var restartableUnderTest = platformUnderTest{
	name: protocol.Process,
	prepare: func(testing.TB) (protocol.JobSpec, func(*machine)) {
		return protocol.JobSpec{Memory: 64 * protocol.MiB, Restartable: &protocol.Restart{}}, nil
	},
}

// resumable counts on from its checkpoint, which has a folder and a link in it.
const resumable = `
	cd "$HEPOR_CHECKPOINT"; n=$(cat latest 2>/dev/null || echo 0); trap 'save=1' USR1; echo start
	until [ "$save" ]; do n=$((n+1)); echo "count $n."; sleep 0.05; done
	mkdir -p steps; echo $n >steps/$n; ln -sf steps/$n latest; echo saved`

func restartable(script string) protocol.JobSpec {
	return protocol.JobSpec{Script: script, Restartable: &protocol.Restart{Signal: "USR1"}}
}

func TestAProcessMovesWithItsCheckpointThoughAgentsDie(t *testing.T) {
	t.Parallel()
	a, b := running(t), running(t, noCgroups)
	spec := restartable(resumable + "; " + a.waitFor("go"))
	first := a.place(spec)
	a.counts(first)
	p := newPair(a, first, b, spec)
	p.begin()
	a.prints(first, "saved")
	a.end(syscall.SIGKILL)
	b.end(syscall.SIGKILL)
	a.write("go", "")
	a.start()
	p.sent()
	b.start()
	old := p.finish()
	b.counts(p.new)
	wantUnbrokenCount(t, old.stdout+b.stdout(p.new))
	if old.Outcome != protocol.Stopped || !strings.HasSuffix(old.stdout, "saved\n") {
		t.Errorf("the old attempt ended as %+v", old)
	}
}

func TestATaskMovesBetweenProcessAndContainer(t *testing.T) {
	t.Parallel()
	testenv.Root(t)
	b, inContainer := containerUnderTest.host(t)
	a, asProcess := running(t), restartable(resumable)
	inContainer.Script, inContainer.Restartable = asProcess.Script, asProcess.Restartable
	first := a.placeAs(wire.SpecReply{Spec: asProcess, Account: "nobody"})
	a.counts(first)
	there := newPair(a, first, b, inContainer)
	there.begin()
	there.sent()
	output := there.finish().stdout
	b.counts(there.new)

	t.Log("a move that is called off starts a new container with the checkpoint")
	back := newPair(b, there.new, a, asProcess)
	back.begin()
	back.sent()
	back.cancelMove()
	b.counts(there.new)

	back = newPair(b, there.new, a, asProcess)
	back.begin()
	back.sent()
	output += back.finish().stdout
	a.counts(back.new)
	output += a.stdout(back.new)
	wantUnbrokenCount(t, output)
	if strings.Count(output, "start") != 4 {
		t.Errorf("the task did not start four times: %q", output)
	}
	b.wantNothingLeft()
}

func TestAFailedMoveLeavesTheProcessWhereItWas(t *testing.T) {
	t.Parallel()
	a, b := running(t), running(t, func(m *machine) { m.config.CheckpointLimit = protocol.MiB })
	spec := restartable(resumable + "; head -c 9000000 /dev/zero >large")
	id := a.place(spec)
	a.counts(id)
	failed := func(p *pair, why string, starts int) {
		t.Helper()
		if failure := p.outcome(); !strings.Contains(failure, why) {
			t.Errorf("the failure is %q, want one with %q", failure, why)
		}
		a.counts(id)
		if strings.Count(a.stdout(id), "start") != starts {
			t.Errorf("the task did not start %d times: %q", starts, a.stdout(id))
		}
	}

	p := newPair(a, id, b, spec)
	a.with(func() { a.specs[id] = wire.SpecReply{Spec: spec, MoveKey: []byte("another")} })
	p.begin()
	failed(p, "does not have the key", 1)
	b.edit(p.new, func(a *wire.Assignment) { a.Move.Receive = false })
	wantEnd(t, b.finished(p.new), protocol.HostFault, 126, "has not come")
	p.cancelMove()

	p = newPair(a, id, b, spec)
	p.begin()
	failed(p, "over the limit of 1.0 MiB", 2)
	if got := b.finished(p.new); got.Outcome != protocol.HostFault || got.stdout != "" {
		t.Errorf("the new attempt ended as %+v", got)
	}
	wantUnbrokenCount(t, a.stdout(id))
}

func TestAMovedTaskKeepsItsTimeLimit(t *testing.T) {
	t.Parallel()
	a, b := running(t), running(t)
	spec := restartable(`trap 'sleep 2; exit' USR1; echo ready; sleep 600 & wait`)
	id := a.place(spec)
	a.prints(id, "ready")
	pid := a.pid(id)
	spec.TimeLimit = protocol.Duration(3 * time.Second)
	p := newPair(a, id, b, spec)
	p.begin()
	p.sent()
	if alive(pid) {
		t.Error("the task lives on after its checkpoint was sent")
	}
	p.finish()
	if got := b.finished(p.new); got.Outcome != protocol.TimedOut || got.Runtime >= spec.TimeLimit {
		t.Errorf("got %+v, want the time on the first host to count", got)
	}
}

func TestATaskThatHasEndedIsNotMoved(t *testing.T) {
	t.Parallel()
	a, b := running(t), running(t)
	spec := restartable("echo start; " + a.waitFor("go") + "exit 5")
	id := a.place(spec)
	pid := a.pid(id)
	p := newPair(a, id, b, spec)

	// The monitor is held, so that it hears of the end and of the move together.
	monitor := parent(pid)
	a.check(syscall.Kill(monitor, syscall.SIGSTOP))
	// Its other threads run on until the first has taken the signal.
	testenv.Eventually(t, "the monitor has stopped", func() bool { return stat(monitor)[0] == "T" })
	a.write("go", "")
	testenv.Eventually(t, "the task ends", func() bool { return !alive(pid) })
	fetches := get(a.leader, func() int { return a.fetches })
	p.begin()
	a.until("the agent has the key", func() bool { return a.fetches > fetches })
	a.awaitHeartbeats(2)
	a.check(syscall.Kill(monitor, syscall.SIGCONT))
	got := a.finished(id)
	wantEnd(t, got, protocol.Exited, 5, "")
	if got.stdout != "start\n" {
		t.Errorf("it printed %q", got.stdout)
	}
	b.stop(p.new)
	if got := b.finished(p.new); got.stdout != "" {
		t.Errorf("it ran again: %+v", got)
	}
}

func TestOnlyARestartableTaskIsMoved(t *testing.T) {
	t.Parallel()
	a, b := running(t), running(t)
	id := a.place(shell("sleep 600"))
	pid := a.pid(id)
	p := newPair(a, id, b, restartable("true"))
	p.begin()
	if !strings.Contains(p.outcome(), "not restartable") || !alive(pid) {
		t.Errorf("the failure is %q; alive: %v", p.outcome(), alive(pid))
	}
}

func TestARestartableProcessStartsAndEndsLikeAnother(t *testing.T) {
	t.Parallel()
	m := running(t)
	spec := restartable("")
	spec.Command = []string{"no-such-program"}
	wantEnd(t, m.finished(m.place(spec)), protocol.NotStarted, 127, "no such program")
	got := m.finished(m.place(restartable(`sleep 600 & ls -A . "$HEPOR_CHECKPOINT" | grep -vc -e : -e '^$'; kill -9 $$`)))
	wantEnd(t, got, protocol.Exited, 137, "SIGKILL")
	if got.stdout != "0\n" {
		t.Errorf("its folders are not empty: %+v", got)
	}
	if left := must(os.ReadDir(m.config.ScratchDir)); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
}
