package services_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/controller/orchestrator/services"
	"github.com/heporcloud/hepor/controller/orchestrator/workqueue"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

const startWithin = 10 * time.Second

// rig reconciles one service, whose only replica has been placed on the host a at the time zero. It is its own View.
type rig struct {
	t         *testing.T
	state     *state.State
	queue     workqueue.Queue
	manager   *services.Manager
	viewSince state.Time
}

func (r *rig) ViewFresh() bool       { return true }
func (r *rig) ViewSince() state.Time { return r.viewSince }

func newRig(t *testing.T) *rig {
	r := &rig{t: t, state: state.New()}
	r.manager = services.New(r.state, &r.queue, nil, r, nil)
	facts := protocol.HostFacts{Arch: protocol.AMD64, Capacity: protocol.Resources{CPU: 4 * protocol.Core}}
	facts.Capacity.Memory = 16 * protocol.GiB
	spec := protocol.JobSpec{Command: []string{"serve"}, Service: &protocol.ServiceSpec{Min: 1, Max: 2}}
	spec.Service.Health.StartWithin = protocol.Duration(startWithin)
	r.commit(&state.Configure{Host: "a"}, &state.Describe{Host: "a", Facts: facts},
		&state.Boot{Host: "a", Boot: "first", Serial: wire.Serial{Life: 1}})
	r.manager.Add(r.queue.Add(r.state.Host("a")), nil, nil)
	r.commit(&state.Submit{ID: 1, Submission: state.Submission{Owner: "ada", Spec: spec.WithDefaults(protocol.AMD64)}},
		&state.Place{Job: 1, First: 1, Platform: protocol.Process, Shares: []state.Share{{Host: "a", Tasks: 1}}})
	return r
}

func (r *rig) commit(commands ...state.Command) {
	r.t.Helper()
	for _, command := range commands {
		at := state.At(r.queue.Now(), time.Unix(1e9, 0))
		result := r.state.Apply(state.Batch{At: at, Entries: []state.Entry{{Command: command}}})
		if err := result.Outcomes[0].Err; err != nil {
			r.t.Fatalf("%+v was refused: %v", command, err)
		}
		for _, job := range result.Jobs {
			r.manager.JobChanged(job)
		}
		for _, host := range result.Hosts {
			r.manager.HostChanged(host)
		}
	}
}

func (r *rig) report(attempt protocol.AttemptID, health protocol.ReplicaHealth) {
	r.t.Helper()
	replica := protocol.ReplicaReport{Address: "a:80", Health: health}
	r.commit(&state.Progress{
		Host: "a", Boot: "first", Attempts: []wire.AttemptReport{{ID: attempt, Started: true, Replica: replica}},
	})
}

// expect reconciles at a time, and commits what is proposed. That must be one command with this text, or none for "".
func (r *rig) expect(at time.Duration, text string) {
	r.t.Helper()
	r.queue.Begin(state.Time(at), time.Unix(1e9, 0))
	r.manager.Reconcile()
	commands := r.queue.Take()
	got := ""
	for _, command := range commands {
		got += fmt.Sprintf("%T%+v", command, command)
	}
	if len(commands) != min(len(text), 1) || !strings.Contains(got, text) {
		r.t.Fatalf("at %v it proposes %q, want %q", at, got, text)
	}
	r.commit(commands...)
}

func TestAReplicaMustBecomeHealthyInTimeAndANewLeaderWaitsAfresh(t *testing.T) {
	for _, elected := range []time.Duration{0, startWithin / 2} {
		r := newRig(t)
		r.viewSince = state.Time(elected)
		r.expect(elected+startWithin-1, "")
		r.expect(elected+startWithin, "was not healthy within")
	}
}

func TestAReplicaOnADrainedHostIsReplacedOnceAndServesMeanwhile(t *testing.T) {
	r := newRig(t)
	r.report(1, protocol.Healthy)
	r.expect(time.Hour, "")
	r.commit(&state.Drain{Host: "a", Cause: "repairs"})
	r.expect(time.Hour, "it replaces replica 0, because a is drained")
	r.expect(2*time.Hour, "")
	if !r.state.Jobs[1].Serving(0) {
		t.Error("the old replica no longer serves")
	}
}
