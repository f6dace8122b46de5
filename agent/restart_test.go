package agent_test

import (
	"net"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

func TestATaskOutlivesItsAgentAndKeepsItsPID(t *testing.T) {
	bothWays(t, func(t *testing.T, m *machine) {
		id := m.place(shell("echo $$; echo ran >>" + m.path("runs") + "; " + m.waitFor("go") + "echo $$; exit 5"))
		line, pid := m.firstLine(id), m.pid(id)
		for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
			before := get(m.leader, func() protocol.Energy { return m.attempt(id).Energy })
			if code := m.end(signal); signal == syscall.SIGTERM && code != 0 {
				t.Errorf("the agent exited with %d", code)
			}
			m.start()
			after := get(m.leader, func() wire.AttemptReport { return m.attempt(id) })
			if !alive(pid) || after.PID != pid || after.Energy.Total <= before.Total {
				t.Fatalf("after %v the attempt is %+v; it had the PID %d and %+v", signal, after, pid, before)
			}
		}
		m.write("go", "")
		got := m.finished(id)
		wantEnd(t, got, protocol.Exited, 5, "")
		if line != strconv.Itoa(pid) || got.stdout != line+"\n"+line+"\n" || m.read("runs") != "ran\n" {
			t.Errorf("the task %d printed %q and noted %q", pid, got.stdout, m.read("runs"))
		}
	})
}

func TestATaskThatEndsWithoutAnAgentKeepsItsResult(t *testing.T) {
	t.Parallel()
	m := running(t)
	id := m.place(shell(m.waitFor("go") + "echo late; exit 4"))
	shim := parent(m.pid(id))
	m.end(syscall.SIGKILL)
	m.write("go", "")
	testenv.Eventually(t, "the shim ends", func() bool { return !alive(shim) })
	for range 2 { // The result is kept until it is acknowledged.
		m.start()
		got := m.finished(id)
		wantEnd(t, got, protocol.Exited, 4, "")
		if got.stdout != "late\n" {
			t.Errorf("got %q", got.stdout)
		}
		m.end(syscall.SIGKILL)
	}
}

func TestKillingTheAgentAtAnyMomentRunsEachTaskOnce(t *testing.T) {
	t.Parallel()
	m := running(t)
	const rounds = 12
	for round := range rounds {
		m.place(shell("echo $HEPOR_JOB_ID >>" + m.path("runs")))
		// The pause only moves the kill through the phases of a start. Every outcome must be right.
		time.Sleep(time.Duration(round*round) * 250 * time.Microsecond)
		m.end(syscall.SIGKILL)
		m.start()
	}
	for id := range protocol.AttemptID(rounds) {
		wantEnd(t, m.finished(id+1), protocol.Exited, 0, "")
	}
	if runs := strings.Fields(m.read("runs")); len(runs) != rounds {
		t.Errorf("these jobs ran: %v", runs)
	}
}

func TestADeadShimIsNoticedAndItsTaskKilled(t *testing.T) {
	bothWays(t, func(t *testing.T, m *machine) {
		id := m.place(shell("setsid sleep 600 & echo $!; wait"))
		stray, pid := must(strconv.Atoi(m.firstLine(id))), m.pid(id)
		m.check(syscall.Kill(parent(pid), syscall.SIGKILL))
		wantEnd(t, m.finished(id), protocol.Lost, 0, "shim died")
		if alive(pid) || alive(stray) {
			t.Error("the task outlived its result")
		}
	})
}

func TestPowerOffLosesTasksAndLeavesNothing(t *testing.T) {
	bothWays(t, func(t *testing.T, m *machine) {
		id := m.place(shell(daemon + "sleep 600"))
		stray := must(strconv.Atoi(m.firstLine(id)))
		groups := string(must(os.ReadFile("/proc/" + strconv.Itoa(stray) + "/cgroup")))
		if m.config.NoCgroups == strings.Contains(groups, "/task-1-") {
			t.Errorf("the task is in %s", groups)
		}
		m.powerOff()
		if left := must(os.ReadDir(m.config.ScratchDir)); alive(stray) || len(left) > 0 {
			t.Errorf("the power-off left the process %d or %v", stray, left)
		}
		m.config.Emulated.Boot = "boot-2"
		m.start()
		wantEnd(t, m.finished(id), protocol.Lost, 137, "")
	})
}

