package integration

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
)

// BenchmarkFailover measures from the leader's SIGKILL to the answer to a submit that was made after its death.
func BenchmarkFailover(b *testing.B) {
	const kills = 11
	c := startDev(b, wakeful, "--controllers", "3", "--fleet", fleetOf(b, "name: a"))
	var gaps []time.Duration
	for b.Loop() {
		for range kills {
			leader := c.awaitFullStrength()
			began := time.Now()
			for pid := c.signal(leader, syscall.SIGKILL); alive(pid); {
				time.Sleep(time.Millisecond)
			}
			_, err := c.api.Submit(b.Context(), protocol.JobSpec{Command: []string{"/bin/true"}})
			must(b, err)
			gaps = append(gaps, time.Since(began))
		}
	}
	slices.Sort(gaps)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(gaps[len(gaps)/2].Seconds(), "median-s")
	b.ReportMetric(gaps[len(gaps)-1].Seconds(), "worst-s")
}

// awaitFullStrength returns the leader once three replicas agree.
func (c *cluster) awaitFullStrength() string {
	c.Helper()
	var members []protocol.Member
	leads := func(m protocol.Member) bool { return m.Leader }
	testenv.Eventually(c, "three controllers agree", func() bool {
		members, _ = c.api.Members(c.Context()) // No members do not agree.
		agreed, err := agreement(members)
		must(c, err)
		return agreed && slices.ContainsFunc(members, leads)
	})
	return members[slices.IndexFunc(members, leads)].Name
}

// The job allows duplicates and a spare host is up, so only the leader's restraint keeps a second copy from starting.
func TestAnOutageOfTheBusMovesNothingAndEveryAgentReturns(t *testing.T) {
	t.Parallel()
	const silentAfter = 8 * time.Second
	c := startDev(t, wakeful, "--fleet", fleetOf(t, "name: a, count: 3"))
	job := &heldJob{cluster: c, folder: t.TempDir()}
	id, err := c.api.Submit(t.Context(),
		protocol.JobSpec{Command: []string{"/bin/sh", "-c", heldScript, job.folder}, Duplicates: true})
	must(t, err)
	job.id, job.pid = id.String(), readPID(t, job.folder, "starts")
	before, err := c.api.Hosts(t.Context())
	must(t, err)
	c.change(func(s *protocol.Settings) { s.SilentAfter = protocol.Duration(silentAfter) })

	c.signal("controller-1", syscall.SIGSTOP)
	time.Sleep(silentAfter + 2*time.Second) // This is the fault's length. A longer one does no harm.
	c.signal("controller-1", syscall.SIGCONT)

	c.change(func(s *protocol.Settings) { s.SilentAfter = protocol.Duration(time.Minute) })
	for _, host := range before {
		probe, err := c.api.Submit(t.Context(),
			protocol.JobSpec{Command: []string{"/bin/true"}, Hosts: []protocol.HostName{host.Name}})
		must(t, err)
		c.hepor("wait", probe.String())
		c.awaitHost(host.Name, "is in the same boot", func(h protocol.Host) bool { return h.Boot == host.Boot })
	}
	job.finish(1)
}
