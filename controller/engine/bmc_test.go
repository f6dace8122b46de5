package engine_test

import (
	"cmp"
	"time"

	"github.com/heporcloud/hepor/controller/engine"
	"github.com/heporcloud/hepor/controller/orchestrator"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// hangTime is how long a BMC that hangs sits on a request, which it then carries out. With the 10 s in which a leader
// may send one, that stays within the 60 s of power safety rule 2.
const hangTime = 40 * time.Second

// sense reads the BMC, and tells the engine if the reading is new or was asked for.
func (m *machine) sense(asked bool) {
	if !m.config.Control.Driver.Senses() {
		return
	}
	reading, power := engine.BMCReading{Host: m.name, Power: protocol.PowerOn, Heat: m.heat}, cmp.Or(m.bmcOf, m).power
	switch {
	case m.faults[bmcDown] || m.faults[bmcHangs] || m.w.now < m.bmcHung:
		reading = engine.BMCReading{Host: m.name, Power: protocol.PowerUnknown, Failure: "no answer"}
	case m.faults[bmcReadsOn]:
	case m.faults[bmcReadsOff] || power == protocol.PowerOff:
		reading.Power = protocol.PowerOff
	case power == protocol.PowerStopping && m.config.Control.Driver == protocol.Redfish:
		reading.Power = protocol.PowerStopping
	}
	if v := m.w.view(m); asked || reading != v.sensed {
		v.sensed = reading
		m.w.tell(reading)
	}
}

// queue takes a leader's request to the BMC. It arrives even if that leader has been deposed, up to its deadline.
func (m *machine) queue(l *leader, order engine.Switch) {
	w := m.w
	w.checkSwitch(l, m, order)
	if order.Relay != "" {
		w.say("relay %s: wake %s", order.Relay, m.name)
		relay := w.machine(string(order.Relay))
		w.carry(relay, deaf, func() {
			if relay.listens() && relay.facts.Subnet == m.facts.Subnet && order.MAC == m.facts.MAC {
				m.switchOn()
			}
		})
		return
	}
	m.bmcFree = max(m.bmcFree, w.now) + w.latency()
	w.after(m.bmcFree-w.now, func() {
		answer := engine.Switched{Host: m.name, Action: order.Action, Failure: "the deadline has passed"}
		switch {
		case order.Deadline != state.Time(0) && l.offset.Add(w.now) > order.Deadline:
		case w.now < m.bmcHung:
			answer.Failure = "no answer"
		case m.faults[bmcHangs] && order.Action != orchestrator.Read:
			answer.Failure, m.bmcHung = "no answer", w.now+hangTime
			w.books.seen["late switch"]++
			w.after(hangTime, func() { m.obey(order) })
		default:
			answer = m.obey(order)
		}
		if w.leader == l {
			if order.Action != orchestrator.Read {
				w.tell(answer)
			}
			m.sense(true)
		}
	})
}

func (m *machine) obey(order engine.Switch) engine.Switched {
	answer := engine.Switched{Host: m.name, Action: order.Action}
	outlet := m.config.Control.Driver == protocol.CommandDriver
	if order.Action == orchestrator.Cap {
		m.w.say("bmc %s: cap %v", m.name, order.Watts)
	} else if order.Action != orchestrator.Read {
		m.w.say("bmc %s: %s", m.name, order.Action)
	}
	switch action, target := order.Action, cmp.Or(m.bmcOf, m); {
	case m.faults[bmcDown]:
		answer.Failure = "no answer"
	case action == orchestrator.Shutdown && (outlet || m.faults[bmcNoGraceful]),
		action == orchestrator.Cap && (outlet || m.faults[bmcNoCap]):
		answer.Failure, answer.Unsupported = "not offered", true
	case action == orchestrator.Cap:
		target.bmcCap = order.Watts
	case action == orchestrator.On:
		target.switchOn()
	case action == orchestrator.Shutdown:
		target.shutDown()
	case action == orchestrator.ForceOff:
		m.w.checkEmpty(target)
		target.setPower(protocol.PowerOff)
	}
	return answer
}
