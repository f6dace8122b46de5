package agent_test

import (
	"net/netip"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

func probed(check protocol.HealthCheck) *protocol.ServiceSpec {
	check.Interval, check.Timeout = protocol.Duration(100*time.Millisecond), protocol.Duration(time.Minute)
	return &protocol.ServiceSpec{Health: check}
}

// verdict waits until a replica has this health and failure, and returns its address.
func (l *leader) verdict(id protocol.AttemptID, health protocol.ReplicaHealth, failure string) netip.AddrPort {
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
	address := m.verdict(id, "", "its command ended with exit status 1")
	mark := spec.Workdir + "/" + m.firstLine(id)
	m.check(os.WriteFile(mark, nil, 0o600))
	m.verdict(id, protocol.Healthy, "")
	m.until("its CPU is its load", func() bool {
		return len(m.stats) > 0 && len(m.stats[len(m.stats)-1].Attempts) == 1 &&
			m.stats[len(m.stats)-1].Attempts[0].Load != nil
	})

	m.end(syscall.SIGKILL)
	m.start()
	m.check(os.Remove(mark))
	if after := m.verdict(id, protocol.Unhealthy, "its command ended with exit status 1"); after != address {
		t.Errorf("its address was %v and is %v", address, after)
	}
	m.stop(id)
	wantEnd(t, m.finished(id), protocol.Stopped, 143, "")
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
			wantServed(t, m.verdict(m.place(spec), protocol.Healthy, "").Port())
		})
	}
}
