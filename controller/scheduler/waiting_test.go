package scheduler

import (
	"testing"
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

func TestEachReasonToWaitHasItsCode(t *testing.T) {
	whole, ready := protocol.JobSpec{Cores: 4 * protocol.Core}, Offer{Availability: Ready}
	for _, test := range []struct {
		code  protocol.WaitCode
		host  protocol.HostName
		offer Offer
		// The last job is the one that is asked about.
		jobs   []protocol.JobSpec
		change func(*protocol.Settings)
	}{
		{code: "", offer: ready, jobs: []protocol.JobSpec{{}}},
		{code: protocol.WaitHeld, offer: ready, jobs: []protocol.JobSpec{{Queueing: protocol.Queueing{Hold: true}}}},
		{code: protocol.WaitHostUnavailable, offer: Offer{Ineligible: "it is down"}, jobs: []protocol.JobSpec{{}}},
		{code: protocol.WaitHostStarting, host: "a", offer: Offer{Availability: Asleep}, jobs: []protocol.JobSpec{{}}},
		{code: protocol.WaitReserved, host: "a", offer: ready, jobs: []protocol.JobSpec{whole, whole}},
		{code: protocol.WaitResources, offer: ready, jobs: []protocol.JobSpec{whole, whole, whole}},
		{
			code: protocol.WaitMaintenance, offer: Offer{Availability: Ready, Closes: state.Time(time.Minute)},
			jobs: []protocol.JobSpec{{TimeLimit: protocol.Duration(time.Hour)}},
		},
		{
			code: protocol.WaitQuota, offer: ready, jobs: []protocol.JobSpec{{}, {}},
			change: func(s *protocol.Settings) { s.Quotas = []protocol.Quota{{User: "ada", Tasks: 1}} },
		},
		{
			code: protocol.WaitBudget, offer: ready, jobs: []protocol.JobSpec{{}},
			change: func(s *protocol.Settings) { s.Budgets = []protocol.Budget{{Watts: 101}} },
		},
	} {
		x := newTestCluster(t)
		config, facts := testHost()
		x.addHost("a", config, facts, test.offer)
		if test.change != nil {
			x.set(test.change)
		}
		var last *state.Job
		for _, spec := range test.jobs {
			last = x.submit("ada", spec)
		}
		x.run(time.Second)
		got := x.s.Waiting(last, x.now)
		if got.WaitingCode != test.code || got.WaitingHost != test.host || (got.Waiting == "") != (test.code == "") {
			t.Errorf("want %q on %q, got %+v", test.code, test.host, got)
		}
	}
}
