package estimate

import (
	"testing"
	"time"

	"github.com/heporcloud/hepor/controller/learner"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

func declaring(d time.Duration) (*Estimator, *Estimate) {
	s, job := state.New(), &state.Job{}
	job.Spec = protocol.JobSpec{
		Cores: protocol.Core, Platforms: []protocol.Platform{protocol.Process, protocol.VM},
		Flexibility: &protocol.Flexibility{
			Durations: []protocol.SizedDuration{{Cores: protocol.Core, Duration: protocol.Duration(d)}},
		},
	}
	r := New(s, learner.New(s).Models(), false)
	e := r.Blank(job)
	r.Predict(&e)
	return r, &e
}

func TestPaceFollowsClockAndPlatformWithoutHistory(t *testing.T) {
	r, e := declaring(time.Hour)
	usual := r.Model(&protocol.HostFacts{Model: "x", MHz: state.ReferenceMHz}, 0)
	if got := r.Pace(e, usual, 1); got != Overhead(protocol.VM) {
		t.Errorf("a VM has the pace %v", got)
	}
	slow := r.Model(&protocol.HostFacts{Model: "x", MHz: state.ReferenceMHz / 2}, 0)
	if got := r.Pace(e, slow, 0); got != 2 {
		t.Errorf("a model that was added later, at half the clock, has the pace %v", got)
	}
}

func TestARunEndsAsDeclaredAndNeverInThePast(t *testing.T) {
	_, e := declaring(time.Hour)
	run := &Run{of: e, mhz: state.ReferenceMHz / 2}
	if end, _ := run.End(state.Time(time.Minute)); end != state.Time(2*time.Hour) || !run.WithinDeclared(end-1) {
		t.Errorf("at half the clock it ends at %v", end)
	}
	late := state.Time(3 * time.Hour)
	if end, _ := run.End(late); end <= late || run.WithinDeclared(late) {
		t.Errorf("once overdue it ends at %v", end)
	}
}
