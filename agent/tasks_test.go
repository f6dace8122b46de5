package agent_test

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/agent/core"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

func TestEveryWayToEnd(t *testing.T) {
	bothWays(t, func(t *testing.T, m *machine) {
		m.check(os.WriteFile(m.path("data"), nil, 0o644))
		m.write("bin/greet", "#!/bin/sh\necho greetings")
		for _, c := range []struct {
			spec                    protocol.JobSpec
			outcome                 protocol.Outcome
			code                    int
			message, stdout, stderr string
		}{
			{shell("echo hi; echo oops >&2; exit 3"), protocol.Exited, 3, "", "hi\n", "oops\n"},
			{shell("kill -USR1 $$"), protocol.Exited, 138, "SIGUSR1", "", ""},
			{shell("cat; ls -A; ls /proc/$$/fd; :"), protocol.Exited, 0, "", "0\n1\n2\n", ""},
			{protocol.JobSpec{Script: "echo $1", Command: []string{"a b"}}, protocol.Exited, 0, "", "a b\n", ""},
			{protocol.JobSpec{Script: "#! /bin/sh -e\nfalse\necho on"}, protocol.Exited, 1, "", "", ""},
			{protocol.JobSpec{Command: []string{"greet"}, Env: map[string]string{"PATH": m.path("bin")}},
				protocol.Exited, 0, "", "greetings\n", ""},
			{protocol.JobSpec{Command: []string{"bin/greet"}, Workdir: m.dir}, protocol.Exited, 0, "", "greetings\n", ""},
			{protocol.JobSpec{Command: []string{"no-such"}}, protocol.NotStarted, 127, `"no-such": no such program`, "", ""},
			{protocol.JobSpec{Script: "#!/no/such\n"}, protocol.NotStarted, 127, "/no/such", "", ""},
			{protocol.JobSpec{Command: []string{m.path("data")}}, protocol.NotStarted, 126, "permission denied", "", ""},
			{protocol.JobSpec{Command: []string{"true"}, Workdir: "/no/such"}, protocol.NotStarted, 126, "/no/such", "", ""},
			{protocol.JobSpec{Command: []string{"sleep", "600"}, TimeLimit: protocol.Duration(50 * time.Millisecond)},
				protocol.TimedOut, 143, "time limit of 50ms", "", ""},
		} {
			id := m.place(c.spec)
			got := m.finished(id)
			wantEnd(t, got, c.outcome, c.code, c.message)
			if got.stdout != c.stdout || got.stderr != c.stderr {
				t.Errorf("%q printed %q and %q, want %q and %q", c.spec.Command, got.stdout, got.stderr, c.stdout, c.stderr)
			}
			if got.energy.Total <= 0 || got.energy.Estimated != got.energy.Total {
				t.Errorf("%q has the energy %+v, want some, all estimated", c.spec.Command, got.energy)
			}
			m.drop(id)
		}
		testenv.Eventually(t, "no files are left", func() bool {
			return len(must(os.ReadDir(m.path("state/attempts"))))+len(must(os.ReadDir(m.path("scratch")))) == 0
		})
	})
}

