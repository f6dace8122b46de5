package agent_test

import (
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

func probed(check protocol.HealthCheck) *protocol.ServiceSpec {
	check.Interval, check.Timeout = protocol.Duration(100*time.Millisecond), protocol.Duration(time.Minute)
	return &protocol.ServiceSpec{Health: check}
}

// awaitHealth waits until a replica has this health and failure, and returns its address.
func (l *leader) awaitHealth(id protocol.AttemptID, health protocol.ReplicaHealth, failure string) netip.AddrPort {
	l.t.Helper()
	l.until("the replica is "+string(health)+" "+failure, func() bool {
		replica := l.attempt(id).Replica
		return replica.Health == health && replica.Failure == failure
	})
	return netip.MustParseAddrPort(get(l, func() string { return l.attempt(id).Replica.Address }))
}

func TestAReplicaIsStillProbedAfterTheAgentRestarts(t *testing.T) {
	t.Parallel()
	m := running(t)
	spec := shell(`echo $PORT; exec sleep 600`)
	spec.Workdir = t.TempDir()
	spec.Service = probed(protocol.HealthCheck{Kind: protocol.HealthCommand, Command: shell("test -e $PORT").Command})
	id := m.place(spec)
	address := m.awaitHealth(id, "", "its command ended with exit status 1")
	mark := spec.Workdir + "/" + m.firstLine(id)
	m.check(os.WriteFile(mark, nil, 0o600))
	m.awaitHealth(id, protocol.Healthy, "")
	m.until("its CPU is its load", func() bool {
		return len(m.stats) > 0 && len(m.stats[len(m.stats)-1].Attempts) == 1 &&
			m.stats[len(m.stats)-1].Attempts[0].Load != nil
	})

	m.end(syscall.SIGKILL)
	m.start()
	m.check(os.Remove(mark))
	if after := m.awaitHealth(id, protocol.Unhealthy, "its command ended with exit status 1"); after != address {
		t.Errorf("its address was %v and is %v", address, after)
	}
	m.stop(id)
	wantEnd(t, m.finished(id), protocol.Stopped, 143, "")
}

func TestAHealthCommandHasItsReplicasAccountAndLimitsAndLeavesNothing(t *testing.T) {
	t.Parallel()
	testenv.Root(t)
	m, spec := confined(t), shell(`exec sleep 600`)
	spec.Workdir = m.path("open")
	m.check(os.Mkdir(spec.Workdir, 0o777))
	m.check(os.Chmod(spec.Workdir, 0o777))
	spec.Service = probed(protocol.HealthCheck{Kind: protocol.HealthCommand, Command: shell(`test -e id && exit
		setsid sh -c 'echo $$ >daemon; exec sleep 600' &
		until test -s daemon; do sleep 0.01; done
		cat /proc/self/cgroup >cgroup; id >id`).Command})
	id := m.placeAs(wire.SpecReply{Spec: spec, Account: "nobody"})
	m.awaitHealth(id, protocol.Healthy, "")
	if got, want := m.read("open/id"), string(must(exec.Command("id", "nobody").Output())); got != want {
		t.Errorf("it ran as %s", got)
	}
	if groups := m.read("open/cgroup"); !strings.Contains(groups, fmt.Sprintf("/task-%d-", id)) {
		t.Errorf("it ran in %s", groups)
	}
	daemon := must(strconv.Atoi(strings.TrimSpace(m.read("open/daemon"))))
	testenv.Eventually(t, "its daemon is killed", func() bool { return !alive(daemon) })
	m.stop(id)
	wantEnd(t, m.finished(id), protocol.Stopped, 143, "")

	spec.Service.Health.Command = []string{"touch", "as-root"}
	got := m.finished(m.placeAs(wire.SpecReply{Spec: spec, Account: "root"}))
	wantEnd(t, got, protocol.NotStarted, 126, "may not run tasks as root")
	if _, err := os.Stat(m.path("open/as-root")); err == nil {
		t.Error("the command of a refused job has run")
	}
}

func TestAReplicaInAContainerOrVMIsReachedOnItsOwnPort(t *testing.T) {
	for _, platform := range []platformUnderTest{containerUnderTest, vmUnderTest} {
		t.Run(string(platform.name), func(t *testing.T) {
			t.Parallel()
			m, spec := platform.host(t)
			spec.Script = `cd /tmp; echo hello >index.html; exec httpd -f -p $PORT`
			spec.Service = probed(protocol.HealthCheck{Kind: protocol.HealthHTTP, Path: "/"})
			spec.Service.Port, spec.Service.Health.Timeout = 8000, protocol.Duration(2*time.Second)
			spec.Service.Health.Failures = 100
			wantServed(t, m.awaitHealth(m.place(spec), protocol.Healthy, "").Port())
		})
	}
}
