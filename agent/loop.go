package agent

import (
	"context"
	"net/netip"
	"time"

	"github.com/heporcloud/hepor/agent/core"
	"github.com/heporcloud/hepor/agent/internal/host"
	"github.com/heporcloud/hepor/agent/internal/procfs"
	"github.com/heporcloud/hepor/internal/backoff"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// agent connects the core to the parts that carry out its decisions, and runs the loop. Unless its comment says
// otherwise, a part is used only on the loop.
type agent struct {
	config Config
	host   host.Host
	bus    *bus
	loop   *eventLoop
	core   *core.Core

	store      *memoryStore
	platforms  *platformSet
	facts      *factFinder
	attempts   *supervisor
	stdin      *stdinFetcher
	energy     *energyAccount
	heartbeat  *heartbeat
	conditions *conditionMonitor
	login      *loginService
	// halted is set to end the loop, and is what Run returns.
	halted error
}

// run is the loop. It returns when ctx ends or an emulated host halts.
func (a *agent) run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer a.loop.background.Wait()
	defer cancel()
	a.energy.resetMeter()
	a.attempts.adopt(ctx)
	a.energy.accountDowntime()
	a.configure(ctx)
	a.conditions.firstSurvey(ctx)
	a.listen(ctx)
	a.loop.background.Go(func() { a.keepDetecting(ctx) })

	wake := time.NewTimer(0)
	for a.halted == nil {
		select {
		case event := <-a.loop.events:
			event()
		case <-wake.C:
		case <-ctx.Done():
			a.energy.account()
			return a.store.write(a.core.Memory())
		}
		// Handle the whole queue first, so that one save and one report cover it.
		for range len(a.loop.events) {
			(<-a.loop.events)()
		}
		next := a.step(ctx)
		wake.Reset(next - procfs.Uptime())
	}
	a.bus.flush()
	return a.halted
}

// listen connects to the bus, and posts each message to the loop.
func (a *agent) listen(ctx context.Context) {
	log, post := a.config.Log, func(event func()) { a.loop.post(ctx, event) }
	a.bus.handlers = map[wire.Topic]func([]byte){
		wire.TopicDesired: decoding(log, func(d *wire.Desired) { post(func() { a.receive(ctx, d) }) }),
		wire.TopicMeter: decoding(log, func(m *wire.MeterReading) {
			post(func() { a.energy.addReading(protocol.FromBMC, m.Watts) })
		}),
		wire.TopicRelay:      decoding(log, func(w *wire.WakeRelay) { post(func() { a.relay(ctx, w) }) }),
		wire.TopicInputReady: decoding(log, a.stdin.wake),
	}
	a.bus.connected = func(local netip.Addr) {
		post(func() {
			a.core.Describe(a.facts.find(local))
			a.core.Connected()
			a.heartbeat.makeDue()
		})
	}
	a.loop.background.Go(func() { a.bus.keepConnected(ctx) })
	a.loop.background.Go(func() { a.bus.credentials.keepRenewed(ctx) })
}

var detectBackoff = backoff.Policy{First: 2 * time.Second, Max: time.Minute}

// keepDetecting notices platforms that are installed or start after the agent, as Docker often does after a boot.
func (a *agent) keepDetecting(ctx context.Context) {
	for delay := range detectBackoff.Delays() {
		if !backoff.Sleep(ctx, delay) {
			return
		}
		found := a.platforms.detect(a.config)
		a.loop.post(ctx, func() {
			a.facts.available = found
			a.core.Describe(found.addTo(*a.core.Facts()))
		})
	}
}

// receive passes the leader's desired state to the core, and applies its configuration if the core accepts it.
func (a *agent) receive(ctx context.Context, desired *wire.Desired) {
	if desired.Version > wire.Version {
		a.config.Log.Error("ignored a message of a later version; upgrade hepor-agent", "version", desired.Version)
		return
	}
	a.detectResume(ctx)
	memory := a.core.Memory()
	before := memory.Obeyed
	if desired.Stamp != before {
		a.energy.account()
	}
	a.core.Receive(desired)
	if memory.Obeyed == before {
		return
	}
	a.bus.credentials.setControllers(desired.Config.Controllers)
	a.configure(ctx)
	a.attempts.stopShippingDropped()
	if memory.Obeyed.Epoch != before.Epoch {
		a.attempts.epochs.advance()
	}
}

// configure applies the newest wire.AgentConfig.
func (a *agent) configure(ctx context.Context) {
	config := &a.core.Memory().Config
	a.bus.timeouts.SetBase(config.Timeout)
	a.conditions.readiness.configure(ctx, config.Readiness, false)
	a.login.setEnabled(ctx, config.Login)
}

// detectResume treats a resume from suspension, which changes the boot ID, as a new boot.
func (a *agent) detectResume(ctx context.Context) {
	if boot := a.host.Boot(); boot != "" && boot != a.core.Memory().Boot {
		a.config.Log.Info("the host has resumed")
		a.core.Boot(boot, procfs.Uptime())
		a.energy.resetMeter()
		a.conditions.readiness.configure(ctx, a.core.Memory().Config.Readiness, true)
	}
}

// step runs the core once, carries out its effects, and returns the uptime at which to step again.
//
// The memory is saved first. While saving fails, orders to stop are still passed on, but nothing happens that a
// restarted agent would have to know of: no start, migration, removal, sleep confirmation or halt.
func (a *agent) step(ctx context.Context) (next time.Duration) {
	a.detectResume(ctx)
	next = min(a.heartbeat.sendIfDue(ctx), a.conditions.surveyIfDue(ctx))
	a.core.Observe(a.conditions.current())
	effects := a.core.Step(procfs.Uptime())
	saving := effects.Save || a.store.err != nil
	if saving {
		a.store.save(a.core.Memory())
	}
	saved := a.store.err == nil
	a.attempts.command(effects)
	if saving && saved {
		a.attempts.reconcileMoves(ctx)
	}
	for _, launch := range effects.Start {
		a.attempts.launch(ctx, launch, a.store.err)
	}
	if report := effects.Report; report != nil && (saved || report.Confirmed == 0) {
		publish(a.bus, wire.TopicReport, report)
	}
	a.attempts.forget(effects.Forget)
	if saved {
		a.attempts.removeForgotten()
	}
	if effects.Recheck {
		a.conditions.survey(ctx, true)
	}
	if effects.Halt != "" && saved {
		a.halt(ctx, effects.Halt)
	}
	return min(next, effects.Wake)
}