func TestTasksOfAJobShareOneFetchAndKnowTheirPlace(t *testing.T) {
	t.Parallel()
	m := running(t)
	spec := shell(`echo $HEPOR_JOB_ID $HEPOR_TASK/$HEPOR_TASKS $HEPOR_HOST $COLOUR ${GORACE:-clean} ${HOME:+home}`)
	spec.Tasks, spec.Env = 4, map[string]string{"COLOUR": "red", "HEPOR_TASK": "mine"}
	first := m.place(spec)
	for task := range spec.Tasks {
		want := fmt.Sprintf("101 %d/4 host-1 red clean home\n", task)
		if got := m.finished(first + protocol.AttemptID(task)).stdout; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if fetches := get(m.leader, func() int { return m.fetches }); fetches != 1 {
		t.Errorf("the job was fetched %d times", fetches)
	}
}

func TestStopSendsTermAndThenKill(t *testing.T) {
	t.Parallel()
	const body = "echo up; while :; do sleep 0.05; done"
	patient := running(t)
	id := patient.place(shell("trap 'echo bye; exit 7' TERM; " + body))
	patient.firstLine(id)
	patient.stop(id)
	got := patient.finished(id)
	wantEnd(t, got, protocol.Stopped, 7, "")
	if got.stdout != "up\nbye\n" {
		t.Errorf("got %q", got.stdout)
	}

	hasty := running(t, func(m *machine) { m.config.StopGrace = protocol.Duration(50 * time.Millisecond) })
	id = hasty.place(shell("trap '' TERM; " + body))
	hasty.firstLine(id)
	hasty.stop(id)
	wantEnd(t, hasty.finished(id), protocol.Stopped, 137, "")
}

// daemon leaves a grandchild in a session of its own, with nothing in its environment, and prints its process ID.
const daemon = `(env -i setsid sh -c 'trap "" TERM; echo $$ >pid; exec sleep 600' &)
	until [ -s pid ]; do sleep 0.01; done; cat pid; `

func TestNoChildIsLeftBehind(t *testing.T) {
	bothWays(t, func(t *testing.T, m *machine) {
		got := m.finished(m.place(shell(daemon)))
		wantEnd(t, got, protocol.Exited, 0, "")
		if alive(must(strconv.Atoi(strings.TrimSpace(got.stdout)))) {
			t.Error("the daemon outlived the result")
		}

		id := m.place(shell(daemon + "sleep 600"))
		pid := must(strconv.Atoi(m.firstLine(id)))
		m.drop(id)
		testenv.Eventually(t, "an attempt that is no longer listed dies", func() bool { return !alive(pid) })
	})
}

func TestMemoryLimit(t *testing.T) {
	t.Parallel()
	m := confined(t)
	spec := protocol.JobSpec{Command: []string{"dd", "if=/dev/zero", "of=/dev/null", "bs=64M", "count=1"}}
	spec.Memory = 16 * protocol.MiB
	wantEnd(t, m.finished(m.place(spec)), protocol.OutOfMemory, 137, "16 MiB")
	spec.Memory = 128 * protocol.MiB
	got := m.finished(m.place(spec))
	wantEnd(t, got, protocol.Exited, 0, "")
	if got.PeakMemory < 64*protocol.MiB || got.PeakMemory > spec.Memory {
		t.Errorf("the peak is %v", got.PeakMemory)
	}
}

func TestCPUQuota(t *testing.T) {
	t.Parallel()
	m := confined(t)
	spec := shell("while :; do :; done")
	spec.Cores, spec.TimeLimit = protocol.Core/20, protocol.Duration(time.Second)
	got := m.finished(m.place(spec))
	if got.CPUTime <= 0 || got.CPUTime > got.Runtime/8 {
		t.Errorf("a twentieth of a core gave %v in %v", got.CPUTime, got.Runtime)
	}
}

func TestUseShowsInStatsAndEnergy(t *testing.T) {
	bothWays(t, func(t *testing.T, m *machine) {
		idle := m.place(protocol.JobSpec{Command: []string{"sleep", "600"}})
		busy := m.place(shell("while :; do :; done"))
		var first, last protocol.Stats
		m.until("the busy task has used CPU time and memory", func() bool {
			if len(m.stats) == 0 || len(m.stats[len(m.stats)-1].Attempts) != 2 {
				return false
			}
			last = m.stats[len(m.stats)-1]
			if first.Attempts == nil {
				first = last
			}
			used := last.Attempts[1].CPUTime - first.Attempts[1].CPUTime
			return used.Std() > 200*time.Millisecond && last.Attempts[1].Memory > 0 && last.Load > 0 && last.Watts > 50
		})
		gain := func(i int) protocol.Millijoules { return last.Attempts[i].Energy.Since(first.Attempts[i].Energy).Total }
		if gain(0) <= 0 || gain(1) <= gain(0) || last.WattsSource != protocol.FromModel {
			t.Errorf("the idle task paid %d mJ and the busy one %d mJ, by %s", gain(0), gain(1), last.WattsSource)
		}
		testenv.Eventually(t, "the load file shows load", func() bool { return m.read("load") > "0.0000" })
		m.stop(busy)
		m.stop(idle)
		if got := m.finished(busy); got.CPUTime.Std() < 200*time.Millisecond || got.PeakMemory == 0 {
			t.Errorf("got %+v", got.Result)
		}
	})
}

func TestAHostWithoutCgroupsSaysWhy(t *testing.T) {
	t.Parallel()
	m := running(t, noCgroups)
	if limits := get(m.leader, func() string { return m.report.Facts.Limits }); limits != "none: no_cgroups is set" {
		t.Errorf("got %q", limits)
	}
}

func TestOutputIsCapped(t *testing.T) {
	m := running(t)
	got := m.finished(m.place(shell("head -c 70000000 /dev/zero; echo done >&2")))
	wantEnd(t, got, protocol.Exited, 0, "")
	if got.stdout != strings.Repeat("\x00", int(protocol.MaxOutput)) {
		t.Errorf("got %d bytes that end in %q", len(got.stdout), got.stdout[max(len(got.stdout)-80, 0):])
	}
	if got.stderr != "done\n" {
		t.Errorf("the other stream has %q", got.stderr)
	}
}

func TestTheResultWaitsForItsOutput(t *testing.T) {
	t.Parallel()
	m := running(t)
	id := m.place(shell("echo one; " + m.waitFor("go") + "echo two"))
	m.firstLine(id)
	pid := m.pid(id)
	m.with(func() { m.outputError = protocol.Unavailable.Errorf("no majority") })
	m.write("go", "")
	testenv.Eventually(t, "the task ends", func() bool { return !alive(pid) })
	m.awaitHeartbeats(3)
	m.with(func() {
		if m.attempt(id).Result != nil {
			t.Error("the result came before the output")
		}
		m.outputError = nil
		clear(m.output) // The next leader holds less than the last one said.
	})
	if got := m.finished(id).stdout; got != "one\ntwo\n" {
		t.Errorf("got %q", got)
	}

	m.with(func() { m.outputError = protocol.Forbidden.Errorf("not yours") })
	wantEnd(t, m.finished(m.place(shell("echo unwanted"))), protocol.Exited, 0, "")
}

func TestAFailedStartIsTheHostsFault(t *testing.T) {
	t.Parallel()
	m := running(t)
	m.inject(core.Faults{StartFailure: "the disk is full"})
	wantEnd(t, m.finished(m.place(shell("true"))), protocol.HostFault, 126, "the disk is full")
	m.inject(core.Faults{})
	m.check(os.Remove(m.config.ScratchDir))
	wantEnd(t, m.finished(m.place(shell("true"))), protocol.HostFault, 126, "make the task's folder")
}

func TestTasksRunAsTheirOwner(t *testing.T) {
	t.Parallel()
	testenv.Root(t)
	m := running(t, fakeSystem)
	as := func(account string, spec protocol.JobSpec) finished {
		return m.finished(m.placeAs(wire.SpecReply{Account: account, Spec: spec}))
	}
	got := as("nobody", protocol.JobSpec{Script: `echo $(id -un) $USER $(id -G); touch file && echo ok >/dev/stderr`})
	if got.stdout != "nobody nobody 65534\n" || got.stderr != "ok\n" {
		t.Errorf("got %+v", got)
	}

	other := m.placeAs(wire.SpecReply{Account: "daemon", Spec: protocol.JobSpec{Script: "echo $0; exec sleep 600"}})
	for _, private := range []string{
		m.path("state/identity.json"), m.firstLine(other), fmt.Sprintf("/proc/%d/environ", m.pid(other)),
	} {
		if got := as("nobody", shell("cat "+private)); !strings.Contains(got.stderr, "Permission denied") {
			t.Errorf("reading %s gave %+v", private, got)
		}
	}

	m.write("closed/program", "#!/bin/sh\n")
	m.check(os.Chmod(m.path("closed"), 0o700))
	wantEnd(t, as("nobody", protocol.JobSpec{Command: []string{"true"}, Workdir: m.path("closed")}),
		protocol.NotStarted, 126, "permission denied")
	wantEnd(t, as("nobody", protocol.JobSpec{Command: []string{m.path("closed/program")}}),
		protocol.NotStarted, 126, "permission denied")
	wantEnd(t, as("no-such-account", shell("true")), protocol.NotStarted, 126, "no such account")
	wantEnd(t, as("65534", shell("true")), protocol.NotStarted, 126, "no such account")
	wantEnd(t, as("", shell("true")), protocol.NotStarted, 126, "no Unix account")
	wantEnd(t, as("root", shell("true")), protocol.NotStarted, 126, "may not run tasks as root")
	granted := wire.SpecReply{Account: "root", Root: true, Spec: shell("id -u")}
	if got := m.finished(m.placeAs(granted)); got.stdout != "0\n" {
		t.Errorf("got %+v", got)
	}
}
