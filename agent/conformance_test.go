package agent_test

import (
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/internal/testenv/guest"
	"github.com/heporcloud/hepor/protocol"
)

// platformUnderTest is how to run a line of shell on a platform.
type platformUnderTest struct {
	name protocol.Platform
	// prepare returns a job that lacks only its command, and an edit of the host or nil.
	prepare func(testing.TB) (protocol.JobSpec, func(*machine))
	// console is set where both streams are one, and the guest's own kernel deals with a want of memory.
	console bool
}

var platformsUnderTest = []platformUnderTest{
	{name: protocol.Process, prepare: func(testing.TB) (protocol.JobSpec, func(*machine)) {
		return protocol.JobSpec{Memory: 64 * protocol.MiB}, nil
	}},
	containerUnderTest,
	restartableUnderTest,
	vmUnderTest,
	vmContainerUnderTest,
}

var vmUnderTest = platformUnderTest{
	name: protocol.VM, console: true,
	prepare: func(t testing.TB) (protocol.JobSpec, func(*machine)) {
		return protocol.JobSpec{Guest: guest.Linux(t), Memory: 128 * protocol.MiB}, nil
	},
}

var vmContainerUnderTest = platformUnderTest{
	name: protocol.VMContainer,
	prepare: func(t testing.TB) (protocol.JobSpec, func(*machine)) {
		dir, spec := guest.ContainerHost(t), protocol.JobSpec{Image: guest.Image(t), Memory: 64 * protocol.MiB}
		return spec, func(m *machine) { m.config.GuestDir = dir }
	},
}

// host returns a running host that offers the platform and has cgroups, and a job for it.
func (p platformUnderTest) host(t testing.TB) (*machine, protocol.JobSpec) {
	spec, edit := p.prepare(t)
	spec.Platforms = []protocol.Platform{p.name}
	m := running(t, func(m *machine) {
		m.config.Platforms = spec.Platforms
		if edit != nil {
			edit(m)
		}
	})
	facts := get(m.leader, func() protocol.HostFacts { return m.report.Facts })
	if strings.HasPrefix(facts.Limits, "none") {
		testenv.Missing(t, "cgroups (%s)", facts.Limits)
	}
	m.until("the host offers the platform", func() bool { return m.report.Facts.Platforms.Has(p.name) })
	return m, spec
}

func withScript(spec protocol.JobSpec, script string) protocol.JobSpec {
	spec.Script = script
	return spec
}

func (l *leader) stdout(id protocol.AttemptID) string {
	return get(l, func() string { return string(l.output[spoolKey{id, protocol.Stdout}]) })
}

// prints waits for text on a running attempt's standard output.
func (l *leader) prints(id protocol.AttemptID, text string) {
	l.t.Helper()
	testenv.Eventually(l.t, "the attempt prints "+text, func() bool {
		result := get(l, func() *protocol.Result { return l.attempt(id).Result })
		found := strings.Contains(l.stdout(id), text)
		if result != nil && !found {
			l.t.Fatalf("the attempt ended as %+v without printing %q: %q", *result, text, l.stdout(id))
		}
		return found
	})
}

// Each case is one task that shows as much as it can, since a guest takes seconds to boot.
func TestEveryPlatformConforms(t *testing.T) {
	for _, p := range platformsUnderTest {
		for name, test := range map[string]func(*testing.T, platformUnderTest){
			"output, exit code and memory limit": conformsToTheEnd,
			"usage, CPU limit, reattach, stop":   conformsWhileRunning,
		} {
			t.Run(string(p.name)+"/"+name, func(t *testing.T) { t.Parallel(); test(t, p) })
		}
	}
}

func conformsToTheEnd(t *testing.T, p platformUnderTest) {
	m, spec := p.host(t)
	spec.Env, spec.Command = map[string]string{"WORD": "it's, $a b"}, []string{"an argument"}
	spec.Env["TOO_MUCH"] = strconv.Itoa(int(spec.Memory + 16*protocol.MiB))
	id := m.place(withScript(spec, `echo "$WORD|$1|$HEPOR_TASK/$HEPOR_TASKS"; echo complaint >&2
		dd if=/dev/zero of=/dev/null bs=4M count=1 2>/dev/null && echo a little fits
		dd if=/dev/zero of=/dev/null bs=$TOO_MUCH count=1 2>/dev/null || echo a lot does not
		seq 3000; exit 7`))
	got := m.finished(id)
	if got.Outcome == protocol.OutOfMemory && !p.console {
		got.Outcome = protocol.Exited // A task that fails after one of its processes was killed for memory counts so.
	} else if !p.console {
		t.Errorf("the outcome is %s, though a process passed the memory limit", got.Outcome)
	}
	wantEnd(t, got, protocol.Exited, 7, "")
	stdout := strings.ReplaceAll(got.stdout, "\r", "")
	for _, want := range []string{"it's, $a b|an argument|0/1\n", "a little fits\n", "a lot does not\n", "2999\n3000\n"} {
		if !strings.Contains(stdout, want) {
			t.Errorf("the output lacks %q: %.300q", want, stdout)
		}
	}
	if strings.Contains(stdout, "complaint") != p.console || strings.Contains(got.stderr, "complaint") == p.console {
		t.Errorf("the streams are mixed up: %.300q and %q", stdout, got.stderr)
	}
	if got.Runtime <= 0 || got.energy.Total <= 0 {
		t.Errorf("the task ran for %v and drew %v", got.Runtime, got.energy)
	}
}

func conformsWhileRunning(t *testing.T, p platformUnderTest) {
	m, spec := p.host(t)
	spec.Cores = protocol.Core / 2
	id := m.place(withScript(spec, `trap 'echo farewell; exit 3' TERM; echo busy; while :; do :; done`))
	m.prints(id, "busy")
	pid := m.pid(id)

	m.end(syscall.SIGKILL)
	m.start()
	used := func() (protocol.AttemptStats, time.Time) {
		var stats protocol.Stats
		at := -1
		testenv.Eventually(t, "a heartbeat has the attempt", func() bool {
			stats = m.awaitHeartbeats(2)
			at = slices.IndexFunc(stats.Attempts, func(a protocol.AttemptStats) bool { return a.ID == id })
			return at >= 0
		})
		return stats.Attempts[at], time.Now()
	}
	from := time.Now()
	first, until := used()
	last := first
	testenv.Eventually(t, "the task uses CPU time", func() bool {
		last, until = used()
		return (last.CPUTime - first.CPUTime).Std() > time.Second
	})
	if cores := (last.CPUTime - first.CPUTime).Std().Seconds() / until.Sub(from).Seconds(); cores > 0.65 {
		t.Errorf("the task used %.2f cores of the 0.5 that it has", cores)
	}
	if last.Memory <= 0 || last.Energy.Total <= first.Energy.Total {
		t.Errorf("its use went from %+v to %+v", first, last)
	}
	if now := m.pid(id); now != pid {
		t.Errorf("the new agent reports process %d, not %d", now, pid)
	}

	m.stop(id)
	got := m.finished(id)
	graceful := got.Outcome == protocol.Stopped && strings.Contains(got.stdout, "farewell")
	if !graceful || strings.Count(got.stdout, "busy") != 1 {
		t.Errorf("got %+v and %q, want one start and a graceful stop", got.Result, got.stdout)
	}
	if alive(pid) || got.CPUTime < last.CPUTime {
		t.Errorf("alive: %v, after %v of CPU time", alive(pid), got.CPUTime)
	}
}
