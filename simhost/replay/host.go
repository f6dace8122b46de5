package replay

import (
	"strconv"
	"time"

	"github.com/heporcloud/hepor/agent/core"
	"github.com/heporcloud/hepor/controller/engine"
	"github.com/heporcloud/hepor/controller/orchestrator"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
	"github.com/heporcloud/hepor/simhost/fleet"
)

// simFleet is the simulated hosts and their clock. It boots, meters and switches them and steps their agents, and
// collects the events for the engine. It knows nothing of the jobs: execute runs those.
type simFleet struct {
	now    time.Duration
	timers timerQueue
	hosts  []*host
	byName map[protocol.HostName]*host
	// execute carries out the starts, stops and moves that a host's agent has decided on.
	execute func(*host, *core.Effects)

	// events are for the engine's next step, and reporting lists the hosts that have a report for it.
	events    []engine.Event
	reporting []*host

	// running counts the occupancies and attempts that run. lastProgress is when a job last arrived, or a task started
	// or ended.
	running      int
	lastProgress time.Duration

	grid   grid
	log    *logs
	totals totals
}

// host is a simulated machine, with its BMC and its agent.
type host struct {
	*fleet.Host
	agent *core.Core
	// report waits to be delivered. A newer one replaces it.
	report *wire.Report

	power protocol.Power
	boots int
	// busy is the CPU of plain processes, and guests the cores that the mobile attempts demand.
	busy        protocol.CPU
	mobileCores float64
	attempts    []*attempt
	measured    workerSet
	// uses is the last sample of the mobile attempts.
	uses      []engine.Use
	sampled   time.Duration
	sampleDue bool
	// watts have been drawn since metered.
	watts   protocol.Watts
	metered time.Duration
}

// addHost makes a host, and returns the commands that enrol it. One without a BMC stays on; all others are switched
// as if by Redfish.
func (f *simFleet) addHost(spec *fleet.Host) []state.Command {
	h := &host{Host: spec, power: protocol.PowerOn}
	spec.Facts.Platforms = protocol.PlatformSet(0).With(protocol.Container).With(protocol.VM).With(protocol.VMContainer)
	spec.Facts.Hypervisor = "simulated " + string(spec.Facts.Arch)
	machine := protocol.MachineID(spec.Name)
	options := core.Options{Machine: machine, Facts: spec.Facts, Reliable: true}
	h.agent = core.New(options, core.Memory{}, "0", 0)
	f.hosts, f.byName[spec.Name] = append(f.hosts, h), h

	config := protocol.HostConfig{Model: spec.Power, Groups: spec.Groups, Labels: spec.Labels}
	if spec.BMC != fleet.None {
		config.Sleep, config.Control = true, protocol.PowerControl{Driver: protocol.Redfish, URL: "simulated"}
		if spec.StartOff {
			h.power = protocol.PowerOff
		}
		f.reportPower(h)
	}
	if h.power == protocol.PowerOn {
		f.stepAgent(h)
	}
	f.updateWatts(h)
	return []state.Command{
		&state.Configure{Host: spec.Name, Config: config},
		&state.Enrol{Host: spec.Name, Identity: state.Identity{Machine: machine}},
		&state.Describe{Host: spec.Name, Facts: spec.Facts},
	}
}

// meter accounts for what a host has drawn up to now. It must precede every change of the host's power or load.
func (f *simFleet) meter(h *host) {
	if h.metered == f.now {
		return
	}
	energy := h.watts.Over(f.now - h.metered)
	f.grid.bill(h, f.now)
	f.totals.drawn(h, energy, f.now-h.metered)
	h.metered = f.now
	if h.power == protocol.PowerOn {
		h.agent.Account(core.Interval{Until: f.now, Energy: energy.Milli(), Idle: h.Power.Watts.Idle().Milli()}, nil)
	}
}

// load returns the share of a host's cores that is demanded, which may be over 1.
func (h *host) load() float64 {
	return (h.busy.Cores() + h.mobileCores + h.measured.cores) / h.Facts.Capacity.CPU.Cores()
}

// updateWatts sets a host's watts after a change of its power or load.
func (f *simFleet) updateWatts(h *host) {
	before := h.watts
	switch h.power {
	case protocol.PowerOn:
		h.watts = h.Power.Watts.At(h.load())
	case protocol.PowerBooting:
		h.watts = h.Power.Boot.Watts
	case protocol.PowerStopping:
		h.watts = h.Power.Shutdown.Watts
	case protocol.PowerOff, protocol.PowerUnknown:
		h.watts = h.Power.OffWatts
	}
	f.totals.change(f.now, h.watts-before)
}

func (f *simFleet) reportPower(h *host) {
	f.events = append(f.events, engine.BMCReading{Host: h.Name, Power: h.power})
}

// switchPower simulates a host's BMC. It ignores caps: the power model is exact in a replay, so admission alone keeps
// the budgets.
func (f *simFleet) switchPower(h *host, order engine.Switch) {
	switch {
	case order.Action == orchestrator.On && h.power == protocol.PowerOff:
		f.setPower(h, protocol.PowerBooting)
		f.timers.add(timer{at: f.now + roundUp(h.Power.Boot.Time.Std()), do: func() { f.booted(h) }})
	case order.Action == orchestrator.Shutdown && h.power == protocol.PowerOn:
		f.setPower(h, protocol.PowerStopping)
		f.timers.add(timer{at: f.now + roundUp(h.Power.Shutdown.Time.Std()), do: func() { f.stopped(h) }})
	case order.Action == orchestrator.Read:
		f.reportPower(h)
	}
}

func (f *simFleet) setPower(h *host, power protocol.Power) {
	f.meter(h)
	h.power = power
	f.updateWatts(h)
	f.log.power(h.Name, f.now, power)
	f.reportPower(h)
	if power == protocol.PowerBooting {
		h.boots++
	}
}

func (f *simFleet) booted(h *host) {
	f.setPower(h, protocol.PowerOn)
	h.agent.Boot(protocol.BootID(strconv.Itoa(h.boots)), f.now)
	f.stepAgent(h)
}

func (f *simFleet) stopped(h *host) {
	f.setPower(h, protocol.PowerOff)
	f.events = append(f.events, engine.Silent{Host: h.Name})
}

func (f *simFleet) deliver(h *host, desired *wire.Desired) {
	if h.power == protocol.PowerOn {
		f.meter(h)
		h.agent.Receive(desired)
		f.stepAgent(h)
	}
}

// stepAgent carries out what an agent decides.
func (f *simFleet) stepAgent(h *host) {
	effects := h.agent.Step(f.now)
	if len(effects.Start)+len(effects.Stop)+len(effects.Resume)+len(effects.Send) > 0 {
		f.execute(h, effects)
		f.queue(h, effects.Report)
		effects = h.agent.Step(f.now)
	}
	f.queue(h, effects.Report)
}

func (f *simFleet) queue(h *host, report *wire.Report) {
	if report != nil {
		if h.report == nil {
			f.reporting = append(f.reporting, h)
		}
		h.report = report
	}
}

// collectReports needs no copies, since stepUntilIdle applies each batch before any agent hears of it.
func (f *simFleet) collectReports() {
	for _, h := range f.reporting {
		f.events, h.report = append(f.events, engine.Reported{Host: h.Name, Report: h.report}), nil
	}
	f.reporting = f.reporting[:0]
}
