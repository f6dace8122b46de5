package agent

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/heporcloud/hepor/agent/core"
	"github.com/heporcloud/hepor/agent/internal/cpufreq"
	"github.com/heporcloud/hepor/agent/internal/host"
	"github.com/heporcloud/hepor/agent/internal/platform"
	"github.com/heporcloud/hepor/agent/internal/procfs"
	"github.com/heporcloud/hepor/agent/internal/statedir"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// agent drives the core. One goroutine, the loop, owns the core and every field from core on. Whatever can wait long
// runs elsewhere and posts its outcome to the loop.
type agent struct {
	config  Config
	state   *statedir.Dir
	host    host.Host
	drivers drivers
	arch    protocol.Arch
	limits  string
	bus     *bus
	specs   specs
	inputs  inputs
	events  chan func()
	// background is what must have ended before the state folder is unlocked.
	background sync.WaitGroup
	// limiter is nil on an emulated host.
	limiter *cpufreq.Limiter

	core    *core.Core
	facts   protocol.HostFacts
	devices devices
	// confines is set if a process can be kept from devices.
	confines bool
	offer    offer
	runners  map[protocol.AttemptID]*runner
	// forgotten are attempts whose files can go once the memory has been saved without them.
	forgotten []protocol.AttemptID
	// unsaved is why the last save failed.
	unsaved error
	energy  energy
	beat    heartbeat
	watch   watch
	login   loginService
	// halted is set to end the loop.
	halted error
}

// post runs event on the loop.
func (a *agent) post(ctx context.Context, event func()) {
	select {
	case a.events <- event:
	case <-ctx.Done():
	}
}

func (a *agent) run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer a.background.Wait()
	defer cancel()
	a.resetMeter()
	a.adopt(ctx)
	a.configure(ctx)
	a.firstSurvey(ctx)
	a.listen(ctx)
	a.background.Go(func() { a.keepDetecting(ctx) })

	wake := time.NewTimer(0)
	for a.halted == nil {
		select {
		case event := <-a.events:
			event()
		case <-wake.C:
		case <-ctx.Done():
			a.account()
			return statedir.Write(a.state, memoryFile, a.core.Memory())
		}
		// One save and one report serve all that has queued up.
		for range len(a.events) {
			(<-a.events)()
		}
		next := a.step(ctx)
		wake.Reset(next - procfs.Uptime())
	}
	a.bus.flush()
	return a.halted
}

func (a *agent) listen(ctx context.Context) {
	log := a.config.Log
	a.bus.handlers = map[wire.Topic]func([]byte){
		wire.TopicDesired: decoding(log, func(d *wire.Desired) { a.post(ctx, func() { a.receive(ctx, d) }) }),
		wire.TopicMeter:   decoding(log, func(m *wire.MeterReading) { a.post(ctx, func() { a.noteBMC(m) }) }),
		wire.TopicRelay:   decoding(log, func(w *wire.WakeRelay) { a.post(ctx, func() { a.relay(ctx, w) }) }),
	}
	a.bus.handlers[wire.TopicInputReady] = decoding(log, a.inputs.wake)
	a.bus.connected = func(local netip.Addr) {
		a.post(ctx, func() {
			a.describe(local)
			a.core.Describe(a.facts)
			a.core.Connected()
			a.beat.last = 0
		})
	}
	a.background.Go(func() { a.bus.keepConnected(ctx) })
	a.background.Go(func() { a.bus.credentials.keepRenewed(ctx) })
}

func (a *agent) receive(ctx context.Context, desired *wire.Desired) {
	if desired.Version > wire.Version {
		a.config.Log.Error("ignored a message of a later version; upgrade hepor-agent", "version", desired.Version)
		return
	}
	a.noticeResume(ctx)
	memory := a.core.Memory()
	obeyed := memory.Obeyed
	if desired.Stamp != obeyed {
		a.account()
	}
	if a.core.Receive(desired); memory.Obeyed == obeyed {
		return
	}
	a.bus.credentials.follow(desired.Config.Controllers)
	a.configure(ctx)
	for i := range memory.Attempts {
		if r := a.runners[memory.Attempts[i].ID]; r != nil && memory.Attempts[i].Dropped {
			r.stopShipping()
		}
	}
}

// configure brings everything in line with the newest AgentConfig.
func (a *agent) configure(ctx context.Context) {
	config := &a.core.Memory().Config
	a.bus.pace.SetPatience(config.Timeout)
	a.checkReadiness(ctx, config.Readiness, false)
	a.serveLogin(ctx, config.Login)
}

// noticeResume finds out whether the host has been suspended since it was last asked.
func (a *agent) noticeResume(ctx context.Context) {
	if boot := a.host.Boot(); boot != "" && boot != a.core.Memory().Boot {
		a.config.Log.Info("the host has resumed")
		a.core.Boot(boot, procfs.Uptime())
		a.resetMeter()
		a.checkReadiness(ctx, a.core.Memory().Config.Readiness, true)
	}
}

func (a *agent) heartbeatPeriod() time.Duration {
	return cmp.Or(max(a.core.Memory().Config.Heartbeat, 0), protocol.DefaultSettings().Heartbeat).Std()
}

// step carries out what the core decides, and returns when it is next due.
func (a *agent) step(ctx context.Context) (next time.Duration) {
	a.noticeResume(ctx)
	next = min(a.beatIfDue(ctx), a.surveyIfDue(ctx))
	a.core.Observe(a.conditions())
	effects := a.core.Step(procfs.Uptime())
	saving := effects.Save || a.unsaved != nil
	if saving {
		a.save()
	}
	a.command(effects)
	if saving && a.unsaved == nil {
		a.steer(ctx)
	}
	for _, launch := range effects.Start {
		a.launch(ctx, launch)
	}
	// A confirmation that is not on disk would not bind the next agent.
	if report := effects.Report; report != nil && (a.unsaved == nil || report.Confirmed == 0) {
		publish(a.bus, wire.TopicReport, report)
	}
	if a.forgotten = append(a.forgotten, effects.Forget...); a.unsaved == nil {
		a.remove(a.forgotten)
		a.forgotten = nil
	}
	if effects.Look {
		a.survey(ctx, true)
	}
	if effects.Halt != "" && a.unsaved == nil {
		a.halt(ctx, effects.Halt)
	}
	return min(next, effects.Wake)
}

// save stores the memory. While it cannot, the host is unready, starts nothing and does not sleep.
func (a *agent) save() {
	err := statedir.Write(a.state, memoryFile, a.core.Memory())
	if err != nil && a.unsaved == nil {
		a.config.Log.Error("could not store the agent's memory", "error", err)
	}
	a.unsaved = err
}

func (a *agent) command(effects *core.Effects) {
	tell := func(id protocol.AttemptID, order platform.Order) {
		if r := a.runners[id]; r != nil {
			r.command(order)
		}
	}
	for _, id := range effects.Kill {
		tell(id, platform.Order{Kill: true})
	}
	for _, id := range effects.Stop {
		tell(id, platform.Order{Stop: true})
	}
	for _, lease := range effects.Renew {
		tell(lease.ID, platform.Order{LeaseEnd: lease.LeaseEnd, TimeLimit: new(lease.TimeLimit)})
	}
}

func (a *agent) remove(ids []protocol.AttemptID) {
	if len(ids) == 0 {
		return
	}
	ids = slices.Clone(ids)
	a.background.Go(func() {
		for _, id := range ids {
			if err := a.drivers.remove(id); err != nil {
				a.config.Log.Warn("could not clear up after an attempt", "attempt", id, "error", err)
			}
		}
	})
}
