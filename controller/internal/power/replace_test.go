package power

import (
	"testing"
	"time"

	"github.com/heporcloud/hepor/internal/engine"
	"github.com/heporcloud/hepor/internal/engine/orchestrator"
	"github.com/heporcloud/hepor/internal/engine/state"
	"github.com/heporcloud/hepor/protocol"
)

func (b *bench) apply(command state.Command) {
	host := b.state.Host("plug")
	if err := b.state.Apply(state.Batch{Entries: []state.Entry{{Command: command}}}).Outcomes[0].Err; err != nil {
		b.t.Fatal(err)
	}
	b.fleet.Follow(b.state, host)
}

func TestMeasurementsGoWithTheSwitchThatGaveThem(t *testing.T) {
	b := newBench(t)
	b.add("plug", plug)
	next[engine.Sensed](b)
	learner, now := &b.fleet.workers["plug"].learner, time.Now()
	for range fitEvery - 1 {
		now = now.Add(time.Second)
		learner.sample(&protocol.Stats{Watts: 500, WattsSource: protocol.FromHwmon}, time.Second, now)
	}
	if _, err := learner.fit(protocol.Curve{10, 20}); err != nil {
		t.Fatal(err)
	}
	other := plug
	other.System = "2"
	b.add("plug", other)
	next[engine.Sensed](b)
	if fit, err := learner.fit(protocol.Curve{10, 20}); err == nil {
		t.Errorf("the new outlet starts with %+v", fit)
	}
}

func TestTheWattsOfAMismatchedBMCAreNotTheHosts(t *testing.T) {
	b := newBench(t)
	b.add("plug", plug)
	next[engine.Sensed](b)
	b.apply(&state.MarkFaulty{Host: "plug", Kind: protocol.FaultBMC, Cause: "it reads off"})
	b.order(orchestrator.ForceOff, time.Hour)
	b.locked(func() { b.metered = 0 })
	if _, power := b.order(orchestrator.On, time.Hour); power != protocol.PowerOn || b.metered != 0 {
		t.Errorf("the outlet is %s, and the agent was told of %v", power, b.metered)
	}
}
