package hostindex

import (
	"slices"
	"testing"
	"time"

	"github.com/heporcloud/hepor/controller/scheduler/fleet"
	"github.com/heporcloud/hepor/controller/scheduler/internal/schedtest"
	"github.com/heporcloud/hepor/protocol"
)

func TestGradesRiseWithFreeCPU(t *testing.T) {
	last := 0
	for cpu := -protocol.Core; cpu < 5000*protocol.Core; cpu += 50 {
		if step := Grade(cpu) - last; step < 0 || step > 1 {
			t.Fatalf("%v cores have the grade %d, after %d", cpu, Grade(cpu), last)
		}
		last = Grade(cpu)
	}
}

func TestHostsMoveBetweenBuckets(t *testing.T) {
	c, x := schedtest.New(t), &Index{}
	c.Changed = x.Invalidate
	a, b := c.AddHost("a", schedtest.Cores(4)), c.AddHost("b", schedtest.Cores(4))
	want := func(stage Stage, cores int, nodes ...*fleet.Node) {
		t.Helper()
		x.Update(c.Fleet)
		in, grade := &x.Models[0][stage], Grade(schedtest.Cores(cores).CPU)
		same := slices.EqualFunc(in.Buckets[grade].Entries, nodes, func(e *Entry, n *fleet.Node) bool { return e.Node == n })
		if !same || (in.NonEmpty>>grade&1 == 1) != (len(nodes) > 0) {
			t.Errorf("stage %d has the wrong hosts with %d free cores", stage, cores)
		}
	}
	want(Ready, 4, a, b)
	c.Run(a, 1, time.Minute)
	c.Run(b, 1, time.Hour)
	want(Ready, 4)
	want(Ready, 3, b, a)
	c.Offer(b, fleet.Offer{Availability: fleet.Ready, StaysOn: true})
	want(StaysOn, 3, b)
	c.Fleet.Remove(a)
	want(Ready, 3)
}
