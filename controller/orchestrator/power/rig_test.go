package power_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/heporcloud/hepor/controller/orchestrator/power"
	"github.com/heporcloud/hepor/controller/orchestrator/workqueue"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

const idleTimeout = 10 * time.Minute

// fakeDemand is an outside scheduler, whose answers a test sets.
type fakeDemand struct {
	busy       bool
	idleSince  state.Time
	neededFrom state.Time
	wakes      []power.Wake
	answer     power.DrainResult
	// draining are the hosts for which Drain has been called, and Undrain has not since.
	draining map[protocol.HostName]bool
}

func newDemand() *fakeDemand {
	return &fakeDemand{
		neededFrom: state.Never, answer: power.DrainResult{Status: power.Drained}, draining: map[protocol.HostName]bool{},
	}
}

func (d *fakeDemand) Busy(*power.Host) bool             { return d.busy }
func (d *fakeDemand) IdleSince(*power.Host) state.Time  { return d.idleSince }
func (d *fakeDemand) NeededFrom(*power.Host) state.Time { return d.neededFrom }
func (d *fakeDemand) Eligible(*power.Host) bool         { return true }
func (d *fakeDemand) HasRoom(*power.Host) bool          { return !d.busy }
func (d *fakeDemand) Wakes() []power.Wake               { return d.wakes }
func (d *fakeDemand) RetryWakes()                       {}
func (d *fakeDemand) Undrain(h *power.Host)             { delete(d.draining, h.Name) }

func (d *fakeDemand) Drain(h *power.Host) power.DrainResult {
	d.draining[h.Name] = true
	return d.answer
}

type noBudgets struct{}

func (noBudgets) AdmitBoot(*power.Host) bool { return true }

func (noBudgets) Shares() func(*power.Host) protocol.Watts {
	return func(*power.Host) protocol.Watts { return 0 }
}

// machine is a host with its agent and its BMC. They answer at once, and it takes no time to boot or shut down.
type machine struct {
	*power.Host
	demand *fakeDemand
	on     bool
	boots  uint64
	// neverConfirms makes the agent ignore a sleep, and ignoresShutdown makes the BMC accept one without any effect.
	neverConfirms, ignoresShutdown bool

	requests     []power.Action
	availability power.Availability
}

// rig runs a power.Manager on a real state, without a scheduler or an engine.
type rig struct {
	t        *testing.T
	state    *state.State
	queue    *workqueue.Queue
	manager  *power.Manager
	now      state.Time
	machines []*machine
	// cancelled has the cause of each sleep that was cancelled.
	cancelled []string
}

// newRig returns a cluster in act mode with one host, which is on, for each demand.
func newRig(t *testing.T, configure func(*protocol.Settings), demands ...*fakeDemand) *rig {
	r := &rig{t: t, state: state.New(), now: state.Time(time.Second)}
	settings := protocol.DefaultSettings()
	settings.Mode, settings.SleepAfter = protocol.Act, protocol.Duration(idleTimeout)
	if configure != nil {
		configure(&settings)
	}
	r.apply(&state.SetSettings{Settings: settings})
	for i, demand := range demands {
		name := protocol.HostName(fmt.Sprint("h", i))
		control := protocol.PowerControl{Driver: protocol.Redfish, URL: "https://" + string(name) + ".invalid"}
		facts := protocol.HostFacts{Capacity: protocol.Resources{CPU: 8 * protocol.Core}, Emulated: true}
		r.apply(&state.Configure{Host: name, Config: protocol.HostConfig{Control: control, Sleep: true}},
			&state.Describe{Host: name, Facts: facts},
			&state.Boot{Host: name, Boot: "1", Serial: wire.Serial{Life: 1}})
		r.machines = append(r.machines, &machine{demand: demand, on: true, boots: 1})
	}
	r.elect()
	return r
}

func (r *rig) wall() time.Time { return time.Unix(1e9, int64(r.now)).UTC() }

// elect begins the term of a new leader.
func (r *rig) elect() {
	r.queue = &workqueue.Queue{}
	r.queue.Begin(r.now, r.wall())
	r.manager = power.New(r.state, r.queue, noBudgets{}, power.Policy{})
	for i, m := range r.machines {
		m.Host = r.manager.Add(r.queue.Add(r.state.Hosts[i]), m.demand)
		r.manager.Changed(m.Host)
		r.readBMC(m)
		r.report(m)
	}
	r.settle()
}

func (r *rig) apply(commands ...state.Command) *state.Result {
	r.t.Helper()
	batch := state.Batch{At: state.At(r.now, r.wall())}
	for _, command := range commands {
		batch.Entries = append(batch.Entries, state.Entry{Command: command})
		if cancel, ok := command.(*state.CancelSleep); ok {
			r.cancelled = append(r.cancelled, cancel.Cause)
		}
	}
	result := r.state.Apply(batch)
	for i, outcome := range result.Outcomes {
		if outcome.Err != nil {
			r.t.Fatalf("%+v was refused: %v", commands[i], outcome.Err)
		}
	}
	return result
}

