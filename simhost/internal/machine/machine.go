// Package machine emulates one computer: its power states and their times, its watts and heat, and its faults. What
// runs on it is its System's part, and how it is reached is its BMC's.
package machine

import (
	"sync"
	"time"

	"github.com/heporcloud/hepor/agent/core"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/internal/bmcsim"
)

// System is the software on a Machine. Its methods are never called concurrently.
type System interface {
	// Boot starts it. If it later halts by itself it calls halted, from a goroutine that Halt does not wait for.
	Boot(halted func())
	// Halt returns once all of it has ended. It may be halted already.
	Halt(graceful bool)
	// Load is between 0 and 1.
	Load() float64
	// SetFaults replaces the faults that the agent sees.
	SetFaults(core.Faults)
	// Powered records whether the machine is to be on when the emulation resumes.
	Powered(on bool)
}

// Machine is a bmcsim.Machine. It starts off.
type Machine struct {
	model  protocol.PowerModel
	cores  protocol.CPU
	system System
	// autoStart is the firmware setting that boots a machine when mains power returns.
	autoStart bool

	mu     sync.Mutex
	power  protocol.Power
	limit  protocol.Watts
	faults map[Fault]Amount
	// running is set while the System is up. A machine can be on without it.
	running bool
	// epoch counts changes of state, so that a timer or a halt from an earlier state does nothing.
	epoch  int
	closed bool
}

// New returns a machine that is off. With autoStart it boots by itself after a loss of power.
func New(model protocol.PowerModel, cores protocol.CPU, autoStart bool, system System) *Machine {
	return &Machine{
		model: model, cores: cores, system: system, autoStart: autoStart,
		power: protocol.PowerOff, faults: map[Fault]Amount{},
	}
}

// locked runs change under the lock, unless the machine is closed.
func (m *Machine) locked(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.closed {
		change()
	}
}

func (m *Machine) enter(power protocol.Power) {
	m.power = power
	m.epoch++
}

// unlessChanged returns a function that runs change if the machine is still in its present state.
func (m *Machine) unlessChanged(change func()) func() {
	epoch := m.epoch
	return func() {
		m.locked(func() {
			if m.epoch == epoch {
				change()
			}
		})
	}
}

// StartOn brings a machine that is off up at once, as one that was on before the emulation began.
func (m *Machine) StartOn() {
	m.locked(func() {
		if m.power == protocol.PowerOff {
			m.system.Powered(true)
			m.finishBoot()
		}
	})
}

// On starts a machine that is off and has mains power.
func (m *Machine) On() { m.locked(m.on) }

func (m *Machine) on() {
	if m.power == protocol.PowerOff && !m.has(PowerLoss) {
		m.system.Powered(true)
		m.beginBoot()
	}
}

func (m *Machine) beginBoot() {
	m.enter(protocol.PowerBooting)
	time.AfterFunc(m.model.Boot.Time.Std()+m.faults[SlowBoot].Time.Std(), m.unlessChanged(m.finishBoot))
}

func (m *Machine) finishBoot() {
	m.enter(protocol.PowerOn)
	m.running = !m.has(NoBoot) && !m.has(Freeze)
	if m.running {
		m.system.Boot(m.unlessChanged(m.shutDown))
	}
}

// Shutdown stops a running system. Like a real one, a machine that is booting or frozen ignores it.
func (m *Machine) Shutdown() { m.locked(m.shutDown) }

func (m *Machine) shutDown() {
	if !m.running {
		return
	}
	m.enter(protocol.PowerStopping)
	m.system.Powered(false)
	time.AfterFunc(m.model.Shutdown.Time.Std(), m.unlessChanged(m.finishShutdown))
	m.halt(true)
}

func (m *Machine) finishShutdown() {
	if !m.has(HungShutdown) {
		m.enter(protocol.PowerOff)
	}
}

// ForceOff cuts the power. Off is reported only once every task is dead, because the engine takes it as proof.
func (m *Machine) ForceOff() { m.locked(m.cutPower) }

func (m *Machine) cutPower() {
	m.halt(false)
	m.system.Powered(false)
	m.enter(protocol.PowerOff)
}

func (m *Machine) halt(graceful bool) {
	m.running = false
	m.system.Halt(graceful)
}

// Close ends the system for good, and leaves the record of whether the machine was on.
func (m *Machine) Close() {
	m.locked(func() {
		m.closed = true
		m.halt(false)
	})
}

// WithLock runs work, which may use the System, while the machine's state cannot change.
func (m *Machine) WithLock(work func() error) (err error) {
	m.locked(func() { err = work() })
	return err
}

// SetCap limits the watts, though never below those of idling. It slows no task.
func (m *Machine) SetCap(limit protocol.Watts) { m.locked(func() { m.limit = limit }) }

// An illustrative thermal model: temperature and fan speed rise in step with the watts above idle.
const (
	ambient          protocol.Celsius = 22
	idleHeat         protocol.Celsius = 38
	fullHeat         protocol.Celsius = 68
	idleFan, fullFan                  = 0.2, 0.6
)

// Status returns what the machine's sensors read.
func (m *Machine) Status() bmcsim.Status {
	m.mu.Lock()
	defer m.mu.Unlock()
	status := bmcsim.Status{Power: m.power, Watts: m.watts(), Temperature: ambient, Cap: m.limit}
	if m.power == protocol.PowerOff {
		return status
	}
	var effort float64
	if curve := m.model.Watts; curve.Peak() > curve.Idle() {
		effort = min(max(float64((status.Watts-curve.Idle())/(curve.Peak()-curve.Idle())), 0), 1)
	}
	status.Temperature = idleHeat + (fullHeat-idleHeat)*protocol.Celsius(effort)
	status.Fan = idleFan + (fullFan-idleFan)*effort
	if m.has(Overheat) {
		status.Temperature, status.Fan = bmcsim.CriticalTemperature, 1
	}
	return status
}

func (m *Machine) watts() protocol.Watts {
	switch {
	case m.has(PowerLoss):
		return 0
	case m.power == protocol.PowerOff:
		return m.model.OffWatts
	case m.power == protocol.PowerBooting:
		return m.model.Boot.Watts
	case m.power == protocol.PowerStopping:
		return m.model.Shutdown.Watts
	case !m.running:
		return m.model.Watts.Idle()
	}
	watts := m.model.Watts.At(m.system.Load())
	if m.limit > 0 {
		watts = min(watts, max(m.limit, m.model.Watts.Idle()))
	}
	return watts
}