func TestALeaseEndsATaskThatIsCutOff(t *testing.T) {
	t.Parallel()
	spec := protocol.JobSpec{Command: []string{"sleep", "600"}, Lease: protocol.Duration(3 * time.Second)}
	m := running(t)
	id := m.place(spec)
	pid, began := m.pid(id), time.Now()
	m.until("a lease's time has passed", func() bool { return time.Since(began) > spec.Lease.Std() })
	if !alive(pid) {
		t.Fatal("the task died while the leader answered")
	}
	m.end(syscall.SIGKILL)
	testenv.Eventually(t, "the shim alone ends the task", func() bool { return !alive(pid) })
	m.start()
	wantEnd(t, m.finished(id), protocol.Lost, 137, "lease")
}

func TestTheAgentReturnsAfterABusOutage(t *testing.T) {
	t.Parallel()
	m := running(t)
	id := m.place(shell(m.waitFor("go") + "echo meanwhile"))
	pid := m.pid(id)
	m.stopBus()
	m.write("go", "")
	testenv.Eventually(t, "the task ends and the agent misses the bus", func() bool {
		return !alive(pid) && strings.Contains(m.log(), "cannot reach the bus")
	})
	m.startBus()
	if got := m.finished(id); !got.Succeeded() || got.stdout != "meanwhile\n" {
		t.Errorf("got %+v", got)
	}
}

func TestAStateFolderThatCannotBeWrittenStartsNothing(t *testing.T) {
	t.Parallel()
	m := running(t)
	testenv.Eventually(t, "a folder takes the memory's place", func() bool {
		_ = os.Remove(m.path("state/memory.json"))
		return os.Mkdir(m.path("state/memory.json"), 0o700) == nil
	})
	wantEnd(t, m.finished(m.place(shell("touch "+m.path("ran")))), protocol.HostFault, 126, "record the start")
	m.until("the host is unready", func() bool { return len(m.report.Conditions.Unready) == 1 })
	if _, err := os.Stat(m.path("ran")); err == nil {
		t.Error("the task ran")
	}
	m.check(os.Remove(m.path("state/memory.json")))
	m.until("the host is ready again", func() bool { return len(m.report.Conditions.Unready) == 0 })
}

func TestAHostsShutdownIsNotTheTasksFailure(t *testing.T) {
	t.Parallel()
	m := running(t)
	id := m.place(protocol.JobSpec{Command: []string{"sleep", "600"}})
	m.check(syscall.Kill(parent(m.pid(id)), syscall.SIGTERM))
	wantEnd(t, m.finished(id), protocol.Lost, 143, "shuts down")
}

// link passes connections on to the bus. Once cut it swallows their bytes for ever, as a partition does.
type link struct {
	net.Listener
	// age counts cuts and repairs, so it is odd while the link is cut.
	age atomic.Int64
}

// behindLink has the host reach its bus only through a link.
func behindLink(m *machine) *link {
	l := &link{Listener: must(net.Listen("tcp", "127.0.0.1:0"))}
	m.t.Cleanup(func() { _ = l.Close() })
	bus := m.bus.Addr().String()
	m.with(func() { m.busPort = l.Addr().(*net.TCPAddr).Port })
	pass := func(to, from net.Conn, born int64) {
		defer from.Close()
		data := make([]byte, 4096)
		for n, err := from.Read(data); err == nil; n, err = from.Read(data) {
			if born%2 == 0 && l.age.Load() == born {
				_, _ = to.Write(data[:n])
			}
		}
	}
	go func() {
		for near, err := l.Accept(); err == nil; near, err = l.Accept() {
			if far, err := net.Dial("tcp", bus); err == nil {
				go pass(near, far, l.age.Load())
				go pass(far, near, l.age.Load())
			}
		}
	}()
	return l
}

func TestACutOffAgentNoticesAndComesBack(t *testing.T) {
	t.Parallel()
	var link *link
	m := running(t, func(m *machine) { link = behindLink(m) })
	id := m.place(shell(m.waitFor("go") + "echo once"))
	pid := m.pid(id)
	link.age.Add(1)
	testenv.Eventually(t, "the agent misses the bus", func() bool { return strings.Contains(m.log(), "lost the bus") })
	if !alive(pid) {
		t.Error("the task died")
	}
	m.write("go", "")
	link.age.Add(1)
	if got := m.finished(id); !got.Succeeded() || got.stdout != "once\n" {
		t.Errorf("got %+v", got)
	}
}
