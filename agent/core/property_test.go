package core

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

func TestEq11(t *testing.T) {
	r := newRig(t, Options{})
	r.want(one, wire.Assignment{ID: 2})
	r.Account(Interval{Until: r.now + 10*time.Second, Energy: 900_000, Metered: true, Idle: 50_000},
		func(id protocol.AttemptID) time.Duration {
			return []time.Duration{1: time.Second, 2: 3 * time.Second}[id]
		})
	first, second := r.memory.Attempts[0].Energy, r.memory.Attempts[1].Energy
	r.expect(first == protocol.Energy{Total: 250_000 + 100_000} && second == protocol.Energy{Total: 250_000 + 300_000},
		"500 J are shared equally and 400 J by CPU time")
}

func TestTheShortestTaskHasAShare(t *testing.T) {
	r := newRig(t, Options{})
	var attempts []wire.Assignment
	for id := range protocol.AttemptID(64) {
		attempts = append(attempts, wire.Assignment{ID: id + 1})
	}
	r.want(attempts[:63]...)
	r.now += time.Second
	r.Account(Interval{Until: r.now, Energy: 2000, Idle: 2000}, nil)
	r.want(attempts...)
	r.Account(Interval{Until: r.now + 5*time.Millisecond, Energy: 10, Idle: 2000}, nil)
	r.expect(r.memory.Attempts[63].Energy.Total > 0, "5 ms among 64 tasks on a 2 W board cost something")
}

// TestInvariants loses, delays and repeats the leader's messages, and restarts the agent at any point.
func TestInvariants(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := newRig(t, Options{})
		var messages []wire.Desired
		var last protocol.AttemptID
		var drawn, settled protocol.Energy
		started, cpu := map[protocol.AttemptID]bool{}, map[protocol.AttemptID]time.Duration{}
		final := map[protocol.AttemptID]protocol.Energy{}
		carryOut := func(e *Effects) {
			for _, launch := range e.Start {
				r.expect(e.Save && !started[launch.ID] && !r.memory.SleepLocked, "a start is saved, single and not before a sleep")
				started[launch.ID] = true
			}
			for _, id := range e.Forget {
				settled = settled.Plus(final[id])
				delete(final, id)
			}
			r.expect(!r.memory.Confirmed || len(r.memory.Attempts) == 0, "only an empty host confirms")
		}
		t.Repeat(map[string]func(*rapid.T){
			"decide": func(t *rapid.T) {
				d := &r.desired
				d.Stamp.Revision++
				d.Seen, d.Sleep = r.report.Serial, rapid.SampledFrom([]protocol.IntentID{0, 0, 0, 1}).Draw(t, "sleep")
				d.Attempts = slices.DeleteFunc(slices.Clone(d.Attempts), func(wire.Assignment) bool {
					return rapid.IntRange(0, 4).Draw(t, "drop") == 4
				})
				for range rapid.IntRange(0, 3).Draw(t, "new") {
					last++
					d.Attempts = append(d.Attempts, wire.Assignment{ID: last})
				}
				messages = append(messages, *d)
			},
			"deliver": func(t *rapid.T) {
				if len(messages) > 0 {
					r.Receive(&messages[len(messages)-1-rapid.IntRange(0, len(messages)-1).Draw(t, "age")])
					carryOut(r.step())
				}
			},
			"finish": func(t *rapid.T) {
				r.Finished(protocol.AttemptID(rapid.IntRange(0, int(last)).Draw(t, "id")), exited)
				carryOut(r.step())
			},
			"draw": func(t *rapid.T) {
				r.now += time.Duration(rapid.Int64Range(0, int64(24*time.Hour)).Draw(t, "length"))
				interval := Interval{
					Until: r.now, Energy: protocol.Millijoules(rapid.Int64Range(0, 1e12).Draw(t, "energy")),
					Metered: rapid.Bool().Draw(t, "metered"), Idle: protocol.Milliwatts(rapid.IntRange(0, 1e6).Draw(t, "idle")),
				}
				r.Account(interval, func(id protocol.AttemptID) time.Duration {
					cpu[id] += time.Duration(rapid.Int64Range(0, int64(1000*time.Hour)).Draw(t, "cpu"))
					return cpu[id]
				})
				drawn.Total += interval.Energy
				if !interval.Metered {
					drawn.Estimated += interval.Energy
				}
				r.Connected()
				carryOut(r.step())
			},
			"restart": func(*rapid.T) { carryOut(r.restart("one")) },
			"": func(*rapid.T) {
				sum := settled.Plus(r.memory.Idle)
				for _, a := range r.memory.Attempts {
					r.expect(a.Energy.Total >= final[a.ID].Total, "no counter falls")
					sum, final[a.ID] = sum.Plus(a.Energy), a.Energy
				}
				r.expect(sum == drawn, "the shares and the idle energy add up to the host's")
			},
		})
	})
}
