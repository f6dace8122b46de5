package engine_test

import (
	"time"

	"github.com/heporcloud/hepor/controller/engine"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// latency is what a message, a commit or a request to a BMC takes.
func (w *world) latency() time.Duration {
	if w.chaos == nil {
		return time.Millisecond
	}
	return time.Millisecond << w.chaos.IntN(10)
}

// carry takes a message over the bus, to or from a machine. oneWay is the fault that stops only this direction.
func (w *world) carry(m *machine, oneWay fault, arrive func()) {
	if w.busDown || m.faults[cutOff] || m.faults[oneWay] {
		return
	}
	copies := 1
	if w.chaos != nil {
		copies = []int{0, 1, 1, 1, 1, 1, 1, 2}[w.chaos.IntN(8)]
	}
	for range copies {
		delay := w.latency()
		if w.chaos != nil && w.chaos.IntN(20) == 0 {
			delay *= 200
		}
		w.after(delay, arrive)
	}
}

// linked reports whether a machine's statistics can reach the leader.
func (w *world) linked(m *machine) bool {
	return m.listens() && !w.busDown && !m.faults[cutOff] && !m.faults[mute]
}

// hear notes a sign of life, with the report that it was, if any.
func (w *world) hear(m *machine, report *wire.Report) {
	for _, l := range [...]*leader{w.leader, w.stale} {
		if l == nil || l.deaf {
			continue
		}
		v := w.viewOf(l, m)
		if report != nil {
			w.tellTo(l, engine.Reported{Host: m.name, Report: report})
		} else if v.silent || !v.heard {
			w.tellTo(l, engine.Heard{Host: m.name})
		}
		v.heardAt, v.heard, v.silent = w.now, true, false
	}
}

func (w *world) loseBus() {
	if w.leader != nil {
		for _, m := range w.machines {
			v := w.view(m)
			v.heardAt, v.heard, v.silent = w.now, false, false
		}
		w.tell(engine.BusLost{})
	}
}

// tick is the driver's clock for heartbeats, silence and readings of BMCs.
func (w *world) tick() {
	w.after(time.Second, w.tick)
	if w.leader == nil {
		return
	}
	w.leader.steps = 0
	if w.stale != nil {
		w.stale.steps = 0
	}
	beat := w.now%w.state.Settings.Heartbeat.Std() == 0
	for _, m := range w.machines {
		v, host := w.view(m), w.state.Host(m.name)
		// Silence together with a BMC that reads off is taken for death, so a run keeps the two apart.
		if beat && w.linked(m) && (w.chaos == nil || m.faults[bmcReadsOff] || w.chaos.IntN(8) > 0) {
			w.hear(m, nil)
			m.sample(v)
		}
		if !v.silent && w.now-v.heardAt >= w.state.Settings.SilentAfter.Std() {
			v.silent = true
			w.tell(engine.Silent{Host: m.name})
		}
		switching := host != nil && (host.Power == protocol.PowerBooting || host.Power == protocol.PowerStopping)
		if beat || switching || v.sensed.Power == "" {
			m.sense(false)
		}
	}
}