// commit applies commands, tells the manager, and lets the agents of the changed hosts answer.
func (r *rig) commit(commands ...state.Command) {
	r.t.Helper()
	result := r.apply(commands...)
	for _, m := range r.machines {
		if result.Global || slices.Contains(result.Hosts, m.Item.Host) {
			r.manager.Changed(m.Host)
			r.report(m)
		}
	}
	r.queue.Committed()
	r.manager.Committed(result.Global)
}

func (r *rig) report(m *machine) {
	if !m.on {
		return
	}
	report := &wire.Report{}
	if !m.neverConfirms {
		report.Confirmed, _ = m.SleepOrder()
	}
	r.manager.Reported(m.Host, report, true)
}

func (r *rig) readBMC(m *machine) {
	reading := protocol.PowerOff
	if m.on {
		reading = protocol.PowerOn
	}
	r.manager.BMCReading(m.Host, reading, "", 0)
}

func (r *rig) updateTouched() {
	r.manager.CheckSilence()
	for item := range r.queue.Touched() {
		m := r.machines[item.Index()]
		if !m.Awaited() {
			r.manager.Maintain(m.Host)
		}
		if !m.Awaited() {
			r.manager.Reconcile(m.Host)
		}
		m.availability = r.manager.Update(m.Host)
		m.Reconsider()
	}
}

// step runs one step in the order of the package comment, and reports whether it had any effect.
func (r *rig) step() bool {
	r.queue.Begin(r.now, r.wall())
	r.queue.TouchDue()
	r.updateTouched()
	if becameFresh := r.manager.RefreshView(); becameFresh {
		r.updateTouched()
	}
	r.manager.WakeForDemand()
	r.manager.KeepSpares()
	for item := range r.queue.Undecided() {
		if !item.Awaited() {
			r.manager.Decide(r.machines[item.Index()].Host)
		}
	}
	r.manager.ShareBudgets()

	commands := slices.Clone(r.queue.Take())
	switches, resyncs := r.manager.Take()
	switches, resyncs = slices.Clone(switches), slices.Clone(resyncs)
	r.commit(commands...)
	for _, h := range resyncs {
		r.report(r.machines[h.Index()])
	}
	for _, request := range switches {
		r.obey(r.machines[slices.IndexFunc(r.machines, func(m *machine) bool { return m.Name == request.Host })], request)
	}
	return len(commands)+len(switches)+len(resyncs) > 0
}

func (r *rig) obey(m *machine, request power.Switch) {
	if request.Action != power.Read {
		m.requests = append(m.requests, request.Action)
	}
	switch request.Action {
	case power.Shutdown, power.ForceOff:
		if !m.demand.draining[m.Name] || m.demand.answer.Status != power.Drained {
			r.t.Fatalf("%s is switched off without being drained", m.Name)
		}
		m.on = m.ignoresShutdown
	case power.On:
		m.on, m.boots = true, m.boots+1
		r.commit(&state.Boot{Host: m.Name, Boot: protocol.BootID(fmt.Sprint(m.boots)), Serial: wire.Serial{Life: m.boots}})
	case power.Read, power.Cap:
	}
	r.readBMC(m)
}

// settle runs steps until nothing more happens at the present time.
func (r *rig) settle() {
	r.t.Helper()
	for range 100 {
		if active := r.step(); !active {
			return
		}
	}
	r.t.Fatalf("the manager does not come to rest at %v", time.Duration(r.now))
}

// run lets time pass. The manager gets a step only at the times that it asks for.
func (r *rig) run(d time.Duration) {
	r.t.Helper()
	r.settle()
	for end := r.now.Add(d); r.now < end; {
		next := min(r.queue.NextTimer(), r.manager.Next(), end)
		if next <= r.now {
			r.t.Fatalf("the manager asks for a step in the past at %v", time.Duration(r.now))
		}
		r.now = next
		r.settle()
	}
}

// expect checks a host's power, its stage, whether it is drained or being drained, and all that its BMC has been asked.
func (r *rig) expect(m *machine, want protocol.Power, stage power.Stage, draining bool, requests ...power.Action) {
	r.t.Helper()
	const format = "power %s, stage %d, draining %v, requests %v"
	got := fmt.Sprintf(format, m.Power, m.availability.Stage, m.demand.draining[m.Name], m.requests)
	if wanted := fmt.Sprintf(format, want, stage, draining, requests); got != wanted {
		r.t.Fatalf("%s at %v has %s; want %s (stays on: %q)", m.Name, time.Duration(r.now), got, wanted, m.StaysOn())
	}
}

func (r *rig) expectCancelled(causes ...string) {
	r.t.Helper()
	if !slices.Equal(r.cancelled, causes) {
		r.t.Fatalf("sleeps were cancelled because %q, want %q", r.cancelled, causes)
	}
}
