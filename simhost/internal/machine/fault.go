package machine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/heporcloud/hepor/agent/core"
	"github.com/heporcloud/hepor/protocol"
)

// Fault is something that happens to a machine.
type Fault string

// The faults. Description says what each does.
const (
	Crash         Fault = "crash"
	ButtonOff     Fault = "button-off"
	ButtonOn      Fault = "button-on"
	Freeze        Fault = "freeze"
	PowerLoss     Fault = "power-loss"
	HungShutdown  Fault = "hung-shutdown"
	NoBoot        Fault = "no-boot"
	SlowBoot      Fault = "slow-boot"
	UnreadyMount  Fault = "unready-mount"
	Login         Fault = "login"
	ForeignLoad   Fault = "foreign-load"
	Owner         Fault = "owner"
	FailingStarts Fault = "failing-starts"
	Overheat      Fault = "overheat"
)

var faults = map[Fault]struct {
	description string
	// once is set for an event, which leaves nothing to clear.
	once              bool
	onInject, onClear func(*Machine)
}{
	Crash:     {"loses its agent and tasks, and boots again", true, (*Machine).crash, nil},
	ButtonOff: {"is shut down by hand", true, (*Machine).pressOff, nil},
	ButtonOn:  {"is switched on by hand", true, (*Machine).on, nil},
	Freeze: {"loses its agent and tasks but keeps its power; boots again when cleared",
		false, (*Machine).freeze, (*Machine).rebootIfDead},
	PowerLoss: {"loses mains power, as does its BMC; stays off when cleared, unless nothing can wake it",
		false, (*Machine).cutPower, (*Machine).restoreMains},
	HungShutdown:  {"ends its agent at a shutdown, but never reaches off", false, nil, (*Machine).resumeShutdown},
	NoBoot:        {"powers on, but its agent never starts", false, nil, (*Machine).rebootIfDead},
	SlowBoot:      {description: "takes longer to boot, by 30s or the time given"},
	UnreadyMount:  {description: "fails its readiness check"},
	Login:         {description: "has a user logged in"},
	ForeignLoad:   {description: "runs load that Hepor did not start, on half its cores or the number given"},
	Owner:         {description: "has its owner working at it"},
	FailingStarts: {description: "fails to start any task"},
	Overheat:      {description: "is at its critical temperature, with its fans at full speed"},
}

// Amount is the size of SlowBoot or of ForeignLoad. Zero takes the default.
type Amount struct {
	Time  protocol.Duration
	Cores protocol.CPU
}

const defaultSlowness = protocol.Duration(30 * time.Second)

// Faults returns all faults, sorted.
func Faults() []Fault { return slices.Sorted(maps.Keys(faults)) }

// Description completes the sentence "The host ...". It is empty if f is no fault.
func (f Fault) Description() string { return faults[f].description }

// Once reports whether f is an event, which leaves nothing to clear.
func (f Fault) Once() bool { return faults[f].once }

// ParseAmount reads the size of f, which may be left out.
func (f Fault) ParseAmount(text string) (amount Amount, err error) {
	switch {
	case text == "":
	case f == SlowBoot:
		err = amount.Time.UnmarshalText([]byte(text))
	case f == ForeignLoad:
		err = amount.Cores.UnmarshalText([]byte(text))
	default:
		err = fmt.Errorf("only %s and %s take an amount", SlowBoot, ForeignLoad)
	}
	return amount, err
}

// Inject gives the machine a fault.
func (m *Machine) Inject(fault Fault, amount Amount) {
	m.locked(func() {
		if !fault.Once() {
			m.faults[fault] = Amount{cmp.Or(amount.Time, defaultSlowness), min(cmp.Or(amount.Cores, m.cores/2), m.cores)}
		}
		m.applyFaults(faults[fault].onInject)
	})
}

// Clear ends a fault, if the machine has it.
func (m *Machine) Clear(fault Fault) {
	m.locked(func() {
		if m.has(fault) {
			delete(m.faults, fault)
			m.applyFaults(faults[fault].onClear)
		}
	})
}

// Active returns the machine's faults, sorted.
func (m *Machine) Active() (active []Fault) {
	m.locked(func() { active = slices.Sorted(maps.Keys(m.faults)) })
	return active
}

func (m *Machine) has(fault Fault) bool {
	_, active := m.faults[fault]
	return active
}

func (m *Machine) applyFaults(effect func(*Machine)) {
	var seen core.Faults
	if m.has(UnreadyMount) {
		seen.Unready = []string{"/shared is not mounted (emulated)"}
	}
	if m.has(Login) {
		seen.Blockers = []protocol.Blocker{{Cause: "an emulated ssh session", Owner: "guest"}}
	}
	if m.has(FailingStarts) {
		seen.StartFailure = "no space left on device (emulated)"
	}
	seen.Foreign.CPU, seen.OwnerActive = m.faults[ForeignLoad].Cores, m.has(Owner)
	m.system.SetFaults(seen)
	if effect != nil {
		effect(m)
	}
}

func (m *Machine) crash() {
	if m.power == protocol.PowerOn {
		m.halt(false)
		m.beginBoot()
	}
}

// pressOff holds the button down if a short press does nothing.
func (m *Machine) pressOff() {
	if m.running {
		m.shutDown()
	} else {
		m.cutPower()
	}
}

func (m *Machine) freeze() {
	if m.running {
		m.halt(false)
		m.enter(protocol.PowerOn)
	}
}

func (m *Machine) rebootIfDead() {
	if m.power == protocol.PowerOn && !m.running {
		m.beginBoot()
	}
}

func (m *Machine) resumeShutdown() {
	if m.power == protocol.PowerStopping {
		m.finishShutdown()
	}
}

func (m *Machine) restoreMains() {
	if m.autoStart {
		m.on()
	}
}
