package engine_test

import (
	"fmt"
	"slices"
	"time"

	"github.com/heporcloud/hepor/agent/core"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// fault is something that is wrong with a machine, as scenarios name it.
type fault string

const (
	// cutOff stops all messages of the bus, deaf those to the machine and mute those from it.
	cutOff fault = "cut-off"
	deaf   fault = "deaf"
	mute   fault = "mute"
	// ignoresShutdown leaves the agent running. hangsInShutdown ends it, and leaves the power on.
	ignoresShutdown fault = "ignores-shutdown"
	hangsInShutdown fault = "hangs-in-shutdown"
	ignoresOn       fault = "ignores-on"
	bootsSlowly     fault = "boots-slowly"
	failsTasks      fault = "fails-tasks"
	cannotStart     fault = "cannot-start"
	// cannotSend breaks off a migration's copy, neverConverges never ends it, and cannotResume fails a task that came.
	cannotSend     fault = "cannot-send"
	neverConverges fault = "never-converges"
	cannotResume   fault = "cannot-resume"
	bmcDown        fault = "bmc-down"
	bmcHangs       fault = "bmc-hangs"
	bmcReadsOn     fault = "bmc-reads-on"
	bmcReadsOff    fault = "bmc-reads-off"
	bmcNoGraceful  fault = "bmc-no-graceful"
	bmcNoCap       fault = "bmc-no-cap"
)

var faults = []fault{
	cutOff, deaf, mute, ignoresShutdown, hangsInShutdown, ignoresOn, bootsSlowly, failsTasks, cannotStart, cannotSend,
	neverConverges, cannotResume, bmcDown, bmcHangs, bmcReadsOn, bmcReadsOff, bmcNoGraceful, bmcNoCap,
}

// machine is a host's hardware, its BMC, and the driver of its agent core.
type machine struct {
	w      *world
	name   protocol.HostName
	facts  protocol.HostFacts
	model  protocol.PowerModel
	config protocol.HostConfig
	faults map[fault]bool

	power protocol.Power
	// changes counts the changes of power, so that each cancels what the last had begun.
	changes, boots int
	heat           protocol.Heat
	bmcCap         protocol.Watts
	// bmcOf, if set, is the machine that its BMC really reads and switches.
	bmcOf *machine
	// bmcFree is when the BMC will have served its queue, and bmcHung until when it takes no request.
	bmcFree, bmcHung time.Duration
	// unbidden is set from when it is on without Hepor having admitted that, until it is off.
	unbidden bool

	// core is nil while the machine is not on. While the agent has crashed, nothing comes of what it is told.
	core       *core.Core
	crashed    bool
	disk       core.Memory
	wake       time.Duration
	conditions protocol.Conditions
	confirmed  protocol.IntentID
	tasks      []*task
	// exits are the results that shims have left on the disk.
	exits map[protocol.AttemptID]protocol.Result

	// saved is what had been drawn when the agent last wrote to its disk.
	drawn, saved protocol.Millijoules
	metered      time.Duration
}

type task struct {
	wire.Assignment
	spec    *protocol.JobSpec
	started time.Duration

	// A task ends with result once it has run for left, counted from resumed. spells counts its halts and resumptions.
	left, resumed   time.Duration
	result          protocol.Result
	spells          int
	halted, arrived bool
	sending         protocol.AttemptID

	// renewals counts the changes of its lease and time limit.
	renewals int
	// told is what its agent has been told of it, and the next finds out again.
	told []func()
}

func (m *machine) used() (used protocol.Resources) {
	for _, t := range m.tasks {
		used = used.Plus(m.promised(t))
	}
	return used
}

func (m *machine) watts() protocol.Watts {
	switch m.power {
	case protocol.PowerOff:
		return m.model.OffWatts
	case protocol.PowerBooting:
		return m.model.Boot.Watts
	case protocol.PowerStopping:
		return m.model.Shutdown.Watts
	default:
		return m.model.Watts.At(float64(m.load()+m.conditions.Foreign.CPU) / float64(m.facts.Capacity.CPU))
	}
}

// meter must come before every change of what the machine draws, or of who pays for it.
func (m *machine) meter() {
	energy := m.watts().Milli().Over(m.w.now - m.metered)
	m.drawn, m.metered = m.drawn+energy, m.w.now
	if m.core != nil {
		m.core.Account(core.Interval{Until: m.w.now, Energy: energy, Metered: true}, nil)
	}
}

// setPower ends the agent and all tasks.
func (m *machine) setPower(power protocol.Power) {
	m.meter()
	m.power, m.core, m.crashed, m.tasks = power, nil, false, nil
	m.unbidden = m.unbidden && power != protocol.PowerOff
	m.conditions = protocol.Conditions{Unready: m.conditions.Unready}
	m.changes++
}

func (m *machine) then(delay time.Duration, do func()) {
	changes := m.changes
	m.w.after(delay, func() {
		if m.changes == changes {
			do()
		}
	})
}

func (m *machine) boot() {
	m.setPower(protocol.PowerBooting)
	delay := m.model.Boot.Time.Std()
	if m.faults[bootsSlowly] {
		delay *= 10
	}
	m.then(delay, m.comeUp)
}

func (m *machine) comeUp() {
	m.setPower(protocol.PowerOn)
	m.boots++
	m.startAgent()
}

func (m *machine) switchOn() {
	if m.power == protocol.PowerOff && !m.faults[ignoresOn] {
		m.boot()
		m.w.checkBudgets(m)
	}
}

// shutDown is a graceful shutdown that Hepor asked for.
func (m *machine) shutDown() {
	m.w.checkEmpty(m)
	if m.power != protocol.PowerOn || m.faults[ignoresShutdown] {
		return
	}
	m.setPower(protocol.PowerStopping)
	if !m.faults[hangsInShutdown] && m.config.Control.Driver != protocol.CommandDriver { // an outlet stays live
		m.then(m.model.Shutdown.Time.Std(), func() { m.setPower(protocol.PowerOff) })
	}
}

func (m *machine) observe(edit func(*protocol.Conditions)) {
	m.meter()
	edit(&m.conditions)
	if m.core != nil {
		m.core.Observe(m.conditions)
		m.step()
	}
}

func (m *machine) receive(desired wire.Desired) {
	if m.listens() {
		m.meter()
		m.core.Receive(&desired)
		m.step()
	}
}

func (m *machine) step() {
	m.meter()
	if m.crashed {
		return
	}
	effects := *m.core.Step(m.w.now)
	if effects.Save {
		m.disk, m.saved = *m.core.Memory(), m.drawn
		m.disk.Attempts = slices.Clone(m.disk.Attempts)
	}
	if effects.Report != nil {
		report := *effects.Report
		report.Attempts, m.confirmed = slices.Clone(report.Attempts), max(m.confirmed, report.Confirmed)
		m.w.carry(m, mute, func() { m.w.hear(m, new(report)) })
	}
	for _, id := range effects.Kill {
		m.finish(id, protocol.Result{Outcome: protocol.Lost, ExitCode: 137, Message: "its agent killed it"})
	}
	for _, id := range effects.Stop {
		if t := m.task(id); t != nil {
			t.sending = 0
		}
		m.then(time.Second, func() { m.finish(id, protocol.Result{Outcome: protocol.Stopped, ExitCode: 143}) })
	}
	for _, launch := range effects.Start {
		m.start(launch.Assignment)
		m.guard(launch)
	}
	for _, launch := range effects.Renew {
		m.guard(launch)
	}
	for _, id := range effects.Forget {
		delete(m.exits, id)
	}
	for _, id := range effects.Resume {
		m.resume(id)
	}
	for _, launch := range effects.Send {
		m.send(launch.ID, launch.Move)
	}
	if effects.Wake != m.wake && effects.Wake != core.Never {
		m.then(effects.Wake-m.w.now, func() {
			if m.wake == effects.Wake {
				m.step()
			}
		})
	}
	m.wake = effects.Wake
	if effects.Halt != "" {
		m.w.say("agent %s: %s", m.name, effects.Halt)
		m.shutDown()
	}
}

// start runs a task. A job's command is how long each task runs, then the index of one that fails halfway, or "all".
func (m *machine) start(assignment wire.Assignment) {
	t := &task{Assignment: assignment, spec: m.w.specs[assignment.Job], started: m.w.now, halted: true}
	m.tasks = append(m.tasks, t)
	m.w.checkStart(m, t)
	if assignment.Move.Receive {
		m.listen(t)
		return
	}
	if t.spec.Service != nil {
		m.startReplica(t)
		return
	}
	runtime, result := m.w.duration(t.spec.Command[0]), protocol.Result{Outcome: protocol.Exited}
	switch failing := t.spec.Command[1]; {
	case m.faults[cannotStart]:
		runtime, result = 0, protocol.Result{Outcome: protocol.HostFault, Message: "the disk is full"}
	case m.faults[failsTasks]:
		runtime, result.ExitCode = 100*time.Millisecond, 1
	case t.spec.ServesSteps(t.Task):
		runtime = 1000 * time.Hour
	case failing == "all" || failing == fmt.Sprint(t.Task):
		runtime, result.ExitCode = runtime/2, 1
	}
	t.left, t.result = runtime, result
	m.announce(t)
	m.goOn(t)
}

func (m *machine) task(id protocol.AttemptID) *task {
	if index := slices.IndexFunc(m.tasks, func(t *task) bool { return t.ID == id }); index >= 0 {
		return m.tasks[index]
	}
	return nil
}

func (m *machine) finish(id protocol.AttemptID, result protocol.Result) {
	if t := m.task(id); t != nil {
		m.meter()
		m.tasks = slices.DeleteFunc(m.tasks, func(other *task) bool { return other == t })
		result.Runtime = protocol.Duration(m.w.now - t.started)
		measure(t.spec, &result)
		m.measure(t, &result)
		m.w.books.noteEnd(t, &result)
		m.exits[id] = result
		m.core.Finished(id, result)
		m.then(0, m.step)
	}
}
