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

// host is a simulated machine, with its BMC and its agent.
type host struct {
	*fleet.Host
	agent *core.Core
	// report waits to be delivered. A newer one replaces it.
	report *wire.Report

	power protocol.Power
	boots int
	// busy is the CPU of plain processes, and guests the cores that the tasks in seats demand.
	busy   protocol.CPU
	guests float64
	seats  []*seat
	crew   crew
	// uses is the last sample of the seats.
	uses      []engine.Use
	sampled   time.Duration
	sampleDue bool
	// watts have been drawn since metered.
	watts   protocol.Watts
	metered time.Duration
}

// addHost makes a host, and returns the commands that enrol it. One without a BMC stays on; all others are switched
// as if by Redfish.
func (w *world) addHost(spec *fleet.Host) []state.Command {
	h := &host{Host: spec, power: protocol.PowerOn}
	spec.Facts.Platforms = protocol.PlatformSet(0).With(protocol.Container).With(protocol.VM).With(protocol.VMContainer)
	spec.Facts.Hypervisor = "simulated " + string(spec.Facts.Arch)
	machine := protocol.MachineID(spec.Name)
	options := core.Options{Machine: machine, Facts: spec.Facts, Reliable: true}
	h.agent = core.New(options, core.Memory{}, "0", 0)
	w.hosts, w.byName[spec.Name] = append(w.hosts, h), h

	config := protocol.HostConfig{Model: spec.Power, Groups: spec.Groups, Labels: spec.Labels}
	if spec.BMC != fleet.None {
		config.Sleep, config.Control = true, protocol.PowerControl{Driver: protocol.Redfish, URL: "simulated"}
		if spec.StartOff {
			h.power = protocol.PowerOff
		}
		w.sense(h)
	}
	if h.power == protocol.PowerOn {
		w.stepAgent(h)
	}
	w.redraw(h)
	return []state.Command{
		&state.Configure{Host: spec.Name, Config: config},
		&state.Enrol{Host: spec.Name, Identity: state.Identity{Machine: machine}},
		&state.Describe{Host: spec.Name, Facts: spec.Facts},
	}
}

// meter books what a host has drawn up to now. It comes before every change of its power or load.
func (w *world) meter(h *host) {
	if h.metered == w.now {
		return
	}
	energy := h.watts.Over(w.now - h.metered)
	w.billGrid(h)
	w.tally.drawn(h, energy, w.now-h.metered)
	if h.metered = w.now; h.power == protocol.PowerOn {
		h.agent.Account(core.Interval{Until: w.now, Energy: energy.Milli(), Idle: h.Power.Watts.Idle().Milli()}, nil)
	}
}

// load returns the share of a host's cores that is demanded, which may be over 1.
func (h *host) load() float64 {
	return (h.busy.Cores() + h.guests + h.crew.cores) / h.Facts.Capacity.CPU.Cores()
}

// redraw sets a host's watts after a change of its power or load.
func (w *world) redraw(h *host) {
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
	w.tally.change(w.now, h.watts-before)
}

func (w *world) sense(h *host) {
	w.events = append(w.events, engine.BMCReading{Host: h.Name, Power: h.power})
}

// flip is a host's BMC. It takes no cap: admission alone keeps a replay within its budgets, as the model is exact.
func (w *world) flip(h *host, order engine.Switch) {
	switch {
	case order.Action == orchestrator.On && h.power == protocol.PowerOff:
		w.setPower(h, protocol.PowerBooting)
		w.agenda.add(happening{at: w.now + roundUp(h.Power.Boot.Time.Std()), do: func() { w.booted(h) }})
	case order.Action == orchestrator.Shutdown && h.power == protocol.PowerOn:
		w.setPower(h, protocol.PowerStopping)
		w.agenda.add(happening{at: w.now + roundUp(h.Power.Shutdown.Time.Std()), do: func() { w.stopped(h) }})
	case order.Action == orchestrator.Read:
		w.sense(h)
	}
}

func (w *world) setPower(h *host, power protocol.Power) {
	w.meter(h)
	h.power = power
	w.redraw(h)
	w.log.power(h.Name, w.now, power)
	w.sense(h)
	if power == protocol.PowerBooting {
		h.boots++
	}
}

func (w *world) booted(h *host) {
	w.setPower(h, protocol.PowerOn)
	h.agent.Boot(protocol.BootID(strconv.Itoa(h.boots)), w.now)
	w.stepAgent(h)
}

func (w *world) stopped(h *host) {
	w.setPower(h, protocol.PowerOff)
	w.events = append(w.events, engine.Silent{Host: h.Name})
}

func (w *world) tell(h *host, desired *wire.Desired) {
	if h.power == protocol.PowerOn {
		w.meter(h)
		h.agent.Receive(desired)
		w.stepAgent(h)
	}
}

// stepAgent carries out what an agent decides.
func (w *world) stepAgent(h *host) {
	effects := h.agent.Step(w.now)
	if len(effects.Start)+len(effects.Stop)+len(effects.GoOn)+len(effects.Send) > 0 {
		w.takeReplicas(h, effects)
		w.moveTasks(h, effects)
		w.launch(h, effects.Start)
		w.reload(h)
		w.queue(h, effects.Report)
		effects = h.agent.Step(w.now)
	}
	w.queue(h, effects.Report)
}

func (w *world) queue(h *host, report *wire.Report) {
	if report != nil {
		if h.report == nil {
			w.reporting = append(w.reporting, h)
		}
		h.report = report
	}
}

// collectReports needs no copies, since settle applies each batch before any agent hears of it.
func (w *world) collectReports() {
	for _, h := range w.reporting {
		w.events, h.report = append(w.events, engine.Reported{Host: h.Name, Report: h.report}), nil
	}
	w.reporting = w.reporting[:0]
}
